//go:build linux || darwin

package sbx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"acq/drivers"
	"acq/drivers/clitool"
	"acq/drivers/gateway/policy"
	"acq/spec"
)

// setSecrets lists those of a configuration's secrets that have a value.
func setSecrets(config drivers.Config) []spec.Secret {
	return slices.DeleteFunc(slices.Clone(config.Machine.Secrets), func(secret spec.Secret) bool {
		_, set := config.Secrets[secret.Name]
		return !set
	})
}

func placeholders(secrets []spec.Secret) map[string]string {
	env := map[string]string{}
	for _, secret := range secrets {
		env[secret.Env] = policy.Placeholder(secret.Name)
	}
	return env
}

// revokeSecrets takes away each secret that the instance is not to have as it has it now.
func (d *driver) revokeSecrets(ctx context.Context, held *holdings, wanted []spec.Secret) error {
	for _, secret := range slices.Clone(held.Secrets) {
		if !slices.ContainsFunc(wanted, func(w spec.Secret) bool {
			return w.Name == secret.Name && w.Env == secret.Env && slices.Equal(w.Hosts, secret.Hosts)
		}) {
			if err := d.removeSecret(ctx, held.name, secret); err != nil {
				return err
			}
			held.Secrets = slices.DeleteFunc(held.Secrets, func(s spec.Secret) bool { return s.Name == secret.Name })
		}
	}
	return nil
}

// storeSecret trusts no exit status. Unless sbx says that it has saved the value, it must be seen to appear where there was none.
func (d *driver) storeSecret(ctx context.Context, name string, secret spec.Secret, value string) error {
	args := []string{"secret", "set-custom", "--sandbox", name, "--env", secret.Env, "--placeholder", policy.Placeholder(secret.Name), "--value-stdin"}
	var hosts []string
	for _, rule := range secret.Hosts {
		hosts = append(hosts, patterns(rule.Target())...)
	}
	for _, host := range sortedSet(hosts) {
		args = append(args, "--host", host)
	}
	store := func() ([]byte, error) {
		return d.sbx.Run(ctx, clitool.CallTimeout, clitool.Secrets{Stdin: value}, args...)
	}
	if output, err := store(); err == nil && bytes.Contains(output, []byte("Saved custom secret")) {
		return nil
	}
	if err := d.removeSecret(ctx, name, secret); err != nil {
		return err
	}
	if _, err := store(); err != nil {
		return fmt.Errorf("secret.%s: %w", secret.Name, explain(err))
	}
	if held, err := d.holdsSecret(ctx, name, secret); err != nil || held {
		return err
	}
	return fmt.Errorf("secret.%s: `sbx secret set-custom` succeeded, but stored nothing; `sbx diagnose` may say why", secret.Name)
}

func (d *driver) removeSecret(ctx context.Context, name string, secret spec.Secret) error {
	err := d.sbx.Do(ctx, "secret", "rm", "--sandbox", name, "--placeholder", policy.Placeholder(secret.Name), "--force")
	if err == nil {
		return nil
	}
	// It also fails for one that is not there.
	held, listErr := d.holdsSecret(ctx, name, secret)
	if held || listErr != nil {
		return fmt.Errorf("removing secret.%s: %w", secret.Name, errors.Join(explain(err), listErr))
	}
	return nil
}

// A storedSecret is a row of `sbx secret ls`, without the part of the value that it shows.
type storedSecret struct {
	// These are a custom secret's.
	Env     string   `json:"env"`
	Targets []string `json:"targets"`

	Scope string `json:"scope"`
	Type  string `json:"type"`
	Name  string `json:"name"`
}

func (d *driver) holdsSecret(ctx context.Context, name string, secret spec.Secret) (bool, error) {
	stored, err := list[storedSecret](ctx, d.sbx, "custom_secrets", "secret", "ls", "--sandbox", name, "--placeholder", policy.Placeholder(secret.Name))
	return len(stored) > 0, err
}

package spec

import (
	"fmt"
	"slices"

	"acq/kits"
	"acq/kits/netrule"
)

// Admits refuses a provider whose facts differ from where the user lets its key go. With no hosts, only the variable is compared.
func (s Secret) Admits(p kits.Provider) error {
	switch {
	case s.Env != p.KeyEnv:
		return fmt.Errorf("the provider %s reads its key from %s, and the secret %s is bound to %s", p.ID, p.KeyEnv, s.Name, s.Env)
	case len(s.Hosts) > 0 && !slices.ContainsFunc(s.Hosts, func(rule netrule.Rule) bool { return rule.Covers(p.Host) }):
		return fmt.Errorf("the provider %s would send %s to %s, and the secret %s may go only to %s", p.ID, p.KeyEnv, p.Host, s.Name, netrule.Join(s.Hosts))
	}
	return nil
}

// KeyOf returns the secret that is in a provider's variable.
func (m Machine) KeyOf(p kits.Provider) (Secret, bool) {
	if i := slices.IndexFunc(m.Secrets, func(s Secret) bool { return s.Env == p.KeyEnv }); i >= 0 {
		return m.Secrets[i], true
	}
	return Secret{}, false
}

// KeyAdvice says how a sandbox gets a provider's key.
func KeyAdvice(p kits.Provider) string {
	if _, builtin := BuiltinSecret(p.ID); builtin {
		return fmt.Sprintf("store it with `acq secret set -g %s`; a sandbox.hcl must also list that secret", p.ID)
	}
	return fmt.Sprintf("if you trust %[2]s with it, run `acq secret set -g %[1]s --host %[2]s --env %[3]s`; a sandbox.hcl must also list that secret", p.ID, p.Host, p.KeyEnv)
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"acq/apply"
	"acq/cmd/settings"
	"acq/cmd/view"
	"acq/plan"
	"acq/spec"
	"acq/state/record"
	"acq/state/secrets"
)

const providerSecret = settings.DefaultProvider

// declaration returns the secret block for a name, and whether its variable and hosts are known.
func (a *app) declaration(engine *apply.Engine, scope secrets.Scope, name string) (secret spec.Secret, known bool, err error) {
	entry, _, err := engine.Secrets.Lookup(scope, name)
	pins, pinsErr := a.settings.ProviderPins()
	if err = errors.Join(err, pinsErr); err != nil {
		return secret, false, err
	}
	_, isBuiltin := spec.BuiltinSecret(name)
	secret.Name = name
	if !isBuiltin {
		secret.Env, secret.Hosts = entry.Binding.Env, entry.Binding.Hosts
	}
	for _, pin := range pins {
		if pin.Name == name && len(pin.Hosts) > 0 {
			secret.Env, secret.Hosts = pin.Env, pin.Hosts
		}
	}
	return secret, isBuiltin || secret.Env != "" && len(secret.Hosts) > 0, nil
}

func (a *app) namedSecrets(engine *apply.Engine, scope secrets.Scope, names []string) (all []spec.Secret, err error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name == "" {
			continue
		}
		if err := secrets.CheckName(name); err != nil {
			return nil, usageError{err}
		}
		secret, known, err := a.declaration(engine, scope, name)
		if _, set, _ := engine.Secrets.Lookup(scope, name); err == nil && (!known || !set) {
			err = errors.New("--secret names one that is not stored, or not with its hosts and variable; see `acq secret ls` and `acq secret set --help`")
		}
		if err != nil {
			return nil, err
		}
		all = append(all, secret)
	}
	return all, nil
}

// offeredSecrets adds to a sandbox's secrets each that is set and whose hosts are known, unless --secret has chosen.
// Of the model providers' global keys, it gets only its own agent's.
func (a *app) offeredSecrets(engine *apply.Engine, scope secrets.Scope, flags *record.Flags) ([]spec.Secret, error) {
	entries, err := engine.Secrets.List()
	if err != nil {
		return nil, err
	}
	agent, _ := spec.AgentNamed(flags.Agent)
	shared := []string{"github", "gitlab", providerSecret, agent.Secret}
	variable := func(secret spec.Secret) string {
		builtin, _ := spec.BuiltinSecret(secret.Name)
		return cmp.Or(secret.Env, builtin.Env)
	}
	all := slices.Clone(flags.Secrets)
	for _, entry := range slices.Backward(entries) { // A sandbox's own have first claim to a variable.
		_, isBuiltin := spec.BuiltinSecret(entry.Name)
		at := slices.IndexFunc(all, func(s spec.Secret) bool { return s.Name == entry.Name })
		offered := entry.Scope == scope || entry.Scope == secrets.Scope{} && (!isBuiltin || slices.Contains(shared, entry.Name))
		if at < 0 && (!offered || slices.Contains(flags.Typed, "secret")) {
			continue
		}
		switch secret, known, err := a.declaration(engine, scope, entry.Name); {
		case err != nil:
			return nil, err
		case known && at >= 0:
			all[at] = secret
		case known && !slices.ContainsFunc(all, func(s spec.Secret) bool { return variable(s) == variable(secret) }):
			all = append(all, secret)
		}
	}
	slices.SortFunc(all, func(a, b spec.Secret) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// offerSecrets gives a newly stored secret to the sandboxes in scope that are made from flags, where that takes no restart.
func (a *app) offerSecrets(ctx context.Context, engine *apply.Engine, scope secrets.Scope, restart bool) (failures error) {
	records, _ := engine.State.All() // The rotation has reported what cannot be read.
	for _, r := range records {
		own := secrets.Scope{Project: r.Project, Sandbox: r.Name}
		if r.Flags == nil || r.Instance == nil || scope != own && scope != (secrets.Scope{}) {
			continue
		}
		flags := *r.Flags
		var err error
		if flags.Secrets, err = a.offeredSecrets(engine, own, r.Flags); err != nil {
			return errors.Join(failures, err)
		}
		if reflect.DeepEqual(flags.Secrets, r.Flags.Secrets) {
			continue
		}
		// A value that another shell's variable supplied would be taken away.
		supplied := slices.ContainsFunc(r.Flags.Secrets, func(s spec.Secret) bool {
			_, set, _ := engine.Secrets.Lookup(own, s.Name)
			return !set && r.Instance.Secrets.Revisions[s.Name] != ""
		})
		err = errDeclined
		if r.Instance.Ref.Boot != "" && !supplied {
			err = a.convergeFlags(ctx, engine, targetOf(r), &flags, steering{unattended: true, restart: restart, asks: func(s plan.Sandbox) bool { return s.Boots() && !restart }})
		}
		result := "updated"
		if err != nil {
			result = "its next `acq run` takes the change"
		}
		if err != nil && !errors.Is(err, errDeclined) {
			a.report(err)
			failures = errors.Join(failures, fmt.Errorf("the store was changed, but sandbox.%s does not have the value", r.Name))
		}
		fmt.Printf("sandbox.%s (%s): %s\n", r.Name, view.Line(r.Project), result)
	}
	return failures
}

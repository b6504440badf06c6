package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"acq/drivers"
	"acq/kits/netrule"
	"acq/plan"
	"acq/spec"
	"acq/state/record"
	"acq/state/secrets"
)

// storedSuffix marks the rules that come from a stored binding, and not from the file.
const storedSuffix = " (stored)"

// An unsetError names a secret that is needed and has no value.
type unsetError string

func (name unsetError) Error() string {
	return fmt.Sprintf("the secret %[1]s is not set; store it with `acq secret set -g %[1]s`, or supply %[2]s", string(name), secrets.Variable(string(name)))
}

// bindSecrets finds each secret's stored entry, and lets the hosts stored with it confine where it goes.
func (j *job) bindSecrets() (failures error) {
	wanted := j.input.Wanted
	declared := wanted.Machine.Secrets
	if len(declared) == 0 {
		return nil
	}
	wanted.Secrets = record.Secrets{Declared: declared, Revisions: map[string]string{}}
	wanted.Machine.Secrets, j.values = slices.Clone(declared), map[string]spec.SecretValue{}
	network := &wanted.Machine.Network
	// A rotation cannot wait for a restart, so on such a driver it leaves the rules as they are.
	fixed := j.input.Goal == plan.Rotate && j.input.Capabilities.Effect(drivers.FieldAllow) != drivers.Live
	network.Allow = slices.DeleteFunc(slices.Clone(network.Allow), func(a spec.Allowed) bool { return !fixed && strings.HasSuffix(a.From, storedSuffix) })
	for i, secret := range declared {
		if j.input.Goal == plan.Rotate && secret.Name != j.request.Secret {
			j.keepSecret(i)
			continue
		}
		entry, set, err := j.lookUp(secret.Name)
		if err != nil {
			return err
		}
		bound, fits := bind(secret, entry.Binding)
		if fixed {
			// A value that may no longer go where the instance would send it is taken away.
			held := j.record.Instance.Machine.Secrets[i]
			if wanted.Machine.Secrets[i] = held; set && (bound.Env != held.Env || !slices.Equal(bound.Hosts, held.Hosts)) {
				j.say(Notice, "it is without "+secret.Name+" until `acq apply`, since that secret's hosts or variable changed")
				fits = false
			}
		}
		switch {
		case set && fits:
			j.entries = append(j.entries, entry)
			wanted.Secrets.Revisions[secret.Name], wanted.Machine.Secrets[i] = entry.Revision, bound
			j.allowHosts(bound)
		case j.input.Goal == plan.Rotate: // The sandbox loses it.
		case set:
			return fmt.Errorf("the secret %s is stored for %q only, and the file sends it to %q", secret.Name, entry.Binding.Hosts, secret.Hosts)
		case !secret.Optional:
			failures = errors.Join(failures, unsetError(secret.Name))
		}
	}
	return failures
}

// keepSecret leaves a secret as the instance has it. Its value may have come from a variable that is not set now.
func (j *job) keepSecret(index int) {
	instance, wanted := j.record.Instance, j.input.Wanted
	secret := instance.Machine.Secrets[index]
	wanted.Machine.Secrets[index] = secret
	if revision := instance.Secrets.Revisions[secret.Name]; revision != "" {
		wanted.Secrets.Revisions[secret.Name], j.values[secret.Name] = revision, spec.SecretValue{}
		j.allowHosts(secret)
	}
}

func (j *job) lookUp(name string) (secrets.Entry, bool, error) {
	scope := secrets.Scope{Project: j.request.Project, Sandbox: j.input.Name}
	// A sandbox that is being renamed has its own values under the old name.
	if j.record != nil && j.record.Name != j.input.Name {
		old := secrets.Scope{Project: scope.Project, Sandbox: j.record.Name}
		if entry, set, err := j.engine.Secrets.Lookup(old, name); err != nil || entry.Scope == old {
			return entry, set, err
		}
	}
	return j.engine.Secrets.Lookup(scope, name)
}

// bind applies a stored binding. It replaces a built-in one, and narrows one that the file spells out.
func bind(secret spec.Secret, stored secrets.Binding) (bound spec.Secret, fits bool) {
	builtin, known := spec.BuiltinSecret(secret.Name)
	if known && secret.Env == builtin.Env {
		secret.Env = cmp.Or(stored.Env, secret.Env)
	}
	switch {
	case len(stored.Hosts) == 0:
	case known && slices.Equal(secret.Hosts, builtin.Hosts):
		secret.Hosts = stored.Hosts
	default:
		var common []netrule.Rule
		for _, declared := range secret.Hosts {
			for _, allowed := range stored.Hosts {
				if allowed.Covers(declared) {
					common = append(common, declared)
				} else if declared.Covers(allowed) {
					common = append(common, allowed)
				}
			}
		}
		secret.Hosts = slices.Compact(slices.Sorted(slices.Values(common)))
	}
	return secret, len(secret.Hosts) > 0
}

// allowHosts makes the rules and the grants follow where a secret really goes.
func (j *job) allowHosts(secret spec.Secret) {
	wanted := j.input.Wanted
	allow := &wanted.Machine.Network.Allow
	for _, rule := range secret.Hosts {
		if !slices.ContainsFunc(*allow, func(a spec.Allowed) bool { return a.Rule == rule }) {
			*allow = append(*allow, spec.Allowed{Rule: rule, From: "secret." + secret.Name + storedSuffix})
		}
	}
	if j.input.Goal != plan.Converge {
		return
	}
	wanted.Grants = slices.DeleteFunc(slices.Clone(wanted.Grants), func(g spec.Grant) bool {
		return g.Kind == spec.GrantSecret && strings.HasPrefix(g.Subject, secret.Name+" ")
	})
	for _, rule := range secret.Hosts {
		wanted.Grants = append(wanted.Grants, spec.SecretGrant(secret.Name, rule))
	}
}

// readSecrets fetches every value that the plan needs, each once, before anything changes.
func (p *Plan) readSecrets(ctx context.Context) error {
	type key struct {
		scope secrets.Scope
		name  string
	}
	values := map[key]spec.SecretValue{}
	for _, j := range p.jobs {
		if !j.configures() {
			continue
		}
		for _, entry := range j.entries {
			value, read := values[key{entry.Scope, entry.Name}]
			if !read {
				var err error
				if value, err = p.engine.Secrets.Value(ctx, entry); err != nil {
					return err
				}
			}
			values[key{entry.Scope, entry.Name}], j.values[entry.Name] = value, value
		}
	}
	return nil
}

// UsersOf returns the sandboxes, within scope, that have an instance with the named secret.
func (e *Engine) UsersOf(scope secrets.Scope, name string) ([]*record.Sandbox, error) {
	all, err := e.State.All()
	return slices.DeleteFunc(all, func(r *record.Sandbox) bool {
		inScope := scope == secrets.Scope{} || scope == secrets.Scope{Project: r.Project, Sandbox: r.Name}
		return !inScope || r.Instance == nil ||
			!slices.ContainsFunc(r.Instance.Secrets.Declared, func(s spec.Secret) bool { return s.Name == name })
	}), err
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"

	"acq/apply"
	"acq/drivers/gateway/netlog"
	"acq/kits/suggest"
	"acq/spec"
	"acq/spec/project"
	"acq/state/secrets"
)

// applyAdvising applies a plan. A kit's own output seldom shows that the sandbox was the cause of its failure, so that is added.
func (a *app) applyAdvising(ctx context.Context, engine *apply.Engine, p *apply.Plan, request apply.Request, parallelism int) error {
	began := time.Now()
	err := p.Apply(ctx, parallelism)
	if err == nil || ctx.Err() != nil || !strings.Contains(apply.Explain(err), "failed with exit status") {
		return err
	}
	for _, sandbox := range p.Sandboxes() {
		err = multierror.Append(err, denials(engine, request.Project, sandbox.Name, began))
	}
	if request.File == nil || request.Flags != nil || !strings.Contains(apply.Explain(err), "exit status 127") {
		return err
	}
	advice := "install it in an earlier step, or choose an image that has it"
	options, _ := a.optionsFor(engine, request.Project, &fileFlags{}) // The file was loaded with them.
	if _, missing := os.Lstat(filepath.Join(request.Project, project.LocalFileName)); missing != nil {
		if lent := a.proposeLoan(ctx, engine, options).Lent; len(lent) > 0 {
			advice = "it sees only the system's, and `acq init --tools` lends it your " + strings.Join(lent, ", ")
		}
	}
	return multierror.Append(err, errors.New("the sandbox lacks a program; "+advice))
}

// denials names the hosts that a sandbox was lately denied, if any. In the guest, that looks like a name that does not exist.
func denials(engine *apply.Engine, dir, name string, since time.Time) error {
	const most = 3
	found, err := engine.Record(dir, name)
	if err != nil {
		return nil
	}
	logs, err := engine.GatewayDir(found.Instance)
	if err != nil {
		return nil
	}
	events, _ := netlog.Read(logs)  // `acq policy log` reports it.
	since = since.Add(-time.Second) // The log leaves out what it had a moment before.
	var hosts []string
	for _, rule := range suggestions(slices.DeleteFunc(events, func(e netlog.Event) bool { return e.Time.Before(since) }), found.Instance) {
		hosts = append(hosts, string(rule))
	}
	if len(hosts) > most {
		hosts = append(hosts[:most], fmt.Sprintf("and %d more", len(hosts)-most))
	}
	if len(hosts) == 0 {
		return nil
	}
	return fmt.Errorf("sandbox.%s was denied %s; see `acq policy suggest %[1]s`", name, strings.Join(hosts, ", "))
}

// noteMisspeltSecret is for a name that is close to a built-in one, or is its variable. No agent would get that value.
func noteMisspeltSecret(name string, binding secrets.Binding) {
	var meant string
	for _, known := range spec.BuiltinSecretNames() {
		builtin, _ := spec.BuiltinSecret(known)
		if known == name || len(binding.Hosts) > 0 {
			return
		} else if agent, _ := spec.AgentNamed(name); strings.EqualFold(name, builtin.Env) || agent.Secret == known {
			meant = known
		}
	}
	nearest, _ := suggest.Nearest(name, spec.BuiltinSecretNames())
	if meant = cmp.Or(meant, nearest); meant != "" {
		fmt.Fprintf(os.Stderr, "Note: only a secret block of that name gets this value. Did you mean the built-in %q?\n", meant)
	}
}

// undeclared is the error for a name that neither a record nor the file has.
func (a *app) undeclared(name string) error {
	return errors.New(strings.TrimSpace(fmt.Sprintf("this project has no sandbox named %q. %s", name,
		cmp.Or(suggest.Hint(name, a.sandboxNames()), "`acq ls` lists those that exist, and "+project.FileName+" declares them."))))
}

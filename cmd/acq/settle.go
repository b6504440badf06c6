package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"acq/apply"
	"acq/cmd/flagspec"
	"acq/cmd/view"
	"acq/kits"
	"acq/kits/netrule"
	"acq/plan"
	"acq/spec/diag"
	"acq/spec/project"
	"acq/state/record"
	"acq/state/secrets"
)

// steering says how one sandbox is brought up to date on the way to using it.
type steering struct {
	approve, trust, replace, force bool
	// restart is consent to end sessions.
	restart bool
	// upgrade moves the pins of a sandbox that is made from flags.
	upgrade bool
	// asks reports whether a plan needs consent. unattended leaves such a plan be, with no question.
	asks       func(plan.Sandbox) bool
	unattended bool
	// required says that the command fails without that consent, and cannot go on with the sandbox as it is.
	required bool
}

func (how steering) request(t target, file *project.Project) apply.Request {
	request := apply.Request{Project: t.project, Goal: plan.Converge, File: file, Targets: []string{t.name}, Force: how.force, Lock: true}
	if how.replace {
		request.Replace = request.Targets
	}
	return request
}

// An outcome is how far [app.settle] got.
type outcome int

const (
	// notApplied leaves all as it was.
	notApplied outcome = iota
	unchanged
	// applied says that steps were run, though one may have failed.
	applied
)

// settle plans and applies. Standard output is left to the agent.
func (a *app) settle(ctx context.Context, engine *apply.Engine, request apply.Request, how steering) (outcome, error) {
	p, err := engine.Plan(ctx, request)
	if err != nil {
		return notApplied, err
	}
	defer p.Close()
	if how.trust && len(p.Grants) > 0 {
		fmt.Fprintln(os.Stderr, "Granted:")
		view.Grants(os.Stderr, p.Grants)
		if err := p.Grant(ctx); err != nil {
			return notApplied, err
		}
	}
	asks := len(p.Grants) > 0 || slices.ContainsFunc(p.Sandboxes(), how.asks)
	edits := slices.ContainsFunc(p.Sandboxes(), func(s plan.Sandbox) bool { return s.Action != plan.None && s.Action != plan.Heal })
	switch {
	case how.unattended && asks:
		return notApplied, nil
	case how.unattended:
	case asks || edits:
		err = viewOf(p, request).Text(os.Stderr, a.color(os.Stderr))
	default:
		view.Warnings(os.Stderr, a.color(os.Stderr), p.Sandboxes())
	}
	if err == nil && asks {
		if err = a.approve(ctx, p, how.approve); err != nil && !how.required && !how.replace && !how.approve {
			a.progress.Say(fmt.Sprintf("Note: %v.", err))
			a.progress.Say("Going on with the sandbox as it was last applied.")
			p.Close()
			_, err = engine.Do(ctx, apply.Request{Project: request.Project, Goal: plan.Start, Targets: request.Targets})
			return notApplied, err
		}
	}
	if err == nil && edits && request.Flags == nil {
		err = savePins(engine, request.File)
	}
	switch {
	case err != nil:
		return notApplied, err
	case !p.Pending():
		return unchanged, nil
	}
	ctx, done := a.interruptible(ctx)
	defer done()
	if err = p.Apply(ctx, 1); err == nil {
		reportPorts(os.Stderr, p)
	}
	return applied, err
}

// prepareFromFlags makes a sandbox what the command line and the variables say.
func (a *app) prepareFromFlags(ctx context.Context, engine *apply.Engine, t target, typed *runFlags) error {
	if _, err := os.Stat(t.project); errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("the folder of sandbox.%s, %s, is gone; if it was moved, run `acq import` in its new place, and otherwise `acq rm %[1]s`", t.name, t.project)
	}
	a.settings.Project = t.project
	scope := secrets.Scope{Project: t.project, Sandbox: t.name}
	if len(typed.file.vars) > 0 {
		return usagef("--var is for a sandbox that %s declares", project.FileName)
	}
	_, hasKey, err := engine.Secrets.Lookup(scope, providerSecret)
	if err != nil {
		return err
	}
	flags, err := a.shape(t, typed, hasKey)
	if err != nil {
		return err
	}
	var before *record.Flags
	if t.record != nil {
		before = t.record.Flags
	} else if err := a.welcome(ctx, engine, t); err != nil {
		return err
	}
	if typed.given("secret") {
		flags.Secrets, err = a.namedSecrets(engine, scope, typed.secrets)
	} else {
		flags.Secrets, err = a.offeredSecrets(engine, scope, flags)
	}
	if err != nil {
		return err
	}
	if added := flagspec.Defaults(flags); len(added) > 0 && flagspec.Defaults(before) == nil {
		a.progress.Say(fmt.Sprintf("Adding the default kits, since a usai secret is stored or a provider kit is set: %s. --no-default-kits leaves them out.", strings.Join(added, ", ")))
	}
	how := typed.how
	dropsDefaults := slices.ContainsFunc(flagspec.Defaults(before), func(kit string) bool { return !slices.Contains(flagspec.Defaults(flags), kit) })
	how.required = how.required || !canRun(t.record, flags.Agent) || dropsDefaults || typed.given("secret") || !bytes.Equal(askedFor(before), askedFor(flags))
	return a.convergeFlags(ctx, engine, t, flags, how)
}

// askedFor leaves out what a sandbox is only offered.
func askedFor(flags *record.Flags) []byte {
	asked := *flags
	asked.Secrets, asked.SSHAgent, asked.DefaultKits = nil, false, nil
	return flagspec.Text("", &asked)
}

// convergeFlags asks only before what a flag does not imply: a recreate, the end of a session, or wider reach that nobody typed.
func (a *app) convergeFlags(ctx context.Context, engine *apply.Engine, t target, flags *record.Flags, how steering) error {
	options, err := a.flagOptions(engine, t.project, t.name, flags)
	if err = errors.Join(err, flagspec.Check(t.project, flags)); err != nil {
		return err
	}
	options.Upgrade = how.upgrade
	file, err := project.Load(ctx, options)
	if err != nil {
		return withoutFile(err)
	}
	if len(file.LockChanges) > 0 {
		flags.Pins, file.LockChanges = file.Lock(), nil
	}
	also, wider := how.asks, widens(t.record, flags, file.Sandboxes[0].Setup)
	how.asks = func(s plan.Sandbox) bool {
		return s.Action == plan.Recreate || s.EndsSessions && !how.restart || wider || also != nil && also(s)
	}
	request := how.request(t, file)
	request.Flags = flags
	got, err := a.settle(ctx, engine, request, how)
	switch {
	case got == notApplied && err != nil && strings.Contains(err.Error(), "`acq apply"):
		a.progress.Say("Note: for a sandbox that is made from flags, `acq run` stands for `acq apply`, and takes --replace.")
	case got == notApplied && how.unattended && err == nil:
		return errDeclined
	case t.record == nil, reflect.DeepEqual(flags, t.record.Flags):
	case got == unchanged:
		return engine.SetFlags(ctx, t.project, t.name, flags)
	case got == applied && err != nil && t.record.Instance != nil && t.record.Instance.Complete:
		// Flags that failed would otherwise fail every later run too.
		return errors.Join(err, engine.SetFlags(context.WithoutCancel(ctx), t.project, t.name, t.record.Flags))
	}
	return err
}

// widens reports whether a sandbox is to gain what nobody typed: the ssh-agent, or a host or a port
// from a local kit, which an agent may be able to edit.
func widens(r *record.Sandbox, flags *record.Flags, wanted kits.Setup) bool {
	if r == nil || r.Instance == nil {
		return false
	}
	if flags.SSHAgent && !r.Instance.Machine.SSHAgent && (!slices.Contains(flags.Kits, flagspec.SigningKit) || slices.Contains(r.Flags.Kits, flagspec.SigningKit)) {
		return true
	}
	var had kits.Kit
	for _, kit := range r.Instance.Setup.Kits {
		had.Allow, had.Ports = append(had.Allow, kit.Allow...), append(had.Ports, kit.Ports...)
	}
	typed := flagspec.KitsAdded(r.Flags, flags)
	return slices.ContainsFunc(wanted.Kits, func(kit kits.Kit) bool {
		return kit.Origin == kits.Origin{} && slices.Contains(flagspec.KitsAdded(nil, flags), kit.Name) && !slices.Contains(typed, kit.Name) &&
			(slices.ContainsFunc(kit.Allow, func(rule netrule.Rule) bool { return !slices.Contains(had.Allow, rule) }) ||
				slices.ContainsFunc(kit.Ports, func(port kits.Port) bool { return !slices.Contains(had.Ports, port) }))
	})
}

// flagOptions has the loader read flags as the file that they stand for.
func (a *app) flagOptions(engine *apply.Engine, dir, name string, flags *record.Flags) (project.Options, error) {
	options, err := a.optionsFor(engine, dir, &fileFlags{})
	options.Files = map[string][]byte{project.FileName: flagspec.Text(name, flags), project.LockFileName: flags.Pins}
	options.LocalPins, options.Prune = nil, true
	return options, err
}

// withoutFile keeps errors from pointing into a file that the user never wrote.
func withoutFile(err error) (plain error) {
	list, is := errors.AsType[*diag.List](err)
	if !is || !slices.ContainsFunc(list.Problems(), func(p diag.Problem) bool { return p.At.Filename == project.FileName }) {
		return err
	}
	for _, p := range list.Problems() {
		where := p.Within
		if p.At.Filename != project.FileName && p.At.Start.Line > 0 {
			where = fmt.Sprintf("%s:%d", p.At.Filename, p.At.Start.Line)
		}
		plain = errors.Join(plain, errors.New(strings.TrimPrefix(fmt.Sprintf("%s: %s: %s", where, p.Summary, p.Detail), ": ")))
	}
	return plain
}

// madeFromFlags finds a sandbox for a command that edits its flags, and returns a copy of those.
// inFile says what to do instead if a file declares it.
func (a *app) madeFromFlags(name, inFile string) (*apply.Engine, target, *record.Flags, error) {
	engine, found, err := a.openRecord(name)
	if err != nil {
		return nil, target{}, nil, err
	}
	if found.Flags == nil {
		return nil, target{}, nil, fmt.Errorf("sandbox.%s is declared in %s; %s, and run `acq apply`", found.Name, project.FileName, inFile)
	}
	a.settings.Project = found.Project
	return engine, targetOf(found), new(*found.Flags), nil
}

func targetOf(r *record.Sandbox) target { return target{project: r.Project, name: r.Name, record: r} }

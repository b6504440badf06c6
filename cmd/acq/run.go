package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/flagspec"
	"acq/kits"
	"acq/kits/suggest"
	"acq/plan"
	"acq/spec"
	"acq/spec/project"
	"acq/state/record"
)

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "run (AGENT [PATH[:ro]…] | NAME) [-- ARGS…]", Short: "Start an agent in a sandbox, which is made or healed first if need be",
		Example: "  acq run claude .\n  acq run codex . ../docs:ro --clone -- --search\n  acq run dev", ValidArgsFunction: a.completeRun,
	}
	flags, session := a.addRunFlags(command), addSessionFlags(command)
	noKeyCheck := command.Flags().Bool("no-key-check", false, "start the agent without asking its providers whether they take their keys")
	command.RunE = func(command *cobra.Command, args []string) error {
		var passed []string
		if dash := command.ArgsLenAtDash(); dash >= 0 {
			args, passed = args[:dash], args[dash:]
		}
		if err := session.check(); err != nil {
			return err
		}
		engine, found, err := a.prepare(command.Context(), args, flags)
		if err != nil {
			return err
		}
		if !flags.noUpdateCheck && a.settings.UpdateCheck() && a.currency(found) == stale {
			a.progress.Say(fmt.Sprintf("Note: this acq knows other versions of its published kits; %s moves to them.", updateAdvice(found)))
		}
		argv := launch(found.Instance.Setup.Launch, passed)
		reattaches := found.Flags != nil && len(args) == 1 && label(args[0]) == found.Name
		if *noKeyCheck || reattaches || len(checkedProviders(found)) == 0 {
			return a.sessionIn(command.Context(), engine, found.Project, found.Name, argv, session)
		}
		return a.checkedSession(command.Context(), engine, found, argv, session)
	}
	return command
}

// launch is the command line of an agent. The shell takes options of its own, or else a command.
func launch(agent *kits.Launch, args []string) []string {
	switch {
	case agent != nil:
		return slices.Concat(agent.Argv, args)
	case len(args) > 0 && !strings.HasPrefix(args[0], "-"):
		return args
	}
	return append([]string{"/bin/sh", "-c", `exec "${SHELL:-/bin/sh}" -l "$@"`, "sh"}, args...)
}

func (a *app) createCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "create AGENT [PATH[:ro]…]", Short: "Make a sandbox from flags, as run does, and start no agent",
		Example: "  acq create claude .\n  acq create shell . --name scratch --publish 3000:3000", ValidArgsFunction: a.completeRun,
	}
	flags := a.addRunFlags(command)
	flags.how.required = true
	command.RunE = func(command *cobra.Command, args []string) error {
		if command.ArgsLenAtDash() >= 0 {
			return usagef("create starts no agent, and so takes nothing after --")
		}
		engine, found, err := a.prepare(command.Context(), args, flags)
		if err == nil && found.Stopped {
			_, err = engine.Do(command.Context(), apply.Request{Project: found.Project, Goal: plan.Start, Targets: []string{found.Name}})
		}
		if err == nil {
			fmt.Println(found.Name)
		}
		return err
	}
	return command
}

func (a *app) completeRun(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	names, directive := a.completeName(command, args, prefix)
	return append(names, project.AgentNames()...), directive
}

// A target is the sandbox that a command line means.
type target struct {
	project, name string
	// record is nil for a new sandbox.
	record *record.Sandbox
	// agent and workspaces are as typed, and empty for `run NAME`.
	agent      string
	workspaces []workspaceArg
}

// prepare brings the sandbox of a `run` or a `create` up to date, and returns its record.
func (a *app) prepare(ctx context.Context, args []string, flags *runFlags) (*apply.Engine, *record.Sandbox, error) {
	engine, err := a.engine()
	if err != nil {
		return nil, nil, err
	}
	t, declared, err := a.findTarget(ctx, engine, args, flags)
	if err != nil {
		return nil, nil, err
	}
	if declared {
		err = a.prepareDeclared(ctx, engine, t, flags)
	} else {
		err = a.prepareFromFlags(ctx, engine, t, flags)
	}
	if err != nil {
		return nil, nil, err
	}
	found, err := engine.Record(t.project, t.name)
	return engine, found, err
}

// findTarget also reports whether a file declares the sandbox.
func (a *app) findTarget(ctx context.Context, engine *apply.Engine, args []string, flags *runFlags) (t target, declared bool, err error) {
	if len(args) == 0 {
		return t, false, usagef("name an agent or a sandbox, as in `acq run claude .`; the agents are %s", strings.Join(project.AgentNames(), ", "))
	}
	isAgent := slices.Contains(project.AgentNames(), args[0])
	if len(args) == 1 && flags.name == "" {
		if t, declared, err = a.findNamed(ctx, engine, label(args[0]), isAgent); err != nil || t.name != "" {
			return t, declared, err
		}
	}
	if !isAgent {
		return t, false, usagef("%q is no agent, nor the name of a sandbox given by itself. %s", args[0], suggest.Hint(args[0], project.AgentNames()))
	}
	if t.workspaces, err = a.parseWorkspaces(args[1:]); err != nil {
		return t, false, err
	}
	t.agent, t.project = args[0], t.workspaces[0].path
	if t.name = label(flags.name); t.name == "" {
		t.name = flagspec.Name(t.agent, t.project)
	}
	if t.record, err = engine.State.Read(t.project, t.name); err != nil || t.record != nil {
		return t, err == nil && t.record.Origin == record.FromFile, err
	}
	return t, a.declares(ctx, engine, t.project, t.name), nil
}

// declares is false for a file that is wrong, which must not stand in the way of sandboxes that are made from flags.
func (a *app) declares(ctx context.Context, engine *apply.Engine, dir, name string) bool {
	options, err := a.optionsFor(engine, dir, &fileFlags{})
	return err == nil && project.Survey(options).Declares(name) && project.Validate(ctx, options) == nil
}

// findNamed gives a target with no name if there is no such sandbox. The present project's own come first,
// and only those can have an agent's name.
func (a *app) findNamed(ctx context.Context, engine *apply.Engine, name string, isAgent bool) (target, bool, error) {
	_, here, notFound := a.open()
	found, err := engine.State.Read(here, name)
	switch {
	case err != nil:
		return target{}, false, err
	case found != nil:
	case notFound == nil && a.declares(ctx, engine, here, name):
		return target{project: here, name: name}, true, nil
	case !isAgent:
		_, dir, err := a.locate(name)
		if err == nil {
			found, err = engine.State.Read(dir, name)
		}
		if err == nil && found == nil {
			options, _ := a.optionsFor(engine, dir, &fileFlags{}) // Only the file's own errors matter here.
			err = project.Validate(ctx, options)
		}
		if err != nil && !errors.Is(err, project.ErrNotFound) {
			return target{}, false, err
		}
	}
	if found == nil {
		return target{}, false, nil
	}
	return targetOf(found), found.Origin == record.FromFile, nil
}

// prepareDeclared heals without a question, and applies an edited file only with consent.
func (a *app) prepareDeclared(ctx context.Context, engine *apply.Engine, t target, flags *runFlags) error {
	if given := flags.shaping(); len(given) > 0 || slices.ContainsFunc(t.workspaces, func(w workspaceArg) bool { return w.path != t.project || w.mode != "" }) {
		return usagef("sandbox.%s is declared in %s, so flags and paths cannot shape it; edit that file, or make another sandbox with --name", t.name, project.FileName)
	}
	file, err := a.loadIn(ctx, engine, t.project, flags.file)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(file.Sandboxes, func(s spec.Sandbox) bool { return s.Name == t.name })
	if at < 0 {
		return fmt.Errorf("%s has no block for sandbox.%s; if it was made earlier, `acq shell %[2]s` still enters it", project.FileName, t.name)
	}
	agent := agentOf(file.Sandboxes[at].Setup)
	if t.agent != "" && t.agent != agent {
		return usagef("%s gives sandbox.%s the agent %s; make another sandbox with --name", project.FileName, t.name, agent)
	}
	how := flags.how
	how.required = how.required || !canRun(t.record, agent)
	how.asks = func(s plan.Sandbox) bool { return s.Action != plan.None && s.Action != plan.Heal || s.EndsSessions }
	_, err = a.settle(ctx, engine, how.request(t, file), how)
	return err
}

func agentOf(setup kits.Setup) string {
	if setup.Launch == nil {
		return spec.Shell
	}
	return setup.Launch.Agent
}

// canRun reports whether a sandbox, as it was last applied, has that agent.
func canRun(r *record.Sandbox, agent string) bool {
	return r != nil && r.Instance != nil && r.Instance.Complete && agentOf(r.Instance.Setup) == agent
}

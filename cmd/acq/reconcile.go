package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"acq/apply"
	"acq/plan"
	"acq/spec/project"
)

// planFlags say what to plan.
type planFlags struct {
	*fileFlags
	targets, replace []string
	force            bool
}

const forceReplace = "replace an instance even if it cannot be read, and lose its kept paths and agents' history"

func (a *app) addPlanFlags(command *cobra.Command, goal plan.Goal) *planFlags {
	flags := &planFlags{fileFlags: a.addFileFlags(command, goal == plan.Converge)}
	names := func(into *[]string, name, usage string) {
		command.Flags().StringArrayVar(into, name, nil, usage)
		completeFlag(command, name, a.completeNames)
	}
	names(&flags.targets, "target", "limit this to the sandbox `NAME`")
	if goal == plan.Converge {
		names(&flags.replace, "replace", "recreate the sandbox `NAME`")
		command.Flags().BoolVar(&flags.force, "force", false, forceReplace)
	}
	return flags
}

// applyFlags say how to apply a plan.
type applyFlags struct {
	approve     bool
	parallelism int
	// saved, if set, is the only plan that may be applied.
	saved *apply.Saved
}

func addApplyFlags(command *cobra.Command, several bool) *applyFlags {
	flags := &applyFlags{parallelism: 1}
	command.Flags().BoolVar(&flags.approve, "auto-approve", false, "do not ask; this gives no grant")
	if several {
		command.Flags().IntVar(&flags.parallelism, "parallelism", apply.DefaultParallelism, "work on up to `N` sandboxes at once")
	}
	return flags
}

// label accepts a sandbox as a plan prints it, too.
func label(name string) string { return strings.TrimPrefix(name, "sandbox.") }

func labels(names []string) []string {
	for i, name := range names {
		names[i] = label(name)
	}
	return names
}

func (f *planFlags) request(dir string, goal plan.Goal, file *project.Project) apply.Request {
	return apply.Request{Project: dir, Goal: goal, File: file, Targets: labels(f.targets), Replace: labels(f.replace), Force: f.force}
}

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "apply [SAVED-PLAN]", Short: "Make the sandboxes equal to the file", Args: cobra.MaximumNArgs(1),
		Example: "  acq apply\n  acq apply --auto-approve --replace dev\n  acq apply dev.plan",
	}
	flags, how := a.addPlanFlags(command, plan.Converge), addApplyFlags(command, true)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) > 0 {
			return a.applySaved(command.Context(), args[0], flags, how)
		}
		return a.converge(command.Context(), flags, how)
	}
	return command
}

func (a *app) converge(ctx context.Context, flags *planFlags, how *applyFlags) error {
	engine, file, err := a.load(ctx, flags.fileFlags)
	if err != nil {
		return err
	}
	return a.reconcile(ctx, engine, flags.request(file.Dir, plan.Converge, file), how)
}

func (a *app) recreateCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "recreate NAME", Short: "Build a sandbox anew, and keep its volumes, clone, `keep` paths and agents' history",
		Example: "  acq recreate dev", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeName,
	}
	flags, how := &planFlags{fileFlags: a.addFileFlags(command, true)}, addApplyFlags(command, false)
	command.Flags().BoolVar(&flags.force, "force", false, forceReplace)
	command.RunE = func(command *cobra.Command, args []string) error {
		if engine, dir, err := a.locate(label(args[0])); err == nil {
			if r, _ := engine.State.Read(dir, label(args[0])); r != nil && r.Flags != nil {
				return a.convergeFlags(command.Context(), engine, targetOf(r), new(*r.Flags), steering{approve: how.approve, replace: true, force: flags.force, required: true})
			}
		} else if !errors.Is(err, project.ErrNotFound) {
			return err
		}
		flags.targets, flags.replace = args, args
		return a.converge(command.Context(), flags, how)
	}
	return command
}

func (a *app) destroyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "destroy", Short: "Delete the project's sandboxes, with their volumes and clones", Args: cobra.NoArgs,
		Example: "  acq destroy\n  acq destroy --auto-approve --target dev",
	}
	flags, how := a.addPlanFlags(command, plan.Destroy), addApplyFlags(command, true)
	command.Flags().BoolVar(&flags.force, "force", false, forceDelete)
	command.RunE = func(command *cobra.Command, _ []string) error {
		engine, dir, err := a.open()
		if errors.Is(err, project.ErrNotFound) && len(flags.targets) > 0 {
			engine, dir, err = a.openHere()
		}
		if err != nil {
			return err
		}
		file, err := a.loadForDestroy(command.Context(), engine, dir, flags)
		if err != nil {
			return err
		}
		return a.reconcile(command.Context(), engine, flags.request(dir, plan.Destroy, file), how)
	}
	return command
}

const forceDelete = "go on even if a clone holds work that the host lacks, or the file cannot be read"

// loadForDestroy reads the file only for its prevent_destroy. It returns nil if there is none.
func (a *app) loadForDestroy(ctx context.Context, engine *apply.Engine, dir string, flags *planFlags) (*project.Project, error) {
	options, err := a.optionsFor(engine, dir, flags.fileFlags)
	if _, missing := os.Lstat(filepath.Join(dir, project.FileName)); err != nil || missing != nil {
		return nil, err
	}
	file, err := project.Load(ctx, options)
	if err != nil && !flags.force {
		a.report(err)
		return nil, errors.New("nothing was destroyed; mend the file, or use --force to go by acq's records alone")
	}
	return file, nil
}

// reconcile plans, shows the plan, asks, and applies it.
func (a *app) reconcile(ctx context.Context, engine *apply.Engine, request apply.Request, flags *applyFlags) error {
	if flags.parallelism < 1 {
		return usagef("--parallelism must be at least 1")
	}
	request.Lock = true
	p, err := engine.Plan(ctx, request)
	if err != nil {
		return err
	}
	defer p.Close()
	if flags.saved != nil {
		if err := p.Claim(*flags.saved); err != nil {
			return err
		}
	}
	if err := viewOf(p, request).Text(os.Stdout, a.color(os.Stdout)); err != nil {
		return err
	}
	if err := a.approve(ctx, p, flags.approve); err != nil {
		return err
	}
	if request.Goal == plan.Converge {
		if err := savePins(engine, request.File); err != nil {
			return err
		}
	}
	if !p.Pending() {
		return nil
	}
	if offer := tunnelOffer(engine); offer != "" && request.Goal == plan.Converge {
		a.progress.Say("Note: " + offer + ".")
	}
	ctx, done := a.interruptible(ctx)
	defer done()
	err = a.applyAdvising(ctx, engine, p, request, flags.parallelism)
	if reportSnapshot(p.Snapshot); err != nil {
		return err
	}
	reportPorts(os.Stdout, p)
	fmt.Println(map[plan.Goal]string{plan.Converge: "Apply complete.", plan.Destroy: "Destroy complete.", plan.Restore: "Restore complete."}[request.Goal])
	return nil
}

func reportPorts(to io.Writer, p *apply.Plan) {
	for _, port := range p.Published() {
		fmt.Fprintf(to, "sandbox.%s: port.%s is at 127.0.0.1:%d\n", port.Sandbox, port.Name, port.Host)
	}
}

func (a *app) approve(ctx context.Context, p *apply.Plan, automatic bool) error {
	switch {
	case automatic || !a.canPrompt() && len(p.Grants) > 0:
		return p.CheckGrants()
	case len(p.Grants) > 0:
		if err := confirm("Give these grants, and apply this plan?"); err != nil {
			return err
		}
		return p.Grant(ctx)
	case !p.Pending():
		return nil
	case !a.canPrompt():
		return errors.New("there is no terminal to ask on, so nothing was changed; pass --auto-approve to apply this plan")
	}
	return confirm("Apply this plan?")
}

func (a *app) powerCommands() (commands []*cobra.Command) {
	for _, verb := range []struct {
		name, short string
		goal        plan.Goal
	}{
		{"start", "Start and heal sandboxes, as they were last applied", plan.Start},
		{"stop", "Stop sandboxes, and keep all their files", plan.Stop},
		{"restart", "Stop and start sandboxes, as they were last applied", plan.Restart},
	} {
		commands = append(commands, &cobra.Command{
			Use: verb.name + " NAME…", Short: verb.short, Example: "  acq " + verb.name + " dev",
			Args: cobra.MinimumNArgs(1), ValidArgsFunction: a.completeNames,
			RunE: func(command *cobra.Command, names []string) error {
				return a.power(command.Context(), verb.goal, labels(names))
			},
		})
	}
	return commands
}

// power makes one plan for each project, since sandboxes that are made from flags may be anywhere.
func (a *app) power(ctx context.Context, goal plan.Goal, names []string) error {
	engine, err := a.engine()
	byProject := map[string][]string{}
	for i := 0; err == nil && i < len(names); i++ {
		var dir string
		_, dir, err = a.locate(names[i])
		byProject[dir] = append(byProject[dir], names[i])
	}
	if err != nil {
		return err
	}
	ctx, done := a.interruptible(ctx)
	defer done()
	var failures *multierror.Error
	for dir, targets := range byProject {
		_, err := engine.Do(ctx, apply.Request{Project: dir, Goal: goal, Targets: targets})
		failures = multierror.Append(failures, err)
	}
	return failures.ErrorOrNil()
}

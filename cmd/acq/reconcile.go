package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/view"
	"acq/plan"
	"acq/spec/project"
)

// planFlags are the flags of plan, apply and destroy.
type planFlags struct {
	*fileFlags
	targets, replace []string
	approve          bool
	parallelism      int
}

func (a *app) addPlanFlags(command *cobra.Command, goal plan.Goal, applies bool) *planFlags {
	flags := &planFlags{fileFlags: a.addFileFlags(command, goal == plan.Converge)}
	names := func(into *[]string, name, usage string) {
		command.Flags().StringArrayVar(into, name, nil, usage)
		_ = command.RegisterFlagCompletionFunc(name, a.completeName) // The flag exists.
	}
	names(&flags.targets, "target", "limit this to the sandbox `NAME`")
	if goal == plan.Converge {
		names(&flags.replace, "replace", "recreate the sandbox `NAME`")
	}
	if applies {
		command.Flags().BoolVar(&flags.approve, "auto-approve", false, "do not ask; this gives no grant")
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
	return apply.Request{Project: dir, Goal: goal, File: file, Targets: labels(f.targets), Replace: labels(f.replace)}
}

func (a *app) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "plan", Short: "Show what apply would do, and change nothing", Args: cobra.NoArgs,
		Example: "  acq plan\n  acq plan --detailed-exitcode --json",
	}
	flags, asJSON := a.addPlanFlags(command, plan.Converge, false), addJSONFlag(command)
	detailed := command.Flags().Bool("detailed-exitcode", false, "exit with 2 if changes are pending")
	command.RunE = func(command *cobra.Command, _ []string) error {
		engine, file, err := a.load(command.Context(), flags.fileFlags)
		if err != nil {
			return err
		}
		p, err := engine.Plan(command.Context(), flags.request(file.Dir, plan.Converge, file))
		if err != nil {
			return err
		}
		defer p.Close()
		shown := view.Plan{Sandboxes: p.Sandboxes(), Grants: p.Grants, LockChanges: file.LockChanges}
		if *asJSON {
			err = shown.JSON(os.Stdout)
		} else {
			err = shown.Text(os.Stdout, a.color(os.Stdout))
		}
		if err == nil && *detailed && (p.Pending() || len(p.Grants) > 0) {
			return exitStatus(2)
		}
		return err
	}
	return command
}

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "apply", Short: "Make the sandboxes equal to the file", Args: cobra.NoArgs,
		Example: "  acq apply\n  acq apply --auto-approve --replace dev",
	}
	flags := a.addPlanFlags(command, plan.Converge, true)
	command.RunE = func(command *cobra.Command, _ []string) error {
		engine, file, err := a.load(command.Context(), flags.fileFlags)
		if err != nil {
			return err
		}
		return a.reconcile(command.Context(), engine, flags.request(file.Dir, plan.Converge, file), flags)
	}
	return command
}

func (a *app) destroyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "destroy", Short: "Delete the project's sandboxes, with their volumes", Args: cobra.NoArgs,
		Example: "  acq destroy\n  acq destroy --auto-approve --target dev",
	}
	flags := a.addPlanFlags(command, plan.Destroy, true)
	force := command.Flags().Bool("force", false, "go on even if the file cannot be read")
	command.RunE = func(command *cobra.Command, _ []string) error {
		engine, options, err := a.loadOptions(flags.fileFlags)
		if err != nil {
			return err
		}
		// The file is read only for its prevent_destroy.
		file, err := project.Load(command.Context(), options)
		if _, missing := os.Lstat(filepath.Join(options.Dir, project.FileName)); err != nil && missing == nil && !*force {
			a.report(err)
			return errors.New("nothing was destroyed; mend the file, or use --force to go by acq's records alone")
		}
		return a.reconcile(command.Context(), engine, flags.request(options.Dir, plan.Destroy, file), flags)
	}
	return command
}

// reconcile plans, shows the plan, asks, and applies it.
func (a *app) reconcile(ctx context.Context, engine *apply.Engine, request apply.Request, flags *planFlags) error {
	if flags.parallelism < 1 {
		return usagef("--parallelism must be at least 1")
	}
	request.Lock = true
	p, err := engine.Plan(ctx, request)
	if err != nil {
		return err
	}
	defer p.Close()
	shown := view.Plan{Sandboxes: p.Sandboxes(), Grants: p.Grants}
	if request.Goal == plan.Converge {
		shown.LockChanges = request.File.LockChanges
	}
	if err := shown.Text(os.Stdout, a.color(os.Stdout)); err != nil {
		return err
	}
	if err := approve(ctx, p, flags.approve); err != nil {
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
	if err := p.Apply(ctx, flags.parallelism); err != nil {
		return err
	}
	for _, port := range p.Published() {
		fmt.Printf("sandbox.%s: port.%s is at 127.0.0.1:%d\n", port.Sandbox, port.Name, port.Host)
	}
	fmt.Println(map[plan.Goal]string{plan.Converge: "Apply complete.", plan.Destroy: "Destroy complete."}[request.Goal])
	return nil
}

func approve(ctx context.Context, p *apply.Plan, automatic bool) error {
	switch {
	case automatic || !canPrompt() && len(p.Grants) > 0:
		return p.CheckGrants()
	case len(p.Grants) > 0:
		if err := confirm("Give these grants, and apply this plan?"); err != nil {
			return err
		}
		return p.Grant(ctx)
	case !p.Pending():
		return nil
	case !canPrompt():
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
			Args: cobra.MinimumNArgs(1), ValidArgsFunction: a.completeName,
			RunE: func(command *cobra.Command, names []string) error {
				engine, dir, err := a.open()
				if err != nil {
					return err
				}
				ctx, done := a.interruptible(command.Context())
				defer done()
				_, err = engine.Do(ctx, apply.Request{Project: dir, Goal: verb.goal, Targets: labels(names)})
				return err
			},
		})
	}
	return commands
}

func (a *app) importCommand() *cobra.Command {
	return &cobra.Command{
		Use: "import NAME [INSTANCE]", Short: "Take over an instance whose record was lost",
		Example: "  acq import dev", Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			engine, dir, err := a.open()
			if err != nil {
				return err
			}
			instance, err := engine.Import(command.Context(), dir, args[0], strings.Join(args[1:], ""))
			if err == nil {
				fmt.Printf("sandbox.%s now owns %s. Run `acq apply`, which restarts it and runs its kits again.\n", args[0], instance)
			}
			return err
		},
	}
}

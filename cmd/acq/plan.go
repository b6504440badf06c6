package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/view"
	"acq/plan"
	"acq/state/jsonfile"
)

func viewOf(p *apply.Plan, request apply.Request) view.Plan {
	shown := view.Plan{Sandboxes: p.Sandboxes(), Grants: p.Grants, Warnings: p.Warnings}
	if request.Goal == plan.Converge {
		shown.LockChanges = request.File.LockChanges
	}
	return shown
}

func (a *app) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "plan", Short: "Show what apply would do, and change nothing", Args: cobra.NoArgs,
		Example: "  acq plan\n  acq plan --detailed-exitcode --json\n  acq plan --out dev.plan --format markdown",
	}
	flags, asJSON := a.addPlanFlags(command, plan.Converge), addJSONFlag(command)
	detailed := command.Flags().Bool("detailed-exitcode", false, "exit with 2 if changes are pending")
	out := command.Flags().String("out", "", "save the plan as `FILE`, for apply to run exactly")
	format := command.Flags().String("format", "text", "print as `FORMAT`: text or markdown")
	completeFlag(command, "format", completeWords("text", "markdown"))
	command.MarkFlagsMutuallyExclusive("json", "format")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *format != "text" && *format != "markdown" {
			return usagef("--format takes text or markdown; for JSON, use --json")
		}
		engine, file, err := a.load(command.Context(), flags.fileFlags)
		if err != nil {
			return err
		}
		request := flags.request(file.Dir, plan.Converge, file)
		p, err := engine.Plan(command.Context(), request)
		if err != nil {
			return err
		}
		defer p.Close()
		switch shown := viewOf(p, request); {
		case *asJSON:
			err = shown.JSON(os.Stdout)
		case *format == "markdown":
			err = shown.Markdown(os.Stdout)
		default:
			err = shown.Text(os.Stdout, a.color(os.Stdout))
		}
		if err == nil && *out != "" {
			err = a.savePlan(*out, p.Save(flags.vars))
		}
		if err == nil && *detailed && (p.Pending() || len(p.Grants) > 0) {
			return exitStatus(2)
		}
		return err
	}
	return command
}

func readPlan(path string) (saved apply.Saved, err error) {
	const largest = 16 << 20
	if info, err := os.Stat(path); err != nil {
		return saved, fmt.Errorf("%w; `acq apply` takes only a plan that `acq plan --out` has saved, and `--target NAME` applies one sandbox", err)
	} else if info.Size() > largest || !info.Mode().IsRegular() || jsonfile.Read(path, apply.SavedFormat, &saved) != nil || saved.ID == "" {
		return saved, fmt.Errorf("%s is not a plan that this acq has saved; make one with `acq plan --out`", path)
	}
	return saved, nil
}

// savePlan replaces no other kind of file, since the next word on a command line is easily sandbox.hcl.
func (a *app) savePlan(path string, saved apply.Saved) error {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		if _, err := readPlan(path); err != nil {
			return fmt.Errorf("%s exists and is not a saved plan, so it was left as it is; choose another name", path)
		}
	}
	err := jsonfile.Write(path, saved)
	if err == nil {
		a.progress.Say(fmt.Sprintf("Saved. `acq apply %s` applies exactly this plan.", path))
	}
	return err
}

// applySaved plans again, with the saved flags, and goes on only if that gives the same plan.
func (a *app) applySaved(ctx context.Context, path string, flags *planFlags, how *applyFlags) error {
	if len(flags.vars)+len(flags.targets)+len(flags.replace) > 0 || flags.force || a.backend != "" {
		return usagef("a saved plan has its own --var, --target, --replace, --force and --backend")
	}
	saved, err := readPlan(path)
	if err != nil {
		return err
	}
	a.backend, flags.vars, flags.targets, flags.replace, flags.force = saved.Driver, saved.Vars, saved.Targets, saved.Replace, saved.Force
	engine, dir, err := a.open()
	if err == nil && dir != saved.Project {
		err = errors.New("this plan was saved for the project in " + saved.Project + "; apply it there")
	}
	if err == nil {
		err = engine.CheckUnused(saved)
	}
	if err != nil {
		return err
	}
	_, file, err := a.load(ctx, flags.fileFlags)
	if err != nil {
		return err
	}
	how.saved, how.approve = &saved, true
	return a.reconcile(ctx, engine, flags.request(dir, plan.Converge, file), how)
}

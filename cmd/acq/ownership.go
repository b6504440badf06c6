package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/flagspec"
	"acq/cmd/view"
	"acq/spec"
	"acq/spec/hostpath"
	"acq/spec/project"
	"acq/state/record"
)

func (a *app) importCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "import [NAME [INSTANCE] | --from DIR]", Short: "Take over sandboxes whose record was lost, whose project has moved, or that the bash tool made",
		Example: "  acq import\n  acq import dev\n  acq import --from ~/old/path", Args: cobra.MaximumNArgs(2), ValidArgsFunction: a.completeName,
	}
	former := command.Flags().String("from", "", "the path that this project had, as `DIR`")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		engine, dir, err := a.openHere()
		switch {
		case err != nil:
			return err
		case *former != "" && len(args) > 0:
			return usagef("--from takes over all of a project's sandboxes, and goes with no name")
		case *former != "":
			path, err := filepath.Abs(*former)
			return errors.Join(err, reconnect(ctx, engine, dir, hostpath.Real(path)))
		case len(args) == 2:
			return a.importInstance(ctx, engine, dir, label(args[0]), args[1])
		}
		if path, certain := engine.FormerFolder(dir); certain && len(args) == 0 {
			return reconnect(ctx, engine, dir, path)
		}
		return a.importUnrecorded(ctx, engine, dir, label(strings.Join(args, "")))
	}
	return command
}

// importUnrecorded imports the named sandbox, or with no name all of the project's. acq's own come before the bash tool's.
func (a *app) importUnrecorded(ctx context.Context, engine *apply.Engine, dir, only string) error {
	own, err := engine.Unrecorded(ctx, dir)
	if err != nil {
		return err
	}
	names := []string{only}
	if only == "" {
		names = slices.Clone(own)
		for _, sandbox := range a.unimported(engine, "") {
			if bashProject(sandbox, dir) == dir && !slices.Contains(names, sandbox.Name) {
				names = append(names, sandbox.Name)
			}
		}
	}
	if len(names) == 0 {
		return errors.New("there is nothing to import; if this project has moved, name its former path with --from. `acq ls --all` names the bash tool's sandboxes")
	}
	for _, name := range names {
		if noted := a.unimported(engine, name); len(noted) > 0 && !slices.Contains(own, name) {
			_, failure := a.importFromBash(ctx, engine, noted)
			err = errors.Join(err, failure)
		} else {
			err = errors.Join(err, a.importInstance(ctx, engine, dir, name, ""))
		}
	}
	return err
}

// importInstance takes a sandbox that no file declares to have been made from flags.
func (a *app) importInstance(ctx context.Context, engine *apply.Engine, dir, name, instance string) error {
	options, err := a.optionsFor(engine, dir, &fileFlags{})
	if err != nil {
		return err
	}
	var flagsOf func(spec.Machine) *record.Flags
	next := "`acq apply`, which restarts it and runs its kits again"
	if !project.Survey(options).Declares(name) {
		flagsOf = func(machine spec.Machine) *record.Flags { return flagspec.Recover(dir, name, machine) }
		next = fmt.Sprintf("`acq run AGENT . --name %s` with the --kit flags that it had, or `acq init --from %[1]s`", name)
	}
	if instance, err = engine.Import(ctx, dir, name, instance, flagsOf); err == nil {
		fmt.Printf("sandbox.%s now owns %s. Run %s.\n", name, instance, next)
	}
	return err
}

func reconnect(ctx context.Context, engine *apply.Engine, dir, former string) error {
	names, err := engine.Reconnect(ctx, dir, former)
	if len(names) > 0 {
		fmt.Printf("Reconnected from %s: %s. Run `acq apply` or `acq run`, which moves their workspaces here.\n", view.Line(former), strings.Join(names, ", "))
	}
	return err
}

func (a *app) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use: "forget NAME", Short: "Drop a sandbox's record, and leave its instance and data as they are",
		Example: "  acq forget dev", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			name := label(args[0])
			engine, dir, err := a.locate(name)
			if err != nil {
				return err
			}
			instance, err := engine.Forget(command.Context(), dir, name)
			if err == nil {
				fmt.Printf("Forgot sandbox.%s. %s is left as it is, running or not; `acq import %[1]s %[2]s` takes it back.\n", name, instance)
			}
			return err
		},
	}
}

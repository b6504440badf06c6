package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/view"
	"acq/spec/hostpath"
)

func (a *app) importCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "import [NAME [INSTANCE] | --from DIR]", Short: "Take over sandboxes whose record was lost, or whose project has moved",
		Example: "  acq import\n  acq import dev\n  acq import --from ~/old/path", Args: cobra.MaximumNArgs(2),
	}
	former := command.Flags().String("from", "", "the path that this project had, as `DIR`")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		engine, dir, err := a.open()
		switch {
		case err != nil:
			return err
		case *former != "" && len(args) > 0:
			return usagef("--from takes over all of a project's sandboxes, and goes with no name")
		case *former != "":
			path, err := filepath.Abs(*former)
			return errors.Join(err, reconnect(ctx, engine, dir, hostpath.Real(path)))
		case len(args) > 0:
			return importInstance(ctx, engine, dir, label(args[0]), strings.Join(args[1:], ""))
		}
		if path, _ := engine.FormerFolder(dir); path != "" {
			return reconnect(ctx, engine, dir, path)
		}
		names, err := engine.Unrecorded(ctx, dir)
		if len(names) == 0 && err == nil {
			return errors.New("there is nothing to import; if this project has moved, name its former path with --from")
		}
		for _, name := range names {
			err = errors.Join(err, importInstance(ctx, engine, dir, name, ""))
		}
		return err
	}
	return command
}

func importInstance(ctx context.Context, engine *apply.Engine, dir, name, instance string) error {
	instance, err := engine.Import(ctx, dir, name, instance)
	if err == nil {
		fmt.Printf("sandbox.%s now owns %s. Run `acq apply`, which restarts it and runs its kits again.\n", name, instance)
	}
	return err
}

func reconnect(ctx context.Context, engine *apply.Engine, dir, former string) error {
	names, err := engine.Reconnect(ctx, dir, former)
	if len(names) > 0 {
		fmt.Printf("Reconnected from %s: %s. Run `acq apply`, which moves their workspaces here.\n", view.Line(former), strings.Join(names, ", "))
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
				fmt.Printf("Forgot sandbox.%s. %s is left as it is, running or not; `acq import %[1]s` takes it back.\n", name, instance)
			}
			return err
		},
	}
}

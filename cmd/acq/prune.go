package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/view"
	"acq/kits"
	"acq/spec/project"
	"acq/state/record"
)

func (a *app) pruneCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "prune", Short: "Delete what no sandbox or snapshot needs, in all your projects", Args: cobra.NoArgs,
		Example: "  acq prune\n  acq prune --dry-run --json",
	}
	asJSON, how := addJSONFlag(command), addApplyFlags(command, false)
	dryRun := command.Flags().Bool("dry-run", false, "only list it")
	force := command.Flags().Bool("force", false, "also delete clones that hold work which the host lacks")
	command.RunE = func(command *cobra.Command, _ []string) error {
		items, err := a.prunable(command.Context(), *force)
		if err != nil {
			return err
		}
		if len(items) == 0 && !*asJSON {
			fmt.Println("Nothing to prune.")
			return nil
		}
		if err := view.List(os.Stdout, *asJSON, items, []string{"KIND", "NAME", "SIZE", "WHY"}, func(item apply.Prunable) []string {
			return []string{item.Kind, item.Name, view.Size(item.Size), item.Why}
		}); err != nil {
			return err
		}
		var spared error
		var total kits.Size
		items = slices.DeleteFunc(items, func(item apply.Prunable) bool {
			if item.Spared != "" {
				a.report(fmt.Errorf("%s %s is spared, since %s", item.Kind, item.Name, item.Spared))
				spared = exitStatus(1)
			} else {
				total += item.Size
			}
			return item.Spared != ""
		})
		if *dryRun || len(items) == 0 {
			return spared
		}
		if err := a.prune(command.Context(), items, total, how.approve); err != nil {
			return err
		}
		return spared
	}
	return command
}

func (a *app) prune(ctx context.Context, items []apply.Prunable, total kits.Size, approved bool) (err error) {
	switch {
	case approved:
	case a.canPrompt():
		err = confirm(fmt.Sprintf("Delete these for good, and free %s?", view.Size(total)))
	default:
		err = errors.New("there is no terminal to ask on, so nothing was deleted; pass --auto-approve to delete these")
	}
	if err != nil {
		return err
	}
	ctx, done := a.interruptible(ctx)
	defer done()
	for i := 0; i < len(items) && ctx.Err() == nil; i++ {
		if failure := items[i].Remove(ctx); failure != nil {
			err, total = errors.Join(err, errors.New(apply.Explain(failure))), total-items[i].Size
		}
	}
	if err = errors.Join(err, ctx.Err()); err == nil {
		a.progress.Say("Freed " + view.Size(total) + ".")
	}
	return err
}

// prunable counts as used all that the present project, and each one that has a sandbox or a snapshot, declares or pins.
func (a *app) prunable(ctx context.Context, force bool) ([]apply.Prunable, error) {
	engine, here, err := a.open()
	if err != nil && !errors.Is(err, project.ErrNotFound) {
		return nil, err
	}
	uses := map[string]project.Uses{}
	records, _ := engine.State.All() // The engine reports what cannot be read.
	snapshots, _ := engine.State.Snapshots()
	dirs := []string{here}
	for _, r := range records {
		dirs = append(dirs, r.Project)
	}
	for _, s := range snapshots {
		dirs = append(dirs, s.Project)
	}
	options := apply.PruneOptions{Force: force, Folders: slices.Clone(dirs), Declares: func(dir, name string) bool { return uses[dir].Declares(name) }}
	var cached []string
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		if dir == "" {
			continue
		}
		loading, err := a.optionsFor(engine, dir, &fileFlags{})
		if err != nil {
			return nil, err
		}
		uses[dir] = project.Survey(loading)
		options.Images, cached = append(options.Images, uses[dir].Images...), append(cached, uses[dir].Cached...)
	}
	survey := func(dir, name string, flags *record.Flags) {
		if flags != nil {
			loading, _ := a.flagOptions(engine, dir, name, flags) // Its project was read above.
			loading.Dir = os.TempDir()                            // That may be gone, and pins name no folder.
			pinned := project.Survey(loading)
			options.Images, cached = append(options.Images, pinned.Images...), append(cached, pinned.Cached...)
		}
	}
	for _, r := range records {
		survey(r.Project, r.Name, r.Flags)
	}
	for _, s := range snapshots {
		survey(s.Project, s.Sandbox, s.Flags)
	}
	items, err := engine.Prunable(ctx, options)
	if err != nil {
		return nil, err
	}
	own, _ := a.folders() // The engine was made from them.
	return append(items, apply.PrunableFiles(project.Unused(own.cache, cached))...), nil
}

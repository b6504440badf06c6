package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/view"
	"acq/plan"
)

func (a *app) rmCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "rm NAME…", Short: "Delete sandboxes, with their volumes and clones, and ask nothing",
		Example: "  acq rm claude-api\n  acq rm dev --snapshot", Args: cobra.MinimumNArgs(1), ValidArgsFunction: a.completeNames,
	}
	flags := &planFlags{fileFlags: a.addFileFlags(command, false)}
	command.Flags().BoolVarP(&flags.force, "force", "f", false, forceDelete)
	snapshot := command.Flags().Bool("snapshot", false, "take a snapshot first, which `acq restore` brings back")
	command.RunE = func(command *cobra.Command, names []string) (result error) {
		ctx, done := a.interruptible(command.Context())
		defer done()
		for _, name := range labels(names) {
			if err := a.remove(ctx, name, flags, *snapshot); err != nil {
				a.report(err)
				result = exitStatus(1)
			}
		}
		return result
	}
	return command
}

func (a *app) remove(ctx context.Context, name string, flags *planFlags, snapshot bool) error {
	engine, dir, err := a.locate(name)
	if err != nil {
		return err
	}
	request := apply.Request{Project: dir, Goal: plan.Destroy, Targets: []string{name}, Force: flags.force, SnapshotFirst: snapshot, Lock: true}
	found, err := engine.State.Read(dir, name)
	if found == nil {
		_, missing := engine.Record(dir, name)
		return errors.Join(missing, err)
	}
	if found.Flags == nil {
		if request.File, err = a.loadForDestroy(ctx, engine, dir, flags); err != nil {
			return err
		}
	}
	p, err := engine.Plan(ctx, request)
	if err != nil {
		return err
	}
	defer p.Close()
	view.Warnings(os.Stderr, a.color(os.Stderr), p.Sandboxes())
	defer func() { reportSnapshot(p.Snapshot) }()
	return p.Apply(ctx, 1)
}

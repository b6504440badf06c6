package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/view"
	"acq/kits"
	"acq/plan"
	"acq/state/record"
)

func (a *app) snapshotCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "snapshot NAME [SNAPSHOT]", Short: "Save a sandbox's disk, volumes and settings",
		Example: "  acq snapshot dev\n  acq snapshot dev before-upgrade", Args: cobra.RangeArgs(1, 2), ValidArgsFunction: a.completeName,
	}
	full := command.Flags().Bool("full", false, "fail unless memory and processes can be saved too")
	command.RunE = func(command *cobra.Command, args []string) error {
		engine, found, err := a.openRecord(args[0])
		if err != nil {
			return err
		}
		p, err := engine.Plan(command.Context(), apply.Request{
			Project: found.Project, Goal: plan.Snapshot, Targets: []string{found.Name}, Snapshot: strings.Join(args[1:], ""), Full: *full, Lock: true,
		})
		if err != nil {
			return err
		}
		defer p.Close()
		view.Warnings(os.Stderr, a.color(os.Stderr), p.Sandboxes())
		if p.Sandboxes()[0].EndsSessions && a.canPrompt() {
			if err := confirm("That ends the commands that are running in it. Go on?"); err != nil {
				return err
			}
		}
		ctx, done := a.interruptible(command.Context())
		defer done()
		defer func() { reportSnapshot(p.Snapshot) }()
		return p.Apply(ctx, 1)
	}
	return command
}

func reportSnapshot(taken *record.Snapshot) {
	if taken == nil {
		return
	}
	holds := "It holds memory and processes too."
	if !taken.Full {
		holds = "It holds no memory or processes, since " + taken.WhyNotFull + "."
	}
	fmt.Printf("Took the %s snapshot %s of sandbox.%s. %s\n", taken.Kind(), taken.Name, taken.Sandbox, holds)
}

type listedSnapshot struct {
	Name   string    `json:"name"`
	Kind   string    `json:"kind"`
	Time   time.Time `json:"time"`
	Driver string    `json:"driver"`
	Size   kits.Size `json:"size"`
	// WhyNotFull is empty for a full one.
	WhyNotFull string `json:"why_not_full,omitempty"`
}

func (a *app) snapshotsCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "snapshots NAME [--delete SNAPSHOT]", Short: "List a sandbox's snapshots, or delete one",
		Example: "  acq snapshots dev\n  acq snapshots dev --delete before-upgrade", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeName,
	}
	asJSON, doomed := addJSONFlag(command), command.Flags().StringArray("delete", nil, "delete the snapshot named `SNAPSHOT`, for good")
	completeFlag(command, "delete", a.completeSnapshot)
	command.RunE = func(command *cobra.Command, args []string) error {
		name := label(args[0])
		engine, dir, err := a.locate(name)
		if err != nil {
			return err
		}
		for _, snapshot := range *doomed {
			if snapshot == "" {
				return usagef("--delete takes a snapshot's name")
			}
			found, err := engine.FindSnapshot(dir, name, snapshot)
			if err == nil {
				err = engine.DeleteSnapshot(command.Context(), found)
			}
			if err != nil {
				return err
			}
			fmt.Printf("Deleted the snapshot %s of sandbox.%s.\n", snapshot, name)
		}
		if len(*doomed) > 0 {
			return nil
		}
		all, err := engine.State.SnapshotsOf(dir, name)
		if len(all) == 0 && err == nil && !slices.Contains(a.sandboxNames(), name) {
			a.progress.Say("Note: " + a.undeclared(name).Error())
		}
		var listed []listedSnapshot
		for _, s := range all {
			listed = append(listed, listedSnapshot{s.Name, s.Kind(), s.Time, s.Instance.Driver, engine.SnapshotSize(command.Context(), s), s.WhyNotFull})
		}
		return errors.Join(err, view.List(os.Stdout, *asJSON, listed, []string{"NAME", "KIND", "TAKEN", "SIZE", "WHY NOT FULL"}, func(s listedSnapshot) []string {
			return []string{s.Name, s.Kind, s.Time.Local().Format(time.DateTime), view.Size(s.Size), cmp.Or(s.WhyNotFull, "-")}
		}))
	}
	return command
}

func (a *app) restoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "restore NAME [SNAPSHOT]", Short: "Bring a sandbox back to a snapshot, by default its newest",
		Example: "  acq restore dev\n  acq restore dev before-upgrade --auto-approve", Args: cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeInOrder(a.completeNames, a.completeSnapshot),
	}
	flags := addApplyFlags(command, false)
	command.RunE = func(command *cobra.Command, args []string) error {
		name := label(args[0])
		engine, dir, err := a.locate(name)
		if err != nil {
			return err
		}
		request := apply.Request{Project: dir, Goal: plan.Restore, Targets: []string{name}, Snapshot: strings.Join(args[1:], "")}
		return a.reconcile(command.Context(), engine, request, flags)
	}
	return command
}

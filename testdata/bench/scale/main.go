//go:build linux

// Scale times a built acq on large inputs, beside a peer where there is one. It exits with 1 if a target is missed.
// It needs podman, runc, a static busybox, git, 8 GB of memory and 5 GB of disk, and is run from acq's source folder.
//
//	go run ./testdata/bench/scale -acq bin/acq [sandboxes] [kit] [workspace] [streams] [build]
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"acq/testdata/bench/rig"
)

// A bench prints a table for each part, and notes the targets that are missed.
type bench struct {
	*rig.Rig
	table  io.Writer
	missed error
}

func main() {
	acq := flag.String("acq", "bin/acq", "the binary to measure")
	flag.Parse()
	if err := rig.With(*acq, func(r *rig.Rig) error { return measure(r, flag.Args()) }); err != nil {
		fmt.Fprintln(os.Stderr, "scale:", err)
		os.Exit(1)
	}
}

// measure runs the named parts, or all.
func measure(r *rig.Rig, names []string) error {
	order := []string{"build", "streams", "kit", "workspace", "sandboxes"}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	b := &bench{Rig: r, table: table}
	parts := map[string]rig.Task{"build": b.build, "streams": b.streams, "kit": b.kit, "workspace": b.workspace, "sandboxes": b.sandboxes}
	if len(names) == 0 {
		names = order
	}
	if slices.ContainsFunc(names, func(name string) bool { return parts[name] == nil }) {
		return fmt.Errorf("the parts are %q", order)
	}
	if err := r.StartContainer()(); err != nil {
		return err
	}
	for _, name := range names {
		err := parts[name]()
		fmt.Fprintln(table)
		if err = errors.Join(err, table.Flush()); err != nil {
			return errors.Join(b.missed, err)
		}
	}
	return b.missed
}

// require notes a miss if a ratio is over its target.
func (b *bench) require(name string, ratio, atMost float64) {
	if ratio > atMost {
		b.missed = errors.Join(b.missed, errors.New("missed: "+name))
	}
}

// A race is one task, done by acq and by a peer.
type race struct {
	name, peerName string
	acq, peer      rig.Lap
	atMost         float64
}

// compare prints a row for each race. Their rounds are interleaved, so each may build on the one before.
func (b *bench) compare(title string, rounds int, races ...race) rig.Task {
	return func() error {
		var laps []rig.Lap
		for _, r := range races {
			laps = append(laps, r.acq, r.peer)
		}
		times, err := rig.Race(rounds, laps...)
		if err != nil {
			return err
		}
		fmt.Fprintln(b.table, title+"\tACQ\tPEER\t\tRATIO\tAT MOST")
		for i, r := range races {
			ours, theirs := times[2*i], times[2*i+1]
			fmt.Fprintf(b.table, "%s\t%.0f ms\t%.0f ms\t%s\t%.2f\t%g\n", r.name, ours, theirs, r.peerName, ours/theirs, r.atMost)
			b.require(r.name, ours/theirs, r.atMost)
		}
		return nil
	}
}

// lap makes one from two scripts, which run in a project.
func (b *bench) lap(project, before, timed string) rig.Lap {
	return rig.Lap{Before: b.Shell(project, before), Timed: b.Shell(project, timed)}
}

// declare writes a project whose one sandbox, box, has these further lines.
func (b *bench) declare(project, lines string) rig.Task {
	return b.Write(project+"/sandbox.hcl", "sandbox \"box\" {\ndriver = \"local\"\n"+lines+"\n}\n")
}

const (
	apply   = "acq apply --auto-approve"
	destroy = "acq destroy --auto-approve"
	plan    = "acq plan --detailed-exitcode"
)

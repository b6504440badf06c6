//go:build linux

// Engine times a built acq beside Podman and OpenTofu. It exits with 1 if a target is missed.
// It needs podman, runc, tofu and a static busybox.
//
//	go run ./testdata/bench/engine -acq bin/acq
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"acq/testdata/bench/rig"
	"acq/testdata/bench/usage"
)

// The sandboxes have the default tier and a workspace. Those whose plan is timed also have a kit to probe.
const sandboxes = `kit "probed" {
  file "/home/agent/config" {
    content = "settings"
  }
  startup {
    command    = ["sleep", "3600"]
    background = true
  }
}
sandbox "box" {
  for_each = toset([for i in range(%d) : tostring(i)])
  driver   = "local"
  kits     = [%s]
  workspace {
    path = "."
  }
}
`

const resources = `resource "terraform_data" "box" {
  count = %d
  input = count.index
}
`

func main() {
	acq := flag.String("acq", "bin/acq", "the binary to measure")
	rounds := flag.Int("rounds", 21, "how many rounds each median is taken from")
	flag.Parse()
	if err := rig.With(*acq, func(r *rig.Rig) error { return measure(r, *rounds) }); err != nil {
		fmt.Fprintln(os.Stderr, "engine:", err)
		os.Exit(1)
	}
}

// A race is one task, done by acq and by a peer.
type race struct {
	name, peerName string
	// prepare runs once, and reset before each of acq's rounds. Neither is timed.
	prepare, reset, acq, peer rig.Task
	// factor is how many times faster acq must be.
	factor float64
}

func races(r *rig.Rig) []race {
	exec := r.Acq("bare", "exec", "box-0", "--", "true")
	return []race{
		{
			"apply of a new sandbox, until exec works", "podman run --rm",
			rig.InTurn(r.Write("bare/sandbox.hcl", fmt.Sprintf(sandboxes, 1, "")), r.Acq("bare", "lock")), r.Acq("bare", "destroy", "--auto-approve"),
			rig.InTurn(r.Acq("bare", "apply", "--auto-approve"), exec), r.PodmanRun("--rm", rig.Image, "true"), 3,
		},
		{"exec true", "podman exec", r.StartContainer(), nil, exec, r.Podman("exec", rig.Container, "true"), 20},
		emptyPlan(r, "empty plan, 1 sandbox", 1, 4),
		emptyPlan(r, "empty plan, 100 sandboxes", 100, 2),
	}
}

func emptyPlan(r *rig.Rig, name string, count int, factor float64) race {
	ours, theirs := fmt.Sprint(count), fmt.Sprint("tofu-", count)
	return race{
		name, "tofu plan", rig.InTurn(
			r.Write(ours+"/sandbox.hcl", fmt.Sprintf(sandboxes, count, "kit.probed")), r.Acq(ours, "apply", "--auto-approve"),
			r.Write(theirs+"/main.tf", fmt.Sprintf(resources, count)), r.Shell(theirs, "tofu init; tofu apply -auto-approve"),
		), nil,
		r.Acq(ours, "plan", "--detailed-exitcode"), r.Command(theirs, "tofu", "plan", "-detailed-exitcode"), factor,
	}
}

func measure(r *rig.Rig, rounds int) (missed error) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "TASK\tACQ\tPEER\t\tRATIO\tAT MOST")
	for i, race := range races(r) {
		if err := race.prepare(); err != nil {
			return err
		}
		times, err := rig.Race(rounds, rig.Lap{Before: race.reset, Timed: race.acq}, rig.Lap{Timed: race.peer})
		if err != nil {
			return err
		}
		ours, theirs := times[0], times[1]
		fmt.Fprintf(table, "%s\t%.1f ms\t%.1f ms\t%s\t1/%.1f\t1/%.0f\n", race.name, ours, theirs, race.peerName, theirs/ours, race.factor)
		if theirs/ours < race.factor {
			missed = errors.Join(missed, errors.New("missed: "+race.name))
		}
		if i > 0 {
			continue
		}
		// Measured while it is the only one, so that it shares the binary's pages with no other.
		megabytes, cpu := idle(r.Program(), 3*time.Second)
		fmt.Fprintf(table, "an idle sandbox\t%.1f MB PSS\t\t\t%v of CPU in 3s\t20 MB, no CPU\n", megabytes, cpu)
		if megabytes == 0 || megabytes > 20 || cpu > time.Millisecond {
			missed = errors.Join(missed, errors.New("missed: an idle sandbox"))
		}
	}
	return missed
}

// idle returns the memory of a program's processes, and the CPU that they use over a period, once they have settled.
func idle(program string, period time.Duration) (megabytes float64, cpu time.Duration) {
	time.Sleep(period)
	_, before := usage.Of(program)
	time.Sleep(period)
	megabytes, after := usage.Of(program)
	return megabytes, after - before
}

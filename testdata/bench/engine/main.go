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
	"slices"
	"text/tabwriter"
	"time"
)

func main() {
	acq := flag.String("acq", "bin/acq", "the binary to measure")
	rounds := flag.Int("rounds", 21, "how many rounds each median is taken from")
	flag.Parse()
	if err := measure(*acq, *rounds); err != nil {
		fmt.Fprintln(os.Stderr, "engine:", err)
		os.Exit(1)
	}
}

// A race is one task, done by acq and by a peer.
type race struct {
	name, peerName string
	// prepare runs once, and reset before each of acq's rounds. Neither is timed.
	prepare, reset, acq, peer func() error
	// factor is how many times faster acq must be.
	factor float64
}

func races(b *bench) []race {
	nothing := func() error { return nil }
	apply := func(project string) func() error { return b.acq(project, "apply", "--auto-approve") }
	exec := b.acq("bare", "exec", "box-0", "--", "true")
	return []race{
		{
			"apply of a new sandbox, until exec works", "podman run --rm", nothing, b.acq("bare", "destroy", "--auto-approve"),
			inTurn(apply("bare"), exec), b.podmanRun("--rm", image, "true"), 3,
		},
		{
			"exec true", "podman exec", b.podmanRun("--detach", "--name", container, image, "sleep", "3600"), nothing,
			exec, b.podman("exec", container, "true"), 10,
		},
		{
			"empty plan, 1 sandbox", "tofu plan", inTurn(apply("1"), b.tofuApply("1")), nothing,
			b.acq("1", "plan", "--detailed-exitcode"), b.tofu("1", "plan", "-detailed-exitcode"), 4,
		},
		{
			"empty plan, 100 sandboxes", "tofu plan", inTurn(apply("100"), b.tofuApply("100")), nothing,
			b.acq("100", "plan", "--detailed-exitcode"), b.tofu("100", "plan", "-detailed-exitcode"), 2,
		},
	}
}

func inTurn(steps ...func() error) func() error {
	return func() error {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}

func measure(acq string, rounds int) (err error) {
	b, err := setUp(acq)
	defer func() { err = errors.Join(err, b.tearDown()) }()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	var missed error
	fmt.Fprintln(table, "TASK\tACQ\tPEER\t\tRATIO\tAT MOST")
	for i, r := range races(b) {
		ours, theirs, err := r.run(rounds)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.1f ms\t%.1f ms\t%s\t1/%.1f\t1/%.0f\n", r.name, ours, theirs, r.peerName, theirs/ours, r.factor)
		if theirs/ours < r.factor {
			missed = errors.Join(missed, errors.New("missed: "+r.name))
		}
		if i > 0 {
			continue
		}
		// Measured while it is the only one, so that it shares the binary's pages with no other.
		megabytes, cpu := b.idle(3 * time.Second)
		fmt.Fprintf(table, "an idle sandbox\t%.1f MB PSS\t\t\t%v of CPU in 3s\t20 MB, no CPU\n", megabytes, cpu)
		if megabytes == 0 || megabytes > 20 || cpu > time.Millisecond {
			missed = errors.Join(missed, errors.New("missed: an idle sandbox"))
		}
	}
	return missed
}

// run returns both medians, in milliseconds. The two take turns, so that a busy moment falls on both.
func (r race) run(rounds int) (ours, theirs float64, err error) {
	var samples [2][]time.Duration
	err = r.prepare()
	for round := 0; round < max(rounds, 1) && err == nil; round++ {
		err = r.reset()
		for i, task := range []func() error{r.acq, r.peer} {
			start := time.Now()
			err = errors.Join(err, task())
			samples[i] = append(samples[i], time.Since(start))
		}
	}
	if err != nil {
		return 0, 0, err
	}
	median := func(all []time.Duration) float64 {
		return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() * 1000
	}
	return median(samples[0]), median(samples[1]), nil
}

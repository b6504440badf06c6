//go:build linux

// Check times a built acq's check beside OpenTofu's validate, and its lock against a slow git server.
// It exits with 1 if a target is missed. It needs git and tofu.
//
//	go run ./testdata/bench/check -acq bin/acq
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
	rounds := flag.Int("rounds", 21, "how many rounds each median of check is taken from")
	flag.Parse()
	if err := measure(*acq, max(*rounds, 1)); err != nil {
		fmt.Fprintln(os.Stderr, "check:", err)
		os.Exit(1)
	}
}

func measure(acq string, rounds int) error {
	b, err := setUp(acq)
	defer b.tearDown()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	var missed error
	row := func(task string, ours, theirs float64, peer string, most float64) {
		fmt.Fprintf(table, "%s\t%.1f ms\t%.1f ms\t%s\t%.2f\t%.2f\n", task, ours, theirs, peer, ours/theirs, most)
		if ours/theirs > most {
			missed = errors.Join(missed, errors.New("missed: "+task))
		}
	}
	fmt.Fprintln(table, "TASK\tACQ\tPEER\t\tRATIO\tAT MOST")

	times, err := b.medians(rounds, []string{"usual", b.acq, "check"}, []string{"usual", b.acq, "check", "--base", "HEAD"}, []string{"tofu", "tofu", "validate"})
	if err != nil {
		return err
	}
	row("check", times[0], times[2], "tofu validate", 0.25)
	fmt.Fprintf(table, "check --base\t%.1f ms\t%.1f ms\ttofu validate\t%.2f\t\n", times[1], times[2], times[1]/times[2])

	const lockRounds = 3
	b.slow.Store(true)
	b.fetches.Store(0)
	if times, err = b.medians(lockRounds, []string{"many", b.acq, "lock", "--upgrade"}, []string{"one", b.acq, "lock", "--upgrade"}); err != nil {
		return err
	}
	row(fmt.Sprintf("lock, %d repositories of %d kits", repositories, kitsEach), times[0], times[1], "lock, 1 repository", 1.5)
	each := float64(b.fetches.Load()) / (lockRounds * (repositories + 1))
	fmt.Fprintf(table, "fetches of a repository\t%.1f\t\t\t\t1\n", each)
	if each != 1 {
		missed = errors.Join(missed, errors.New("missed: one fetch of a repository"))
	}
	return missed
}

// medians times commands, each a folder and then its words, in milliseconds. They take turns, so that a busy moment falls on all.
func (b *bench) medians(rounds int, commands ...[]string) ([]float64, error) {
	samples := make([][]float64, len(commands))
	for range rounds {
		for i, command := range commands {
			start := time.Now()
			if err := b.run(command[0], command[1:]...); err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], time.Since(start).Seconds()*1000)
		}
	}
	var medians []float64
	for _, all := range samples {
		medians = append(medians, slices.Sorted(slices.Values(all))[rounds/2])
	}
	return medians, nil
}

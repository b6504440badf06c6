//go:build linux

// Limits measures how quickly a built acq refuses input that is past a limit, and how its cost grows below the limits.
// It exits with 1 if a target is missed. It needs git and docker-registry.
//
//	go run ./testdata/bench/limits -acq bin/acq
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"
)

const (
	mostTime      = 2 * time.Second
	mostMegabytes = 500
	// mostGrowth, for ten times the input, leaves room for noise, and for fresh memory being slower than reused. Quadratic work gives 100.
	mostGrowth = 30
)

func main() {
	acq := flag.String("acq", "bin/acq", "the binary to measure")
	only := flag.String("only", "", "measure only the inputs whose name holds this")
	flag.Parse()
	if err := measure(*acq, *only); err != nil {
		fmt.Fprintln(os.Stderr, "limits:", err)
		os.Exit(1)
	}
}

func measure(acq, only string) (missed error) {
	b, err := setUp(acq)
	defer b.tearDown()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()

	fmt.Fprintf(table, "REFUSED\tCPU\tELAPSED\tPEAK\tAT MOST %v OF CPU AND %d MB\n", mostTime, mostMegabytes)
	for _, r := range refusals() {
		if !strings.Contains(r.name, only) {
			continue
		}
		got, err := b.try(r.input)
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		fmt.Fprintf(table, "%s\t%.2f s\t%.2f s\t%.0f MB\n", r.name, got.cpu.Seconds(), got.elapsed.Seconds(), got.megabytes)
		if got.status != 1 || !strings.Contains(strings.Join(strings.Fields(got.output), " "), r.says) {
			missed = errors.Join(missed, fmt.Errorf("%s was not refused with %q: %s", r.name, r.says, got.output))
		} else if got.cpu > mostTime || got.megabytes > mostMegabytes {
			missed = errors.Join(missed, errors.New("missed: "+r.name))
		}
	}

	fmt.Fprintf(table, "\nACCEPTED\tSIZE\tCPU\tPEAK\tTEN TIMES: CPU\tPEAK\tGROWTH, AT MOST %d\n", mostGrowth)
	for _, g := range growths() {
		if !strings.Contains(g.name, only) {
			continue
		}
		for _, size := range g.sizes {
			usual, usualErr := b.accept(g.input(size))
			large, largeErr := b.accept(g.input(10 * size))
			if err := errors.Join(usualErr, largeErr); err != nil {
				return fmt.Errorf("%s: %w", g.name, err)
			}
			growth := max(float64(large.cpu)/float64(usual.cpu), large.megabytes/usual.megabytes)
			fmt.Fprintf(table, "%s\t%d\t%d ms\t%.0f MB\t%d ms\t%.0f MB\t%.1f\n",
				g.name, size, usual.cpu.Milliseconds(), usual.megabytes, large.cpu.Milliseconds(), large.megabytes, growth)
			if growth > mostGrowth {
				missed = errors.Join(missed, fmt.Errorf("missed: %s from %d", g.name, size))
			}
		}
	}
	return missed
}

// Network measures the gateway through a built acq, beside a direct connection and mitmproxy.
// The same client and servers are used for all three, on loopback. It exits with 1 if a target is missed.
//
//	go run ./testdata/bench/network -acq bin/acq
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
	rounds := flag.Int("rounds", 5, "how many rounds each median is taken from")
	flag.Parse()
	var err error
	if flag.Arg(0) == "client" {
		err = runClient(flag.Arg(1), flag.Arg(2))
	} else {
		err = measure(*acq, *rounds)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "network:", err)
		os.Exit(1)
	}
}

func measure(acq string, rounds int) (err error) {
	b, err := setUp(acq)
	defer func() { err = errors.Join(err, b.tearDown()) }()
	if err != nil {
		return err
	}
	r := report{Writer: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	defer r.Flush()
	fmt.Fprintln(r, "MEASURE\tDIRECT\tACQ\tMITMPROXY\tRESULT\tTARGET")

	for _, bulk := range []struct{ name, job, port string }{
		{"TLS download", "download-tls", b.ports.https}, {"TLS upload", "upload-tls", b.ports.https}, {"TCP download", "download", b.ports.source},
	} {
		m, err := medians(rounds, bulk.job, bulk.port, b.direct, b.sandboxed)
		if err != nil {
			return err
		}
		r.row(m[1] >= 0.7*m[0], "%s, MB/s\t%.0f\t%.0f\t\t%.0f%% of direct\tat least 70%%", bulk.name, m[0], m[1], 100*m[1]/m[0])
	}
	for _, connect := range []struct{ name, job string }{{"New connection", "connect"}, {"Lookup and new connection", "lookup"}} {
		m, err := medians(rounds, connect.job, b.ports.echo, b.direct, b.sandboxed)
		if err != nil {
			return err
		}
		r.row(m[1]-m[0] < 1, "%s, ms\t%.3f\t%.3f\t\t%.3f ms added\tunder 1 ms", connect.name, m[0], m[1], m[1]-m[0])
	}
	for _, requests := range []struct{ name, job string }{{"HTTP/1.1", "requests"}, {"HTTP/2", "requests-h2"}} {
		m, err := medians(rounds, requests.job, b.ports.api, b.direct, b.sandboxed, b.proxied)
		if err != nil {
			return err
		}
		r.row(m[1] >= 2*m[2], "With a secret, %s, requests/s\t%.0f\t%.0f\t%.0f\t%.1f times mitmproxy\tat least 2", requests.name, m[0], m[1], m[2], m[1]/m[2])
	}
	for _, open := range []struct{ name, job, port string }{{"passed through", "hold", b.ports.echo}, {"with a secret", "hold-api", b.ports.api}} {
		megabytes, busy, err := b.whileHolding(open.job, open.port)
		if err != nil {
			return err
		}
		r.row(megabytes < 100, "%d connections %s, MB\t\t%.0f\t\t%v of CPU in %v\tunder 100 MB", heldConnections, open.name, megabytes, busy.Round(time.Microsecond), idleTime)
	}
	if r.missed > 0 {
		return fmt.Errorf("%d targets were missed", r.missed)
	}
	return nil
}

type report struct {
	*tabwriter.Writer
	missed int
}

func (r *report) row(met bool, format string, values ...any) {
	if !met {
		r.missed++
		format += ": MISSED"
	}
	fmt.Fprintf(r, format+"\n", values...)
}

// medians runs a job by each path in turn, so that a busy moment falls on all alike.
func medians(rounds int, job, port string, paths ...path) ([]float64, error) {
	samples := make([][]float64, len(paths))
	for range max(rounds, 1) {
		for i, client := range paths {
			var sample float64
			output, err := client(job, port).Output()
			if err == nil {
				_, err = fmt.Sscan(string(output), &sample)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", job, err)
			}
			samples[i] = append(samples[i], sample)
		}
	}
	var result []float64
	for _, s := range samples {
		result = append(result, median(s))
	}
	return result, nil
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

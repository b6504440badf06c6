//go:build linux

// Run times what `acq run` adds before the agent starts, on a sandbox that is running. It exits with 1 if that is over the target.
//
//	go run ./testdata/bench/run -acq bin/acq [-agent claude]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const target = 30 * time.Millisecond

// kit gives the probe a file and a service to look at.
const kit = `{schemaVersion: hybrid/v1, kind: mixin, name: probed, displayName: Probed, description: For the probe.,
  files: [{path: /home/agent/config, mode: "0644", content: settings}],
  commands: [{phase: startup, user: agent, command: [sleep, "3600"], background: true}]}
`

func main() {
	acq := flag.String("acq", "bin/acq", "the binary to measure")
	agent := flag.String("agent", "shell", "the agent; any but shell is downloaded")
	rounds := flag.Int("rounds", 51, "how many rounds each median is taken from")
	flag.Parse()
	if err := measure(*acq, *agent, max(*rounds, 1)); err != nil {
		fmt.Fprintln(os.Stderr, "run:", err)
		os.Exit(1)
	}
}

func measure(acq, agent string, rounds int) (err error) {
	dir, err := os.MkdirTemp("", "acq-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if acq, err = filepath.Abs(acq); err == nil {
		err = errors.Join(os.MkdirAll(dir+"/app/kit", 0o755), os.WriteFile(dir+"/app/kit/spec.yaml", []byte(kit), 0o644))
	}
	if err != nil {
		return err
	}
	run := func(args ...string) (cpu time.Duration, err error) {
		command := exec.Command(acq, args...)
		command.Dir, command.Stdin = dir+"/app", strings.NewReader("value")
		command.Env = append(os.Environ(), "ACQ_BACKEND=local", "ACQ_KEYRING=off",
			"ACQ_STATE_DIR="+dir+"/state", "ACQ_DATA_DIR="+dir+"/data", "ACQ_CONFIG_DIR="+dir+"/config", "ACQ_CACHE_DIR="+dir+"/cache")
		if output, err := command.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("acq %s: %w\n%s", strings.Join(args, " "), err, output)
		}
		return command.ProcessState.UserTime() + command.ProcessState.SystemTime(), nil
	}
	name := agent + "-app"
	defer func() {
		_, removal := run("rm", name)
		err = errors.Join(err, removal)
	}()
	// `exec` of the same command stands for the agent's own time, and `exec true` for what any session costs.
	args, direct := []string{"--version"}, []string{agent, "--version"}
	if agent == "shell" {
		args, direct = []string{"true"}, []string{"true"}
	}
	tasks := [][]string{append([]string{"run", agent, ".", "--"}, args...), append([]string{"exec", name, "--"}, direct...), {"exec", name, "--", "true"}}
	fmt.Printf("%-22s %8s %8s %8s\n", "SANDBOX", "ADDS", "CPU", "AT MOST")
	for _, phase := range []struct {
		title string
		setUp [][]string
	}{
		{"made from flags", [][]string{{"secret", "set", "-g", "github"}, {"create", agent, ".", "--kit", "./kit"}}},
		{"declared in a file", [][]string{{"init", "--from", name}}},
	} {
		for _, step := range phase.setUp {
			if _, err := run(step...); err != nil {
				return err
			}
		}
		var walls [3][]time.Duration
		var cpus []time.Duration
		for round := range rounds * len(tasks) {
			start := time.Now()
			cpu, err := run(tasks[round%len(tasks)]...)
			if err != nil {
				return err
			}
			if walls[round%len(tasks)] = append(walls[round%len(tasks)], time.Since(start)); round%len(tasks) == 0 {
				cpus = append(cpus, cpu)
			}
		}
		added := median(walls[0]) - median(walls[1]) + median(walls[2])
		fmt.Printf("%-22s %5.1f ms %5.1f ms %5d ms\n", phase.title, added.Seconds()*1000, median(cpus).Seconds()*1000, target.Milliseconds())
		if added > target {
			err = errors.Join(err, errors.New("missed: "+phase.title))
		}
	}
	return err
}

func median(all []time.Duration) time.Duration { return slices.Sorted(slices.Values(all))[len(all)/2] }

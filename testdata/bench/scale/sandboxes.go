//go:build linux

package main

import (
	"fmt"
	"strings"

	"acq/testdata/bench/rig"
)

// The workspace is read-only because each writable one takes an inotify instance, of which a user usually has 128.
const fleet = `kit "probed" {
  file "/home/agent/config" {
    content = "settings"
  }
}

sandbox "box" {
  for_each = toset([for i in range(%d) : tostring(i)])
  driver   = "local"
  kits     = [kit.probed]
  allow    = ["example.org"]
  port "web" {
    guest = 8080
  }
  workspace {
    path = "."
    mode = "ro"
  }
}
`

// commands run in this order, between an apply that creates all and a destroy.
var commands = []string{
	"version", "completion bash", "__complete exec box-", "fmt --check", "validate", "lock", "check", "plan --detailed-exitcode", "apply --auto-approve",
	"ls", "prune --dry-run", "exec box-0 -- true", "cp sandbox.hcl box-0:/tmp", "logs box-0", "ports box-0", "policy check box-0 example.org",
	"policy log box-0", "stop box-0", "start box-0", "restart box-0", "recreate box-0 --auto-approve", "snapshot box-0", "restore box-0 --auto-approve",
}

// sandboxes times every command in projects of three sizes.
func (b *bench) sandboxes() error {
	const linearWithSlack = 20
	var columns [][]float64
	for _, count := range []int{1, 100, 1000} {
		times, err := b.timeCommands(count)
		if err != nil {
			return err
		}
		columns = append(columns, times)
	}
	fmt.Fprintln(b.table, "COMMAND\t1 SANDBOX\t100\t1,000\tFROM 100 TO 1,000\tAT MOST")
	for i, name := range append([]string{"apply, creating all", "destroy"}, commands...) {
		growth := columns[2][i] / columns[1][i]
		fmt.Fprintf(b.table, "%s\t%.1f ms\t%.1f ms\t%.1f ms\t%.1f times\t%d\n", name, columns[0][i], columns[1][i], columns[2][i], growth, linearWithSlack)
		b.require(name, growth, linearWithSlack)
	}
	return nil
}

// timeCommands returns the times of creating, of destroying, and of each command.
func (b *bench) timeCommands(count int) ([]float64, error) {
	project := fmt.Sprint("fleet-", count)
	command := func(line string) rig.Lap { return rig.Lap{Timed: b.Acq(project, strings.Fields(line)...)} }
	var each []rig.Lap
	for _, line := range commands {
		each = append(each, command(line))
	}
	var medians []float64
	creating, destroying := command("apply --auto-approve"), command("destroy --auto-approve")
	creating.Before = rig.InTurn(b.Write(project+"/sandbox.hcl", fmt.Sprintf(fleet, count)), b.Shell(project, "acq lock; sync"))
	destroying.Before = func() (err error) {
		medians, err = rig.Race(5, each...)
		return err
	}
	once, err := rig.Race(1, creating, destroying)
	return append(once, medians...), err
}

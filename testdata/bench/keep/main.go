//go:build linux

// Keep times a built acq's recreate beside a plain copy of what it keeps. It exits with 1 if a target is missed.
//
//	go run ./testdata/bench/keep -acq bin/acq
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"
)

const file = `sandbox "box" {
  driver = "local"
  tier   = "strict"
  keep   = ["/home/agent/kept"]
  volume "/data" {}
}
`

// Each load fills the current folder.
const (
	oneFile   = "head -c 1G /dev/urandom >file"
	manyFiles = "for dir in $(seq 100); do mkdir $dir; head -c 10M /dev/urandom | split -b 50K - $dir/; done"
)

func main() {
	acq := flag.String("acq", "bin/acq", "the binary to measure")
	flag.Parse()
	b := &bench{}
	b.acq, b.err = filepath.Abs(*acq)
	if err := errors.Join(b.measure(), b.err); err != nil {
		fmt.Fprintln(os.Stderr, "keep:", err)
		os.Exit(1)
	}
}

// A bench does nothing more after its first error.
type bench struct {
	acq, dir string
	err      error
	// megabytes is the most memory that a command has taken.
	megabytes int64
}

// shell runs a script in the project, where $0 is acq, and returns how many milliseconds that took.
func (b *bench) shell(script string) float64 {
	if b.err != nil {
		return 0
	}
	command := exec.Command("sh", "-ec", script, b.acq)
	command.Dir, command.Env = b.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir}
	start := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		b.err = fmt.Errorf("%s: %w\n%s", script, err, output)
		return 0
	}
	b.megabytes = max(b.megabytes, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10)
	return time.Since(start).Seconds() * 1000
}

// race fills a guest's folder, and returns the median times of a recreate and of copying that folder.
func (b *bench) race(folder, load string) (recreate, copying float64) {
	const rounds = 7
	b.shell(`"$0" destroy --auto-approve; "$0" apply --auto-approve; "$0" exec box -- sh -ec 'mkdir -p ` + folder + `; cd ` + folder + `; ` + load + `'`)
	var ours, theirs []float64
	for range rounds {
		b.shell("sync")
		ours = append(ours, b.shell(`"$0" recreate box --auto-approve`))
		// Both find the data in the page cache, and the disk at rest.
		b.shell(`cp -a .local/share/acq/local/instances/*/disk/root/home/agent copy; rm -r copy; sync`)
		theirs = append(theirs, b.shell(`cp -a .local/share/acq/local/instances/*/disk/root/home/agent copy`))
		b.shell("rm -r copy")
	}
	return slices.Sorted(slices.Values(ours))[rounds/2], slices.Sorted(slices.Values(theirs))[rounds/2]
}

func (b *bench) measure() (missed error) {
	var err error
	if b.dir, err = os.MkdirTemp("", "acq-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	defer (&bench{acq: b.acq, dir: b.dir}).shell(`"$0" destroy --auto-approve`)
	b.err = cmp.Or(b.err, os.WriteFile(b.dir+"/sandbox.hcl", []byte(file), 0o644))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "A RECREATE WITH\tACQ\tPEER\t\tRATIO\tAT MOST\tMEMORY")
	bare, _ := b.race("/data", "true")
	for _, task := range []struct{ name, folder, load string }{
		{"1 GB in a volume", "/data", oneFile}, {"1 GB kept, in one file", "~/kept", oneFile}, {"1 GB kept, in 20,000 files", "~/kept", manyFiles},
	} {
		b.megabytes = 0
		ours, theirs := b.race(task.folder, task.load)
		peer := "cp -a"
		if task.folder == "/data" {
			theirs, peer = bare, "a recreate with nothing"
		}
		fmt.Fprintf(table, "%s\t%.0f ms\t%.0f ms\t%s\t%.2f\t1.5\t%d MB\n", task.name, ours, theirs, peer, ours/theirs, b.megabytes)
		if ours/theirs > 1.5 || b.megabytes > 100 {
			missed = errors.Join(missed, errors.New("missed: "+task.name))
		}
	}
	return missed
}

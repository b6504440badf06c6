//go:build linux

// Images times a built acq beside Podman on an image from a registry on loopback. It exits with 1 if a target is missed.
// It needs podman, runc, docker-registry, and Debian's packages on this machine.
//
//	go run ./testdata/bench/images -acq bin/acq
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"acq/drivers/images/imagetest"
)

const project = `sandbox "box" {
  driver = "local"
  image  = %q
  workspace {
    path = "."
  }
}
`

func main() {
	acq := flag.String("acq", "bin/acq", "the binary to measure")
	rounds := flag.Int("rounds", 5, "how many pulls each median is taken from; there are three starts for each")
	archive := flag.String("tar", "", "the image's files, in place of a Debian system made from this machine's")
	flag.Parse()
	if err := measure(*acq, *archive, max(*rounds, 1)); err != nil {
		fmt.Fprintln(os.Stderr, "images:", err)
		os.Exit(1)
	}
}

// A bench keeps all that acq and Podman write in one folder. After a failure it runs nothing.
type bench struct {
	dir, program, image string
	// home is new for each pull: ext4 can be slow to make files where many were just deleted.
	home string
	err  error
}

func (b *bench) run(dir string, argv ...string) {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env = filepath.Join(b.dir, dir), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.home}
	if b.err == nil {
		if output, err := command.CombinedOutput(); err != nil {
			b.err = fmt.Errorf("%q: %w\n%s", argv, err, output)
		}
	}
}

func (b *bench) acq(dir string, args ...string) { b.run(dir, append([]string{b.program}, args...)...) }

func (b *bench) podman(args ...string) {
	b.run(".", slices.Concat([]string{"podman", "--runtime", "runc", "--root", b.home + "/podman", "--runroot", b.home + "/run"}, args)...)
}

// always runs a step that tidies up, even after a failure.
func (b *bench) always(step func()) {
	failure := b.err
	b.err = nil
	step()
	b.err = errors.Join(failure, b.err)
}

func (b *bench) destroy(dir string) { b.always(func() { b.acq(dir, "destroy", "--auto-approve") }) }

// race starts a project's sandbox and a container, and adds their times to samples. Neither pays for the other's writes.
func (b *bench) race(dir string, samples *[2][]time.Duration) {
	for i, task := range []func(){
		func() { b.acq(dir, "apply", "--auto-approve"); b.acq(dir, "exec", "box", "--", "true") },
		func() {
			b.podman("run", "--rm", "--tls-verify=false", "--network", "none", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024", b.image, "true")
		},
	} {
		syscall.Sync()
		start := time.Now()
		task()
		samples[i] = append(samples[i], time.Since(start))
	}
}

func measure(acq, archive string, rounds int) (err error) {
	files, err := os.ReadFile(archive)
	if archive == "" {
		files, err = exec.Command("testdata/images/debian.sh", "curl", "git").Output()
	}
	b := &bench{}
	if b.program, b.err = filepath.Abs(acq); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "acq-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	b.home = b.dir + "/home"
	registry, err := imagetest.Start(b.dir+"/registry", "")
	if err != nil {
		return err
	}
	defer registry.Close()
	layer := imagetest.Gzip(files)
	fmt.Printf("The image has %d MB in %d MB of gzip.\n", len(files)/1e6, len(layer)/1e6)
	b.image, b.err = registry.Host+"/bench:1", errors.Join(b.err, registry.Push("bench:1", imagetest.Image([]string{"PATH=/usr/bin:/bin"}, layer)))
	for _, dir := range []string{"first", "second"} {
		b.err = errors.Join(b.err, os.Mkdir(filepath.Join(b.dir, dir), 0o755), os.WriteFile(filepath.Join(b.dir, dir, "sandbox.hcl"), fmt.Appendf(nil, project, b.image), 0o644))
		b.acq(dir, "lock")
	}
	var cold, warm [2][]time.Duration
	var homes []string
	for round := 0; round < rounds && b.err == nil; round++ {
		b.home = fmt.Sprintf("%s/%d", b.dir, round)
		homes = append(homes, b.home)
		b.race("first", &cold)
		for range 3 {
			b.race("second", &warm)
			b.destroy("second")
		}
		b.destroy("first")
	}
	for _, b.home = range homes {
		b.always(func() { b.podman("rmi", "--all") }) // Only Podman can remove these files when it runs without root.
	}
	if b.err != nil {
		return b.err
	}
	return errors.Join(report("a first pull and start", cold, 2), report("a second sandbox", warm, 3))
}

func report(task string, samples [2][]time.Duration, factor float64) error {
	var medians [2]float64
	for i, all := range samples {
		slices.Sort(all)
		medians[i] = all[len(all)/2].Seconds() * 1000
	}
	fmt.Printf("%-24s acq %.0f ms, podman run %.0f ms: 1/%.1f, and at most 1/%.0f\n", task, medians[0], medians[1], medians[1]/medians[0], factor)
	if medians[1]/medians[0] < factor {
		return errors.New("missed: " + task)
	}
	return nil
}

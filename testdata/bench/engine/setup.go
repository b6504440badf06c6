//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"acq/testdata/bench/usage"
)

const (
	image     = "localhost/bench"
	container = "bench"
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

// A bench keeps all that acq and its peers write in one temporary folder.
type bench struct{ dir string }

var projects = map[string]struct {
	count int
	kits  string
}{"bare": {1, ""}, "1": {1, "kit.probed"}, "100": {100, "kit.probed"}}

func setUp(acq string) (b *bench, err error) {
	b = &bench{}
	if b.dir, err = os.MkdirTemp("", "acq-bench"); err != nil {
		return b, err
	}
	for name, project := range projects {
		err = errors.Join(err,
			b.write(name+"/sandbox.hcl", fmt.Sprintf(sandboxes, project.count, project.kits)),
			b.write("tofu-"+name+"/main.tf", fmt.Sprintf(resources, project.count)))
	}
	acq, absErr := filepath.Abs(acq)
	// A copy of its own tells its processes from those of any other acq.
	return b, errors.Join(err, absErr, inTurn(
		b.command(".", "cp", acq, "acq"),
		b.command(".", "sh", "-ec", `mkdir -p root/bin; cd root/bin; cp "$(command -v busybox)" true; cp true sleep; tar -cf ../../root.tar -C .. .`),
		b.podman("import", "root.tar", image),
		b.acq("bare", "lock"),
	)())
}

func (b *bench) write(name, text string) error {
	path := filepath.Join(b.dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

func (b *bench) tearDown() error {
	err := b.podman("rm", "--force", "--time", "0", "--all")()
	_ = b.podman("rmi", "--all")() // Only Podman can remove these files when it runs without root.
	for name := range projects {
		err = errors.Join(err, b.acq(name, "destroy", "--auto-approve")())
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}

func (b *bench) command(dir string, argv ...string) func() error {
	return func() error {
		command := exec.Command(argv[0], argv[1:]...)
		command.Dir, command.Env = filepath.Join(b.dir, dir), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(b.dir, "home")}
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, output)
		}
		return nil
	}
}

func (b *bench) acq(project string, args ...string) func() error {
	return b.command(project, append([]string{filepath.Join(b.dir, "acq")}, args...)...)
}

func (b *bench) podman(args ...string) func() error {
	return b.command(".", slices.Concat([]string{"podman", "--runtime", "runc", "--root", b.dir + "/podman", "--runroot", b.dir + "/run"}, args)...)
}

func (b *bench) podmanRun(args ...string) func() error {
	return b.podman(append([]string{"run", "--network", "none", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"}, args...)...)
}

func (b *bench) tofu(project string, args ...string) func() error {
	return b.command("tofu-"+project, append([]string{"tofu"}, args...)...)
}

func (b *bench) tofuApply(project string) func() error {
	return inTurn(b.tofu(project, "init"), b.tofu(project, "apply", "-auto-approve"))
}

// idle returns the memory of acq's processes, and the CPU that they use over a period, once they have settled.
func (b *bench) idle(period time.Duration) (megabytes float64, cpu time.Duration) {
	time.Sleep(period)
	_, before := usage.Of(filepath.Join(b.dir, "acq"))
	time.Sleep(period)
	megabytes, after := usage.Of(filepath.Join(b.dir, "acq"))
	return megabytes, after - before
}

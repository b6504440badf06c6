//go:build linux

// Package rig runs a built acq and its peers in a temporary folder, and times them in turns.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"acq/kits/tree"
)

// The names that Podman knows.
const (
	Image     = "localhost/bench"
	Container = "bench"
)

// A Task is something to do, and perhaps to time.
type Task func() error

// InTurn joins tasks into one, which ends at the first failure. It passes over nil.
func InTurn(tasks ...Task) Task {
	return func() error {
		for _, task := range tasks {
			if task == nil {
				continue
			}
			if err := task(); err != nil {
				return err
			}
		}
		return nil
	}
}

// A Rig keeps all that acq and its peers write in Dir. Its tasks fail once the user has interrupted it.
type Rig struct {
	Dir string
	ctx context.Context //nolint:containedctx // It spans the rig's life.
}

// With calls use with a new rig, and then ends and removes all that was started in it. It needs podman, runc and a static busybox.
func With(acq string, use func(*Rig) error) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r := &Rig{ctx: ctx}
	if acq, err = filepath.Abs(acq); err != nil {
		return err
	}
	if r.Dir, err = os.MkdirTemp("", "acq-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.tearDown()) }()
	// A copy of its own tells its processes from those of any other acq.
	return InTurn(
		r.Command(".", "cp", acq, r.Program()),
		r.Shell(".", `mkdir -p root/bin root/tmp; cp "$(command -v busybox)" root/bin/busybox
			for name in true sleep cat rm; do ln root/bin/busybox root/bin/$name; done; tar -cf root.tar -C root .`),
		r.Podman("import", "root.tar", Image),
		func() error { return use(r) },
	)()
}

func (r *Rig) tearDown() error {
	r.ctx = context.Background()
	err := r.Podman("rm", "--force", "--time", "0", "--all")()
	_ = r.Podman("rmi", "--all")() // Only Podman can remove these files when it runs without root.
	projects, _ := filepath.Glob(filepath.Join(r.Dir, "*", "sandbox.hcl"))
	for _, file := range projects {
		err = errors.Join(err, r.Acq(filepath.Base(filepath.Dir(file)), "destroy", "--auto-approve", "--force")())
	}
	return errors.Join(err, tree.Remove(r.Dir))
}

// Program is the path of the rig's acq.
func (r *Rig) Program() string { return filepath.Join(r.Dir, "acq") }

// Write makes a file.
func (r *Rig) Write(name, text string) Task {
	path := filepath.Join(r.Dir, name)
	return func() error {
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
}

// Command runs a program in one of the rig's folders, with an empty home.
func (r *Rig) Command(dir string, argv ...string) Task {
	return func() error {
		// A command is not killed, since that would leave its children behind.
		if err := context.Cause(r.ctx); err != nil {
			return err
		}
		command := exec.Command(argv[0], argv[1:]...)
		command.Dir, command.Env = filepath.Join(r.Dir, dir), []string{"PATH=" + r.Dir + ":" + os.Getenv("PATH"), "HOME=" + filepath.Join(r.Dir, "home")}
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%.300s: %w\n%s", strings.Join(argv, " "), err, output[max(len(output)-2000, 0):])
		}
		return nil
	}
}

// Shell runs a script, in which acq is the rig's and "$@" is its Podman.
func (r *Rig) Shell(dir, script string) Task {
	return r.Command(dir, slices.Concat([]string{"sh", "-ec", script, "sh"}, r.podman())...)
}

// Acq runs acq in a project, which is a folder at the rig's top.
func (r *Rig) Acq(project string, args ...string) Task {
	return r.Command(project, append([]string{r.Program()}, args...)...)
}

func (r *Rig) podman() []string {
	return []string{"podman", "--runtime", "runc", "--root", r.Dir + "/podman", "--runroot", r.Dir + "/run"}
}

// Podman runs Podman, with the rig's own storage.
func (r *Rig) Podman(args ...string) Task { return r.Command(".", append(r.podman(), args...)...) }

// PodmanRun runs a container with no network.
func (r *Rig) PodmanRun(args ...string) Task {
	return r.Podman(append([]string{"run", "--network", "none", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"}, args...)...)
}

// StartContainer leaves [Container] running.
func (r *Rig) StartContainer() Task {
	return r.PodmanRun("--detach", "--name", Container, Image, "sleep", "3600")
}

// A Lap is a task to time, and one that sets the scene for it each time.
type Lap struct{ Before, Timed Task }

// Race returns each lap's median time, in milliseconds. They take turns, so that a busy moment falls on all.
func Race(rounds int, laps ...Lap) ([]float64, error) {
	samples := make([][]float64, len(laps))
	for range max(rounds, 1) {
		for i, lap := range laps {
			if err := InTurn(lap.Before)(); err != nil {
				return nil, err
			}
			start := time.Now()
			if err := lap.Timed(); err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], time.Since(start).Seconds()*1000)
		}
	}
	medians := make([]float64, len(laps))
	for i, all := range samples {
		medians[i] = slices.Sorted(slices.Values(all))[len(all)/2]
	}
	return medians, nil
}

//go:build linux

package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"acq/drivers/local"
)

func shortHome(t *testing.T) string {
	home, err := os.MkdirTemp("", "acq-home-") //nolint:usetesting // Sockets need a short path.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(home) })
	return home
}

// soak strikes operations at random moments, $SOAK_KILLS times or else a few. With $SOAK_KILLS, the seed is $SOAK_SEED or a new one.
func soak(t *testing.T, backend string, strike func(*world, *os.Process)) {
	kills, seed := len(operations()), uint64(1)
	if wanted, err := strconv.Atoi(os.Getenv("SOAK_KILLS")); err == nil {
		seed, _ = strconv.ParseUint(os.Getenv("SOAK_SEED"), 10, 64)
		kills, seed = wanted, cmp.Or(seed, rand.Uint64N(1e9))
	}
	fmt.Printf("%s: %d kills, SOAK_SEED=%d\n", t.Name(), kills, seed)
	w := newWorld(t, backend, shortHome(t), seed)
	// How long each operation takes is learned from the runs that end before their moment.
	took, all := map[string]time.Duration{}, operations()
	for struck := 0; struck < kills; w.converge() {
		op := all[struck%len(all)]
		command := w.command(op.ready(w)...)
		moment := time.Duration(w.random.Float64() * float64(cmp.Or(took[op.name], time.Hour)))
		var output bytes.Buffer
		command.Stdout, command.Stderr = &output, &output
		w.must(command.Start())
		start, done := time.Now(), make(chan struct{})
		timer := time.AfterFunc(moment, func() {
			strike(w, command.Process)
			close(done)
		})
		if err := command.Wait(); timer.Stop() {
			if took[op.name] = time.Since(start); err != nil {
				t.Fatalf("%s, with no fault: %v\n%s", op.name, err, &output)
			}
			continue
		}
		<-done
		struck++
		took[op.name] += took[op.name] / 10
		t.Logf("%d: %s, after %v: %s", struck, op.name, moment, lastLine(output.String()))
	}
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

func killACQ(_ *world, acq *os.Process) { _ = acq.Kill() }

func killSupervisors(w *world, _ *os.Process) {
	for _, pid := range w.supervisors() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It may just have ended.
	}
}

func TestSoak(t *testing.T) {
	t.Parallel()
	soak(t, local.Name, killACQ)
}

func TestAKilledSupervisor(t *testing.T) {
	t.Parallel()
	soak(t, local.Name, killSupervisors)
}

func TestAHostReboot(t *testing.T) {
	t.Parallel()
	soak(t, local.Name, func(w *world, acq *os.Process) {
		killACQ(w, acq)
		for len(w.supervisors()) > 0 {
			killSupervisors(w, nil)
		}
		// acq has no runtime folder: these are all that a running sandbox has.
		sockets, _ := filepath.Glob(w.data + "/local/instances/*/*.sock")
		for _, socket := range sockets {
			os.Remove(socket)
		}
	})
}

func race(t *testing.T, backend string) {
	w := newWorld(t, backend, shortHome(t), 1)
	w.text++
	var racers sync.WaitGroup
	for _, line := range []string{
		"apply --auto-approve", "recreate box --auto-approve", "restore box saved --auto-approve", "snapshot box", "stop box", "restart box", "start box", "exec box -- true",
	} {
		racers.Go(func() {
			// A command in the sandbox may be ended by any of the others.
			if output, err := w.command(strings.Fields("acq " + line)...).CombinedOutput(); err != nil && !strings.HasPrefix(line, "exec") {
				t.Errorf("%s: %v\n%s", line, err, output)
			}
		})
	}
	racers.Wait()
	w.run("acq", "start", "box")
	w.converge()
}

func TestEightCommandsRace(t *testing.T) {
	t.Parallel()
	race(t, local.Name)
}

// inOwnMounts reports whether the test may mount. If not, it has run the test again where it may.
func inOwnMounts(t *testing.T) bool {
	if os.Getenv("ACQ_TEST_OWN_MOUNTS") != "" {
		return true
	}
	again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run", "^"+t.Name()+"$")
	again.Env, again.SysProcAttr = append(os.Environ(), "ACQ_TEST_OWN_MOUNTS=1"), &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		again.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		}
	}
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

// withRoom runs a command with only that much room left in the home, and reports whether it succeeded.
func (w *world) withRoom(room int64, input string, argv ...string) bool {
	filler, err := os.Create(w.home + "/filler")
	w.must(err)
	defer func() { w.must(errors.Join(filler.Close(), os.Remove(filler.Name()))) }()
	var system unix.Statfs_t
	w.must(unix.Statfs(w.home, &system))
	w.must(unix.Fallocate(int(filler.Fd()), 0, 0, int64(system.Bavail)*system.Bsize-room))
	command := w.command(argv...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	w.Logf("with %d bytes, %q: %v\n%s", room, argv, err, output)
	if err != nil && command.ProcessState.ExitCode() != 1 {
		w.Fatal("it should fail with a message")
	}
	return err == nil
}

// Each kind of write meets a full disk, at points from its first byte to its last.
func TestAFullDisk(t *testing.T) {
	t.Parallel()
	if !inOwnMounts(t) {
		return
	}
	home := shortHome(t)
	if err := unix.Mount("tmpfs", home, "tmpfs", 0, "size=24M,mode=700"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(home, unix.MNT_DETACH) })
	w := newWorld(t, local.Name, home, 1)
	growth := map[bool]int64{true: 2, false: 12}[os.Getenv("SOAK_KILLS") != ""]
	for _, op := range operations() {
		for room, done := int64(0), false; !done; room = max(room*growth, 8<<10) {
			done = w.withRoom(min(room, 8<<20), "", op.ready(w)...)
			if w.converge(); !done && room > 8<<20 {
				t.Fatalf("%s fails with room to spare", op.name)
			}
		}
	}
	// What a small write was to replace is still whole.
	w.must(os.WriteFile(home+"/project/sandbox.hcl", []byte("secret \"github\" {}\nsandbox \"other\" {\nsecrets = [secret.github]\n}\n"), 0o644))
	w.withRoom(1<<20, "first", "acq", "secret", "set", "-g", "github")
	const list = "cat sandbox*.hcl; acq secret has -g github && acq secret ls && acq trust --list; ls"
	before := w.run("sh", "-c", list)
	for _, line := range []string{"secret set -g github --host other.example.org", "lock", "fmt", "trust", "plan --out saved"} {
		if w.withRoom(0, "second", strings.Fields("acq "+line)...) || w.run("sh", "-c", list) != before {
			t.Errorf("%s succeeded, or changed\n%s\nto\n%s", line, before, w.run("sh", "-c", list))
		}
	}
}

//go:build msb

package msb

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"acq/drivers"
	"acq/drivers/clitool"
	"acq/drivers/conformance"
	"acq/kits"
	"acq/spec"
)

// These tests need the host of testdata/msb/host.sh.

func TestMain(m *testing.M) {
	Main()
	if text := os.Getenv(callVariable); text != "" {
		var c call
		err := json.Unmarshal([]byte(text), &c)
		if err == nil {
			_, err = c.make(context.Background())
		}
		fmt.Println("it ended with", err)
		return
	}
	os.Exit(m.Run())
}

// openDriver keeps all in home, where the wrapper around msb also looks for faults.
func openDriver(home string) *driver {
	opened, _ := New(Options{Dir: home, CacheDir: home, Environ: append(os.Environ(), "HOME="+home)})
	return opened.(*driver)
}

func shortDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "msb") //nolint:usetesting // Sockets need a short path.
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	home := shortDir(t)
	conformance.Run(t, func(*testing.T) drivers.Driver { return openDriver(home) })
}

const callVariable = "ACQ_TEST_CALL"

// A call takes a snapshot if Take is set, and otherwise creates.
type call struct {
	Home, Name string
	Config     drivers.Config
	Take       drivers.Snapshot
}

func (c call) make(ctx context.Context) (drivers.Ref, error) {
	if c.Take.ID != "" {
		return drivers.Ref{}, openDriver(c.Home).Snapshot(ctx, drivers.Ref{Name: c.Name}, c.Take)
	}
	return openDriver(c.Home).Create(ctx, c.Name, c.Config)
}

func newCall(home string, from drivers.Snapshot) call {
	name := "acq-test-" + strings.ToLower(rand.Text()[:8])
	return call{Home: home, Name: name, Config: drivers.Config{
		Owner: drivers.Owner{Project: home, Sandbox: "test", Storage: name}, Snapshot: from,
		Machine: spec.Machine{
			Image: "localhost/plain:1", Memory: 256 << 20, Network: spec.Network{Tier: spec.Strict}, Volumes: []kits.Volume{{Path: "/data", Size: 256 << 20}},
		},
	}}
}

func (c call) remove(t *testing.T) {
	d := openDriver(c.Home)
	must(t, cmp.Or(d.Remove(t.Context(), drivers.Ref{Name: c.Name}), d.RemoveStorage(t.Context(), c.Name)))
}

// boot checks what the disk and the volume hold, adds to both, and stops the instance.
func (c call) boot(t *testing.T, want string) {
	t.Helper()
	ref, err := c.make(t.Context())
	must(t, err)
	const script = `touch /mark /data/mark; cat /mark /data/mark; printf r >>/mark; printf v >>/data/mark`
	var output strings.Builder
	d := openDriver(c.Home)
	_, err = d.Exec(t.Context(), ref, drivers.Command{Argv: []string{"sh", "-c", script}, User: kits.Root, Stdout: &output})
	must(t, cmp.Or(err, d.Stop(t.Context(), ref)))
	if output.String() != want {
		t.Fatalf("the guest has %q, want %q", &output, want)
	}
}

// killAt makes the call in a process that is killed as it starts an msb command. That command goes on a moment later.
func (c call) killAt(t *testing.T, command string) {
	t.Helper()
	fault := filepath.Join(c.Home, "msb.fault")
	must(t, os.WriteFile(fault, fmt.Appendf(nil, `case $* in %q*) rm "$HOME/msb.fault"; kill -KILL "$(cat "$HOME/pid")"; sleep 2 ;; esac`, command), 0o600))
	text, err := json.Marshal(c)
	must(t, err)
	child := exec.CommandContext(t.Context(), "sh", "-c", `echo $$ >"$1/pid" && exec "$0"`, os.Args[0], c.Home)
	child.Env = append(os.Environ(), callVariable+"="+string(text))
	if output, _ := child.CombinedOutput(); child.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("it was not killed at %q: %s", command, output)
	}
}

func TestSnapshotsSurviveKills(t *testing.T) {
	home, ctx := shortDir(t), context.Background()
	d := openDriver(home)
	held := func() string {
		listed, err := d.msb.Ask(ctx, "snapshot", "ls")
		must(t, err)
		var names []string
		for _, pattern := range []string{d.msb.sandboxDir("*"), d.msb.volumeDir("acq-*"), home + "/instances/*", home + "/storage/*", home + "/snapshots/*"} {
			found, _ := filepath.Glob(pattern)
			names = append(names, found...)
		}
		return fmt.Sprint(string(listed), names)
	}
	must(t, d.ready())
	before := held()
	first, second := drivers.Snapshot{ID: "first"}, drivers.Snapshot{ID: "second"}
	source := newCall(home, drivers.Snapshot{})
	source.boot(t, "")
	take := call{Home: home, Name: source.Name, Take: second}
	take.killAt(t, "snapshot create")
	unfinished := newCall(home, second)
	if _, err := unfinished.make(ctx); !clitool.Says(err, "never finished") {
		t.Errorf("restoring half a snapshot: %v", err)
	}
	unfinished.remove(t)
	must(t, d.RemoveSnapshot(ctx, second.ID))
	take.Take = first
	take.killAt(t, "snapshot rm")
	_, err := take.make(ctx)
	must(t, err)

	for _, holdings := range []drivers.Holdings{{Instance: source.Name}, {Storage: source.Name}, {Snapshot: first.ID}} {
		if size := d.Size(ctx, holdings); size < 512<<10 || size > 128<<20 {
			t.Errorf("%+v takes %d bytes", holdings, size)
		}
	}
	if info, err := os.Stat(d.store.SnapshotDir(first.ID)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the snapshot is not private: %v, %v", info, err)
	}
	if logs, _ := exec.CommandContext(ctx, "find", d.store.SnapshotDir(first.ID), "-name", "*.log").CombinedOutput(); len(logs) > 0 {
		t.Errorf("the snapshot holds %s", logs)
	}
	rebuilt := newCall(home, drivers.Snapshot{})
	rebuilt.Config.From = drivers.Ref{Name: source.Name}
	rebuilt.killAt(t, "snapshot create")
	rebuilt.remove(t)
	source.remove(t)

	abandoned := newCall(home, first)
	abandoned.killAt(t, "volume create")
	abandoned.remove(t)
	restored := newCall(home, first)
	restored.killAt(t, "volume create")
	restored.killAt(t, "create")
	restored.boot(t, "rv")
	// A repeated create writes over nothing, and needs the snapshot no more.
	must(t, d.RemoveSnapshot(ctx, first.ID))
	restored.boot(t, "rrvv")

	// What was restored can be taken again, with a volume that it has but does not mount, and be rebuilt.
	rebuilt = newCall(home, drivers.Snapshot{})
	rebuilt.Config.From, rebuilt.Config.Owner, rebuilt.Config.Machine.Volumes = drivers.Ref{Name: restored.Name}, restored.Config.Owner, nil
	ref, err := rebuilt.make(ctx)
	must(t, cmp.Or(err, d.Remove(ctx, drivers.Ref{Name: restored.Name})))
	if err := d.Snapshot(ctx, ref, second); !clitool.Says(err, "is running") {
		t.Errorf("a snapshot of a running instance: %v", err)
	}
	must(t, cmp.Or(d.Stop(ctx, ref), d.Snapshot(ctx, ref, second), d.Remove(ctx, ref), d.RemoveStorage(ctx, restored.Name)))
	last := newCall(home, second)
	last.boot(t, "rrrvvv")
	last.remove(t)
	must(t, d.RemoveSnapshot(ctx, second.ID))
	if after := held(); after != before {
		t.Errorf("left behind: %s\nbefore: %s", after, before)
	}
}

// A snapshot is taken with the host's other msb, as before an upgrade or after a downgrade.
func TestASnapshotOpensWithAnotherMSBAndOnlyOnItsImage(t *testing.T) {
	home, own, snapshot := shortDir(t), os.Getenv("MSB_HOME"), drivers.Snapshot{ID: "old"}
	homes, _ := filepath.Glob("/msb/*/home")
	t.Setenv("MSB_HOME", slices.DeleteFunc(homes, func(home string) bool { return home == own })[0])
	source := newCall(home, drivers.Snapshot{})
	source.boot(t, "")
	must(t, openDriver(home).Snapshot(t.Context(), drivers.Ref{Name: source.Name}, snapshot))
	source.remove(t)

	t.Setenv("MSB_HOME", own)
	restored := newCall(home, snapshot)
	restored.boot(t, "rv")
	restored.remove(t)

	// The name now stands for another image, and the snapshot's own is asked for by a digest that no registry has.
	restored.Config.Machine.Image = "localhost/full:1"
	if _, err := restored.make(t.Context()); !clitool.Says(err, "`msb create` failed") {
		t.Errorf("it was restored on another image: %v", err)
	}
	restored.remove(t)
	if d := openDriver(home); !d.HasImage(t.Context(), "localhost/plain:1") || d.HasImage(t.Context(), "localhost/plain:2") {
		t.Error("HasImage is wrong")
	}
}

//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"acq/drivers/msb"
)

// A world is one user's machine with the project of testdata/soak, and what its sandbox should hold.
type world struct {
	*testing.T
	random              *rand.Rand
	backend, home, data string
	file                []byte
	text                int
	cover               bool
	// written is what was last put in every place that is kept, and saved what the snapshot "saved" has there.
	written, saved string
	// allowed lists what those places may hold after the present operation.
	allowed []string
}

func newWorld(t *testing.T, backend, home string, seed uint64) *world {
	w := &world{T: t, backend: backend, home: home, data: home + "/.local/share/acq", random: rand.New(rand.NewPCG(seed, 0))}
	t.Cleanup(func() { w.must(errors.Join(removeSandboxes(backend, home), os.RemoveAll(home+"/.local"))) })
	var err error
	w.file, err = os.ReadFile(repository + "/testdata/soak/sandbox.hcl")
	w.must(errors.Join(err, os.Mkdir(home+"/project", 0o755)))
	w.run("sh", "-c", "git init -q && git -c user.name=Test -c user.email=test@example.org commit -q --allow-empty -m first")
	w.allowed = []string{nothing}
	w.converge()
	w.run("acq", "snapshot", "box", "saved")
	w.saved = w.written
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) command(argv ...string) *exec.Cmd {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env = w.home+"/project", []string{
		"PATH=" + os.Getenv("PATH"), "MSB_HOME=" + os.Getenv("MSB_HOME"), "HOME=" + w.home, "ACQ_BACKEND=" + w.backend, "ACQ_KEYRING=off",
		fmt.Sprint("ACQ_VAR_text=", w.text), fmt.Sprint("ACQ_VAR_cover=", w.cover),
	}
	return command
}

func (w *world) run(argv ...string) string {
	w.Helper()
	var messages bytes.Buffer
	command := w.command(argv...)
	command.Stderr = &messages
	output, err := command.Output()
	if err != nil {
		w.Fatalf("%q: %v\n%s%s", argv, err, output, &messages)
	}
	return strings.TrimSpace(string(output))
}

// The places are the history, a kept path, a volume and the clone. Each has one word, many times over.
const (
	places  = "~/.claude/chat ~/notes/kept/file /data/file work"
	nothing = "- - - -"
)

// An operation readies the world, and returns the command that a fault is to strike.
type operation struct {
	name  string
	ready func(w *world) []string
}

func operations() []operation {
	apply := []string{"acq", "apply", "--auto-approve"}
	destroy := []string{"acq", "destroy", "--auto-approve", "--force"}
	vanish := func(w *world) []string {
		w.must(os.WriteFile(w.home+"/project/sandbox.hcl", nil, 0o644))
		return apply
	}
	return []operation{
		{"create", func(w *world) []string {
			w.run(destroy...)
			w.allowed = []string{nothing}
			return apply
		}},
		{"update", func(w *world) []string {
			w.text++
			w.cover = w.random.IntN(2) == 0
			return apply
		}},
		{"recreate", func(w *world) []string {
			w.cover = w.cover != (w.random.IntN(3) == 0)
			return []string{"acq", "recreate", "box", "--auto-approve"}
		}},
		{"restore", func(w *world) []string {
			w.allowed = append(w.allowed, w.saved)
			return []string{"acq", "restore", "box", "saved", "--auto-approve"}
		}},
		{"destroy", func(w *world) []string {
			// The instance goes before the storage.
			volume := strings.Fields(w.written)[2]
			notes := map[bool]string{true: volume, false: "-"}[w.cover]
			w.allowed = append(w.allowed, nothing, strings.Join([]string{"-", notes, volume, volume}, " "))
			return destroy
		}},
		{"snapshot", func(*world) []string { return []string{"acq", "snapshot", "box"} }},
		{"remove the block", vanish},
		{"bring the block back", func(w *world) []string {
			w.run(vanish(w)...)
			w.must(os.WriteFile(w.home+"/project/sandbox.hcl", w.file, 0o644))
			return apply
		}},
	}
}

// converge requires that one apply leaves an empty plan, all that was kept, and nothing else.
func (w *world) converge() {
	w.Helper()
	w.must(os.WriteFile(w.home+"/project/sandbox.hcl", w.file, 0o644))
	w.run("acq", "apply", "--auto-approve")
	w.run("acq", "plan", "--detailed-exitcode")
	next := fmt.Sprint("w", w.random.Uint32())
	output := w.run("acq", "exec", "box", "--", "sh", "-c", `
		for file in `+places+`; do
			if [ -e $file ]; then printf '%s ' $(uniq -c $file | sed 's/^ *20000 //'); else printf '%s ' -; fi
			mkdir -p $(dirname $file) && yes $0 | head -n 20000 >$file || exit
		done
		echo / $(cat ~/.claude/kit) $(ls /opt/installed) $(cat /proc/[0-9]*/stat | grep -c '(sleep) [RS]')`, next)
	kept, setup, _ := strings.Cut(output, " / ")
	if want := fmt.Sprint(w.text, " /opt/installed 1"); !slices.Contains(w.allowed, kept) || setup != want {
		w.Fatalf("the sandbox has %q, and should have one of %q, and %q", output, w.allowed, want)
	}
	w.run("git", "fetch", "-q", "sandbox-box")
	snapshots := strings.Split(w.run("acq", "snapshots", "box"), "\n")[1:]
	w.expectNoOrphan(len(snapshots))
	if kept == w.saved && kept != w.written && len(snapshots) < 2 {
		w.Fatal("a restore has not saved what it replaced")
	}
	for _, row := range snapshots {
		if name := strings.Fields(row)[0]; name != "saved" {
			w.run("acq", "snapshots", "box", "--delete", name)
		}
	}
	w.written = strings.TrimSpace(strings.Repeat(next+" ", len(strings.Fields(places))))
	w.allowed = []string{w.written}
}

func (w *world) expectNoOrphan(snapshots int) {
	w.Helper()
	driver := w.data + "/" + w.backend
	for pattern, want := range map[string]int{
		driver + "/instances/*": 1, driver + "/storage/*": 1, driver + "/snapshots/*": snapshots, w.data + "/remotes/*": 1,
		w.data + "/clones/*": 1 + snapshots, w.data + "/clones/*/*": 1 + snapshots, w.home + "/.local/state/acq/saved/*": 1 + snapshots,
		w.home + "/.local/state/acq/saved/*/kept.tar*": 0,
	} {
		if found, _ := filepath.Glob(pattern); len(found) != want {
			w.Fatalf("%s should be %d, and is %q", pattern, want, found)
		}
	}
	if found := w.supervisors(); len(found) != 1 {
		w.Fatalf("the supervisors are %v", found)
	}
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); bytes.Contains(mounts, []byte(w.home+"/")) {
		w.Fatalf("something is mounted in %s:\n%s", w.home, mounts)
	}
	if w.backend == msb.Name {
		w.expectNoOrphanInMSB(filepath.Base(w.run("sh", "-c", `echo "$0"/storage/*`, driver)))
	}
}

func (w *world) expectNoOrphanInMSB(storage string) {
	w.Helper()
	instances, volumes := w.run("msb", "ls", "--format", "json"), w.run("msb", "volume", "ls", "--format", "json")
	if strings.Count(instances, `"acq-box-`) != 1 || strings.Count(volumes, `"acq-`) != strings.Count(volumes, `"acq-`+storage) {
		w.Fatalf("msb has, beside the storage %s:\n%s\n%s", storage, instances, volumes)
	}
}

// supervisors lists this world's own, which name their instance's folder.
func (w *world) supervisors() (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		var pid int
		line, _ := os.ReadFile(file)
		if _, err := fmt.Sscanf(file, "/proc/%d/", &pid); err == nil && bytes.Contains(line, []byte("supervisor\x00"+w.data+"/")) {
			pids = append(pids, pid)
		}
	}
	return pids
}

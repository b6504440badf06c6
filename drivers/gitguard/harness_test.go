//go:build linux

package gitguard_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"acq/drivers/gitguard"
	"acq/drivers/gitguard/gitconfig"
	"acq/drivers/local/rootfs"
	"acq/spec"
)

const guestArgument = "serve-as-guest"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == guestArgument {
		serveAsGuest()
		return
	}
	m.Run()
}

type request struct {
	Covers []gitguard.Cover
	Script string
}

type reply struct {
	Output string
	Failed bool
}

// serveAsGuest runs in a mount namespace of its own. Covers and scripts have a pipe each, since a script waits on covers.
func serveAsGuest() {
	serve := func(in, out *os.File) {
		for decoder := json.NewDecoder(in); ; {
			var r request
			if decoder.Decode(&r) != nil {
				return
			}
			var answer reply
			for _, cover := range r.Covers {
				if err := rootfs.Cover(cover).Mount(); err != nil && !errors.Is(err, os.ErrNotExist) {
					answer = reply{err.Error(), true}
				}
			}
			if r.Script != "" {
				answer = shell(r.Script, "", nil)
			}
			_ = json.NewEncoder(out).Encode(answer)
		}
	}
	go serve(os.NewFile(3, "covers"), os.NewFile(4, "replies"))
	serve(os.Stdin, os.Stdout)
}

func shell(script, dir string, env []string) reply {
	sh := exec.Command("sh", "-ec", script)
	sh.Dir, sh.Env = dir, env
	output, err := sh.CombinedOutput()
	return reply{strings.TrimSpace(string(output)), err != nil}
}

// A world is a folder, $TOP, that holds a checkout, "ws", and a repository to clone, "lib".
type world struct {
	testing.TB
	top, ws, keep string
	guard         *gitguard.Guard
	run, cover    func(request) reply
	mounts        atomic.Int64

	mu      sync.Mutex
	reports []string
}

func newWorld(t testing.TB, setup string) *world {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &world{TB: t, top: top, ws: filepath.Join(top, "ws"), keep: filepath.Join(top, "keep")}
	if err := os.Mkdir(w.ws, 0o755); err != nil {
		t.Fatal(err)
	}
	w.host(`git config --global user.name Pat; git config --global user.email pat@example.org; git config --global init.defaultBranch main
		for name in lib ws; do
			git init -q $TOP/$name; cd $TOP/$name; mkdir src; echo one >src/file; git add .; git commit -qm first
		done
		` + setup)
	return w
}

func (w *world) env(more ...string) []string {
	return append(more, "PATH="+os.Getenv("PATH"), "TOP="+w.top, "HOME="+w.top, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file", "LC_ALL=C")
}

// start boots a guest that shares the given workspaces, or else ws.
func (w *world) start(workspaces ...spec.Workspace) *world {
	w.Helper()
	if workspaces == nil {
		workspaces = []spec.Workspace{{Path: w.ws, Mode: spec.ReadWrite}}
	}
	files, err := gitconfig.ForGuest(w.Context(), w.ws, w.env())
	w.must(err)
	w.must(os.WriteFile(filepath.Join(w.top, "guest.gitconfig"), []byte(files.Config), 0o644))
	guest := exec.Command("/proc/self/exe", guestArgument)
	guest.Dir, guest.Env = workspaces[0].Path, w.env("GIT_CONFIG_GLOBAL="+filepath.Join(w.top, "guest.gitconfig"))
	guest.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	w.Cleanup(func() { _ = guest.Wait() })
	var scripts, covers []*os.File
	w.run, scripts = w.connect()
	w.cover, covers = w.connect()
	guest.Stdin, guest.Stdout, guest.Stderr, guest.ExtraFiles = scripts[0], scripts[1], os.Stderr, covers
	if err := guest.Start(); err != nil {
		if os.Getenv("CI") == "" {
			w.Skipf("no user namespace: %v", err)
		}
		w.Fatal(err)
	}
	// The files of the set-up must be a clock tick older than the guest.
	time.Sleep(15 * time.Millisecond)
	w.guard, err = gitguard.Start(gitguard.Options{
		Workspaces: workspaces, Keep: w.keep, Environ: w.env(),
		Mount: func(covers []gitguard.Cover) error {
			w.mounts.Add(1)
			if answer := w.cover(request{Covers: covers}); answer.Failed {
				return errors.New(answer.Output)
			}
			return nil
		},
		Report: func(line string) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.reports = append(w.reports, line)
		},
	})
	w.must(err)
	w.Cleanup(func() { w.must(w.guard.Close()) })
	return w
}

// connect returns a function that calls the guest, and the guest's ends of its pipes.
func (w *world) connect() (func(request) reply, []*os.File) {
	in, requests, err := os.Pipe()
	w.must(err)
	replies, out, err := os.Pipe()
	w.must(err)
	w.Cleanup(func() { w.must(errors.Join(requests.Close(), in.Close(), out.Close(), replies.Close())) })
	decoder := json.NewDecoder(replies)
	return func(r request) (answer reply) {
		if err := errors.Join(json.NewEncoder(requests).Encode(r), decoder.Decode(&answer)); err != nil {
			return reply{err.Error(), true}
		}
		return answer
	}, []*os.File{in, out}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) succeed(who, script string, answer reply) string {
	w.Helper()
	if answer.Failed {
		w.Fatalf("%s failed: %s\n%s\nreports: %q", who, script, answer.Output, w.reported())
	}
	return answer.Output
}

func (w *world) host(script string) string {
	w.Helper()
	return w.succeed("the host", script, shell(script, w.ws, w.env()))
}

func (w *world) guest(script string) string {
	w.Helper()
	return w.succeed("the guest", script, w.run(request{Script: script}))
}

// refused checks that each script fails in the guest because of a cover.
func (w *world) refused(scripts ...string) {
	w.Helper()
	for _, script := range scripts {
		answer := w.run(request{Script: script})
		if !answer.Failed || !strings.Contains(answer.Output, "Read-only") && !strings.Contains(answer.Output, "busy") {
			w.Errorf("the guest was not refused: %s\n%s", script, answer.Output)
		}
	}
}

// eventually waits for the guard to act by itself, with no call to Check.
func (w *world) eventually(side func(string) reply, script string) {
	w.Helper()
	for start := time.Now(); side(script).Failed; time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			w.Fatalf("never true: %s\nreports: %q", script, w.reported())
		}
	}
}

func (w *world) onHost(script string) reply  { return shell(script, w.ws, w.env()) }
func (w *world) inGuest(script string) reply { return w.run(request{Script: script}) }

func (w *world) reported() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return append([]string{}, w.reports...)
}

// quiet checks that the guard holds and has set nothing aside.
func (w *world) quiet() {
	w.Helper()
	w.must(w.guard.Check())
	if reports := w.reported(); len(reports) > 0 {
		w.Errorf("reports: %q", reports)
	}
}

// setAside checks that a path below ws was reported.
func (w *world) setAside(path string) {
	w.Helper()
	w.must(w.guard.Check())
	if want := fmt.Sprintf("set aside %q", filepath.Join(w.ws, path)); !strings.Contains(strings.Join(w.reported(), "\n"), want) {
		w.Errorf("reports are %q; want %s", w.reported(), want)
	}
}

//go:build linux

// Package standin plays Docker's sbx for tests, which are all that may import it.
//
// It takes only flags that Docker documents, keeps its state in $HOME, and runs each guest in a real local sandbox.
// Every call is logged in $HOME/sbx.calls. These files in $HOME steer it:
//
//	sbx.version  the version that it answers as
//	sbx.idle     how long a sandbox runs with no client, in place of 30s
//	sbx.fault    words that each name a misbehaviour: see the calls of [fault]
package standin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"golang.org/x/mod/semver"

	"acq/drivers/kvm"
)

// Main must be called first by a test that calls [Install]. It returns unless the process was started as the stand-in.
func Main() {
	var err error
	switch filepath.Base(os.Args[0]) {
	case "sbx":
		err = serve(os.Args[1:])
	case machineName:
		err = runMachine(os.Args[1])
	default:
		return
	}
	var status exitStatus
	if err != nil && !errors.As(err, &status) {
		fmt.Fprintln(os.Stderr, "error:", err)
		status = 1
	}
	os.Exit(int(status))
}

type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Install gives home an sbx that is signed in and denies all, and returns the folder to put on the PATH.
func Install(home string) (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	bin := filepath.Join(home, folder, "bin")
	if err := errors.Join(os.MkdirAll(bin, 0o700), os.Symlink(program, filepath.Join(bin, "sbx"))); err != nil {
		return "", err
	}
	return bin, errors.Join(os.WriteFile(filepath.Join(home, folder, stateFile), []byte(`{"Initialized":true}`), 0o600),
		os.WriteFile(filepath.Join(home, folder, "kvm"), nil, 0o600))
}

// Device returns the file that plays /dev/kvm where the stand-in is installed, and otherwise the real one.
func Device() string {
	if _, err := os.Stat(path()); err != nil {
		return kvm.Device
	}
	return path("kvm")
}

const (
	folder    = ".sbx-stand-in"
	stateFile = "state.json"
)

func path(names ...string) string {
	return filepath.Join(append([]string{os.Getenv("HOME"), folder}, names...)...)
}

func setting(name string) string {
	text, _ := os.ReadFile(filepath.Join(os.Getenv("HOME"), "sbx."+name))
	return strings.TrimSpace(string(text))
}

func fault(name string) bool { return slices.Contains(strings.Fields(setting("fault")), name) }

func version() string { return "v" + cmp.Or(setting("version"), "0.54.0") }

func since(other string) bool { return semver.Compare(version(), "v"+other) >= 0 }

type state struct {
	SignedOut, Initialized bool
	Settings               map[string]string
	Sandboxes              []*sandbox
	Rules                  []rule
	Secrets                []secret
}

type sandbox struct {
	Name, ID, Workspace string
	Kit                 kit
	Mounts              []mount
}

type mount struct {
	Host     string `json:"host_path"`
	Target   string `json:"container_target"`
	ReadOnly bool   `json:"read_only"`
}

func load() (s state, err error) {
	data, err := os.ReadFile(path(stateFile))
	return s, errors.Join(err, json.Unmarshal(data, &s))
}

func change(edit func(*state) error) error {
	lock := flock.New(path("lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	s, err := load()
	if err != nil {
		return err
	}
	if err := edit(&s); err != nil {
		return err
	}
	data, err := json.Marshal(s)
	return errors.Join(err, atomicwriter.WriteFile(path(stateFile), data, 0o600))
}

func (s *state) find(name string) (*sandbox, error) {
	if i := slices.IndexFunc(s.Sandboxes, func(b *sandbox) bool { return strings.EqualFold(b.Name, name) }); i >= 0 {
		return s.Sandboxes[i], nil
	}
	return nil, fmt.Errorf("sandbox '%s' not found", name)
}

func lookUp(name string) (*sandbox, error) {
	s, err := load()
	if err != nil {
		return nil, err
	}
	return s.find(name)
}

// show prints a document, and after it the notice that 0.51 has not yet moved to standard error.
func show[T any](document T) error {
	data, err := json.MarshalIndent(document, "", "  ")
	if fault("cut") {
		data = data[:len(data)-1]
	}
	notices := os.Stdout
	if since("0.53.0") {
		notices = os.Stderr
	}
	fmt.Println(string(data))
	fmt.Fprintln(notices, "╭ A newer sbx is out ╮")
	return err
}

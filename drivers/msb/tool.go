//go:build linux || darwin

package msb

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"acq/drivers"
	"acq/kits"
)

// Deadlines. A create may have to pull an image.
const (
	callTimeout   = time.Minute
	bootTimeout   = 5 * time.Minute
	createTimeout = 30 * time.Minute
)

// A tool is one msb binary, and the little of the environment that it gets: a microVM's process inherits all of that.
type tool struct {
	Path string   `json:"path"`
	Env  []string `json:"env"`

	trace func(string)
	lock  *os.File
}

var errMissing = errors.New("msb is not installed")

func findTool(options Options) (tool, error) {
	t := tool{Env: []string{"MSB_BACKEND=local", "NO_COLOR=1"}, trace: options.Trace}
	for _, entry := range options.Environ {
		name, _, _ := strings.Cut(entry, "=")
		if drivers.SteersNetwork(entry) || slices.Contains([]string{
			"PATH", "HOME", "USER", "TMPDIR", "MSB_HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS",
		}, name) {
			t.Env = append(t.Env, entry)
		}
	}
	for _, dir := range append(filepath.SplitList(drivers.Getenv(t.Env, "PATH")), filepath.Join(t.catalog(), "bin")) {
		if path, err := exec.LookPath(filepath.Join(dir, "msb")); err == nil && filepath.IsAbs(dir) {
			t.Path = path
			return t, nil
		}
	}
	return t, errMissing
}

// catalog is msb's home.
func (t tool) catalog() string {
	return filepath.Clean(cmp.Or(drivers.Getenv(t.Env, "MSB_HOME"), filepath.Join(drivers.Getenv(t.Env, "HOME"), ".microsandbox")))
}

func (t tool) sandboxDir(name string) string { return filepath.Join(t.catalog(), "sandboxes", name) }

func (t tool) volumeDir(name string) string { return filepath.Join(t.catalog(), "volumes", name) }

// holding waits for a folder's lock. The tool that it returns also holds that for as long as each call runs,
// since msb goes on when acq is killed. A microVM that a call starts does not.
func (t tool) holding(dir string) (_ tool, err error) {
	if t.lock, err = os.OpenFile(filepath.Join(dir, "creating"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return t, err
	}
	for deadline := time.Now().Add(createTimeout); syscall.Flock(int(t.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return t, errors.Join(fmt.Errorf("an earlier call of msb for %s has not ended", dir), t.lock.Close())
		}
	}
	return t, nil
}

func (t tool) release() {
	_ = syscall.Flock(int(t.lock.Fd()), syscall.LOCK_UN) // A child that is being started may have a copy.
	t.lock.Close()
}

// command is in a session of its own, so that Ctrl-C does not cut a step off.
func (t tool) command(ctx context.Context, args ...string) *exec.Cmd {
	if t.trace != nil {
		t.trace("debug: msb " + strings.Join(args, " "))
	}
	command := exec.CommandContext(ctx, t.Path, args...)
	if t.lock != nil {
		command = exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", `(exec 3<&-; exec "$0" "$@"); exit $?`, t.Path}, args...)...)
		command.ExtraFiles = []*os.File{t.lock}
	}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.Env, command.Dir, command.SysProcAttr, command.WaitDelay = t.Env, "/", &syscall.SysProcAttr{Setsid: true}, time.Second
	return command
}

// run returns msb's standard output. secrets are NAME=VALUE, for its environment.
func (t tool) run(ctx context.Context, timeout time.Duration, secrets []string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := t.command(ctx, args...)
	command.Env, command.Stdout, command.Stderr = slices.Concat(t.Env, secrets), &stdout, &stderr
	err := command.Run()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout.Bytes(), nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("`msb %s` did not end within %s", args[0], timeout)
	}
	message := strings.TrimSpace(stderr.String())
	for _, secret := range secrets {
		_, value, _ := strings.Cut(secret, "=")
		message = strings.ReplaceAll(message, value, "(secret)")
	}
	return nil, fmt.Errorf("`msb %s` failed: %.4000s", args[0], cmp.Or(message, err.Error()))
}

func (t tool) do(ctx context.Context, args ...string) error {
	_, err := t.run(ctx, callTimeout, nil, args...)
	return err
}

// says reports whether msb failed with a message.
func says(err error, message string) bool {
	return err != nil && strings.Contains(err.Error(), message)
}

// unless drops an error that says message.
func unless(message string, err error) error {
	if says(err, message) {
		return nil
	}
	return err
}

// version asks each binary once, and remembers that in cacheDir.
func (t tool) version(ctx context.Context, cacheDir string) (Version, error) {
	info, err := os.Stat(t.Path)
	if err != nil {
		return "", err
	}
	identity := fmt.Appendf(nil, "%q %d %d %d", t.Path, info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
	cache := filepath.Join(cacheDir, "version-"+string(kits.DigestOf(identity)[:20]))
	// A script may run another msb tomorrow, without changing itself.
	const smallestBinary = 1 << 20
	if text, err := os.ReadFile(cache); err == nil && bytes.HasSuffix(text, []byte("\n")) {
		return parseVersion(string(text))
	}
	output, err := t.run(ctx, callTimeout, nil, "--version")
	if err != nil {
		return "", err
	}
	version, err := parseVersion(string(output))
	if err == nil && info.Size() > smallestBinary && os.MkdirAll(cacheDir, 0o700) == nil {
		_ = os.WriteFile(cache, []byte("msb "+version+"\n"), 0o600) // Otherwise it is asked again.
	}
	return version, err
}

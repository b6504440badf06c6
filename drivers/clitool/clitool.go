//go:build linux || darwin

// Package clitool runs a backend's command-line tool: by one path, with a set environment and a deadline.
package clitool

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

	"golang.org/x/sys/unix"

	"acq/kits"
)

// Deadlines. A create may have to pull an image.
const (
	CallTimeout   = time.Minute
	CreateTimeout = 30 * time.Minute
)

// A Tool is one binary, and all the environment that it gets.
type Tool struct {
	Path string   `json:"path"`
	Env  []string `json:"env"`
	// Flags go before the arguments of every call.
	Flags []string `json:"flags,omitempty"`
	// Trace, if set, hears of each call's arguments, and never of its input or output.
	Trace func(string) `json:"-"`

	lock *os.File
}

// Find returns the first program of that name in the absolute ones among dirs, or "".
func Find(name string, dirs []string) string {
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path
		}
	}
	return ""
}

// Holding returns the tool with a lock from [AwaitCreate], which is held for as long as each call runs, and not by what that starts.
func (t Tool) Holding(lock *os.File) Tool {
	t.lock = lock
	return t
}

// AwaitCreate takes the lock that is held while the tool creates an instance. It goes on with that when acq is killed.
func AwaitCreate(file string) (*os.File, error) {
	lock, err := os.OpenFile(file, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(CreateTimeout); unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return nil, errors.Join(errors.New("an earlier create of it has not ended"), lock.Close())
		}
	}
	return lock, nil
}

// Command is in a session of its own, so that Ctrl-C does not cut a step off.
func (t Tool) Command(ctx context.Context, args ...string) *exec.Cmd {
	args = slices.Concat(t.Flags, args)
	if t.Trace != nil {
		t.Trace("debug: " + filepath.Base(t.Path) + " " + strings.Join(args, " "))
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

// Secrets are what one call is given outside its arguments. No error repeats them.
type Secrets struct {
	// Env holds NAME=VALUE.
	Env   []string
	Stdin string
}

// Run returns the tool's standard output.
func (t Tool) Run(ctx context.Context, timeout time.Duration, secrets Secrets, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := t.Command(ctx, args...)
	command.Env, command.Stdout, command.Stderr = slices.Concat(t.Env, secrets.Env), &stdout, &stderr
	var values []string
	if secrets.Stdin != "" {
		command.Stdin, values = strings.NewReader(secrets.Stdin), []string{secrets.Stdin}
	}
	call := filepath.Base(t.Path) + " " + args[0]
	err := command.Run()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout.Bytes(), nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("`%s` did not end within %s", call, timeout)
	}
	for _, secret := range secrets.Env {
		_, value, _ := strings.Cut(secret, "=")
		values = append(values, value)
	}
	message := stderr.String()
	for _, value := range values {
		message = strings.ReplaceAll(message, value, "(secret)")
	}
	return nil, fmt.Errorf("`%s` failed: %.4000s", call, cmp.Or(strings.TrimSpace(message), err.Error()))
}

// Ask is [Tool.Run] for a quick call with no secret.
func (t Tool) Ask(ctx context.Context, args ...string) ([]byte, error) {
	return t.Run(ctx, CallTimeout, Secrets{}, args...)
}

// Do is [Tool.Ask] without the output.
func (t Tool) Do(ctx context.Context, args ...string) error {
	_, err := t.Ask(ctx, args...)
	return err
}

// Says reports whether a tool failed with a message.
func Says(err error, message string) bool {
	return err != nil && strings.Contains(err.Error(), message)
}

// Unless drops an error that says message.
func Unless(message string, err error) error {
	if Says(err, message) {
		return nil
	}
	return err
}

// Version gives parse what `--version` prints. It asks each binary once, and remembers in cacheDir what parse accepts.
func Version[V any](ctx context.Context, t Tool, cacheDir string, parse func(string) (V, error)) (version V, err error) {
	info, err := os.Stat(t.Path)
	if err != nil {
		return version, err
	}
	identity := fmt.Appendf(nil, "%q %d %d %d", t.Path, info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
	cache := filepath.Join(cacheDir, "version-"+string(kits.DigestOf(identity)[:20]))
	if text, err := os.ReadFile(cache); err == nil && bytes.HasSuffix(text, []byte("\n")) {
		return parse(string(text))
	}
	t.Flags = nil // Another version may not know them.
	output, err := t.Ask(ctx, "--version")
	if err != nil {
		return version, err
	}
	// A script may run another version tomorrow, without changing itself.
	const smallestBinary = 1 << 20
	if version, err = parse(string(output)); err == nil && info.Size() > smallestBinary && os.MkdirAll(cacheDir, 0o700) == nil {
		_ = os.WriteFile(cache, append(output, '\n'), 0o600) // Otherwise it is asked again.
	}
	return version, err
}

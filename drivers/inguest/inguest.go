// Package inguest is the work inside a virtual machine that is the same on every backend.
// It needs only a POSIX shell and the usual tools there.
package inguest

import (
	"bytes"
	"context"
	"io"
	"maps"

	"acq/drivers"
	"acq/kits"
	"acq/kits/program"
)

// DefaultImage has the agent account, sudo, git, curl, socat and Node.
const DefaultImage = "ghcr.io/gsa-tts/agentic-coding-patterns/devenv-shell@sha256:0b5f4cc95c8fa7dd7f3ffd02b56e63d0caf9b151421ff6ea3cb34b2139e3966c"

// AsAgent is the guest's script with which root runs a command as the agent.
const AsAgent = "/var/lib/acq/as-agent"

// MakeWayForSocket is the format of a script, given a socket's quoted path and folder.
const MakeWayForSocket = `[ ! -e %[1]s ] || [ -S %[1]s ] || { echo %[1]s exists in the sandbox and is not a socket >&2; exit 1; }
mkdir -p /run/acq && { [ -d %[2]s ] || ` + AsAgent + ` mkdir -p %[2]s 2>/dev/null || mkdir -p %[2]s; }`

// MaxScript is about what Linux passes in one argument or variable.
const MaxScript = 127 << 10

// A Shell runs one of acq's own scripts as the guest's root, and returns its output.
// It fails with [drivers.ErrNotRunning] once the guest has ended.
type Shell func(ctx context.Context, script string, stdin io.Reader) (string, error)

// Bounded keeps the start of what a guest says.
type Bounded struct {
	Limit  int
	buffer bytes.Buffer
}

func (b *Bounded) Write(data []byte) (int, error) {
	b.buffer.Write(data[:min(len(data), b.Limit-b.buffer.Len())])
	return len(data), nil
}

func (b *Bounded) String() string { return b.buffer.String() }

// Launch is the script with which root's shell becomes a command.
func Launch(command drivers.Command) string {
	env := map[string]string{"HOME": command.User.Home(), "USER": string(command.User), "LOGNAME": string(command.User), "LANG": "C.UTF-8"}
	maps.Copy(env, command.Env)
	argv := command.Argv
	if command.User == kits.Agent {
		argv = append([]string{AsAgent}, argv...)
	}
	dir := program.Quote(command.Dir)
	if command.Dir == "" {
		dir = command.User.Home() + " 2>/dev/null || cd /"
	}
	return `export PATH=/home/agent/.local/bin:$PATH SHELL=/bin/sh
[ ! -x /bin/bash ] || SHELL=/bin/bash
cd ` + dir + " || exit 127\n" + program.Exports(env) + "export ACQ_PATH=\"$PATH\"\nexec " + program.QuoteAll(argv)
}

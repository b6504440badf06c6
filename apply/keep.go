package apply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"acq/drivers"
	"acq/kits"
	"acq/kits/program"
	"acq/plan"
	"acq/spec"
)

// saveKept ends all work in the instance, and copies its kept paths to the host.
func (j *job) saveKept(ctx context.Context, step plan.Step) (err error) {
	defer func() {
		if err != nil && !errors.Is(err, syscall.ENOSPC) {
			err = fmt.Errorf("%w\nIf the instance is beyond repair, --force goes on without its kept paths and agents' history", err)
		}
	}()
	instance := j.record.Instance
	// With no boot on record, commands wait for this job instead of writing behind the copy.
	instance.Ref.Boot = ""
	if err := j.save(); err != nil {
		return err
	}
	if j.live.Boot == "" {
		capabilities, err := j.engine.choose(ctx, nil, instance)
		if err != nil {
			return err
		}
		config := drivers.Config{Owner: j.owner(), Machine: bare(instance.Machine, capabilities), Tunnel: instance.Tunnel}
		if err := j.boot(ctx, func(driver drivers.Driver) (drivers.Ref, error) { return driver.Start(ctx, instance.Ref, config) }); err != nil {
			return err
		}
	}
	if err := j.asRoot(ctx, "ending its processes", drivers.Command{Argv: program.Quiesce()}); err != nil {
		return err
	}
	size, err := j.engine.State.SaveKept(j.record, func(archive io.Writer) error {
		return j.asRoot(ctx, "copying kept paths", drivers.Command{Argv: program.Pack(step.Paths, step.Skip), Stdout: archive})
	})
	// A restart that changes volumes hides the instance's own copy.
	j.saved, j.record.Kept = err == nil && size > 0, err == nil && j.plan.Has(plan.StepStart)
	return err
}

// bare leaves out all that could keep an instance from booting, and that reading its disk does not need.
func bare(m spec.Machine, capabilities drivers.Capabilities) spec.Machine {
	for field, drop := range map[drivers.Field]func(){
		drivers.FieldWorkspace: func() { m.Workspaces = nil },
		drivers.FieldPort:      func() { m.Ports = nil },
		drivers.FieldHostPort:  func() { m.HostPorts = nil },
		drivers.FieldSocket:    func() { m.Sockets = nil },
		drivers.FieldSSHAgent:  func() { m.SSHAgent = false },
		drivers.FieldSecret:    func() { m.Secrets = nil },
	} {
		if capabilities.Effect(field) <= drivers.Restart {
			drop()
		}
	}
	return m
}

func (j *job) restoreKept(ctx context.Context) error {
	archive, err := j.engine.State.OpenKept(j.record)
	if err != nil {
		return err
	}
	defer archive.Close()
	info, err := archive.Stat()
	if err == nil && info.Size() > 0 {
		err = j.asRoot(ctx, "unpacking "+archive.Name(), drivers.Command{Argv: program.Unpack(), Stdin: archive})
	}
	// A replacement may yet be discarded, so its copy does not count until the switch.
	if err == nil && j.record.Next == nil {
		j.record.Kept = false
	}
	return err
}

func (j *job) asRoot(ctx context.Context, doing string, command drivers.Command) error {
	var output tail
	command.User, command.Dir, command.Stderr = kits.Root, "/", &output
	return j.with(func(driver drivers.Driver) error {
		status, err := driver.Exec(ctx, j.live, command)
		if err == nil && status != 0 {
			err = fmt.Errorf("exit status %d%s", status, output.quoted())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", doing, err)
		}
		return nil
	})
}

// A tail keeps the end of what a guest writes.
type tail struct{ data []byte }

func (t *tail) Write(data []byte) (int, error) {
	const limit = 8 << 10
	t.data = append(t.data, data...)
	t.data = t.data[max(len(t.data)-limit, 0):]
	return len(data), nil
}

// quoted returns the last lines, set off for an error message.
func (t *tail) quoted() string {
	const limit = 40
	lines := strings.FieldsFunc(string(t.data), func(r rune) bool { return r == '\n' || r == '\r' })
	var text strings.Builder
	for _, line := range lines[max(len(lines)-limit, 0):] {
		text.WriteString("\n  | " + line)
	}
	return text.String()
}

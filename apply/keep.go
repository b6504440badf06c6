package apply

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"syscall"

	"acq/drivers"
	"acq/kits"
	"acq/kits/program"
	"acq/plan"
	"acq/spec"
)

// saveKept ends all work in the instance, and copies its kept paths to the host.
func (j *job) saveKept(ctx context.Context, step plan.Step) error {
	err := j.packKept(ctx, step)
	switch {
	case err == nil || errors.Is(err, syscall.ENOSPC):
		return err
	case !j.input.Force:
		return fmt.Errorf("%w\nIf the instance is beyond repair, --force goes on without its kept paths and agents' history", err)
	}
	j.unsaved = true
	j.say(Notice, "going on without its kept paths and agents' history: "+err.Error())
	return nil
}

func (j *job) packKept(ctx context.Context, step plan.Step) error {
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
	moved, err := j.movedHistory(ctx)
	if err != nil {
		return err
	}
	paths, skip := step.Paths, slices.Clone(step.Skip)
	for _, path := range moved {
		if !slices.ContainsFunc(skip, func(mount string) bool { return kits.Within(path, mount) }) {
			paths = union(paths, []string{path})
		}
	}
	for _, dir := range slices.Concat(paths, plan.MountPaths(instance.Machine)) {
		skip = append(skip, dir+"/"+program.Replaced)
	}
	size, err := j.engine.State.SaveKept(j.record, func(archive io.Writer) error {
		return j.asRoot(ctx, "copying kept paths", drivers.Command{Argv: program.Archive(paths, skip), Stdout: archive})
	})
	// A restart that changes volumes hides the instance's own copy.
	j.saved, j.record.Kept = err == nil && size > 0, err == nil && j.plan.Has(plan.StepStart)
	return err
}

// movedHistory asks the guest where its image's own variables put agents' history.
func (j *job) movedHistory(ctx context.Context) ([]string, error) {
	script, env := `printf '%s\n'`, map[string]string{}
	for _, agent := range spec.Agents() {
		for _, place := range agent.History {
			if place.Variable != "" {
				script += fmt.Sprintf(` "%s=$%[1]s"`, place.Variable)
			}
		}
	}
	var answer tail
	err := j.asRoot(ctx, "reading its variables", drivers.Command{Argv: []string{"/bin/sh", "-c", script}, Stdout: &answer})
	for line := range strings.SplitSeq(string(answer.data), "\n") {
		name, value, _ := strings.Cut(line, "=")
		env[name] = value
	}
	return spec.MovedHistoryPaths(env), err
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
	if j.unsaved {
		return nil
	}
	archive, err := j.engine.State.OpenKept(j.record)
	if err != nil {
		return err
	}
	defer archive.Close()
	info, err := archive.Stat()
	if err == nil && info.Size() > 0 {
		err = j.makeRoom(ctx, io.NewSectionReader(archive, 0, info.Size()))
	}
	if err == nil && info.Size() > 0 {
		err = j.asRoot(ctx, "unpacking "+archive.Name(), drivers.Command{Argv: program.Unpack(), Stdin: archive})
	}
	// A replacement may yet be discarded, so its copy does not count until the switch.
	if err == nil && j.record.Next == nil {
		j.record.Kept = false
	}
	return err
}

// makeRoom puts aside what the guest has in the archive's folders, where that can be an older copy: on a used disk, or in a volume.
func (j *job) makeRoom(ctx context.Context, archive io.Reader) error {
	const most = 1000 // The names are the guest's.
	machine := j.target().Machine
	spare := plan.MountPaths(machine)
	var dirs []string
	entries, usedDisk := tar.NewReader(archive), j.plan.Has(plan.StepStart, plan.StepRebuild)
	for entry, err := entries.Next(); err == nil && len(dirs) < most; entry, err = entries.Next() {
		dir := path.Join("/", entry.Name)
		outermost := !slices.ContainsFunc(dirs, func(outer string) bool { return kits.Within(dir, outer) })
		if entry.Typeflag == tar.TypeDir && (outermost || slices.ContainsFunc(spare, func(inner string) bool { return kits.Within(inner, dir) })) {
			dirs = append(dirs, dir)
		}
	}
	dirs = slices.DeleteFunc(dirs, func(dir string) bool {
		stored := slices.ContainsFunc(machine.Volumes, func(v kits.Volume) bool { return kits.Within(dir, v.Path) })
		shared := slices.ContainsFunc(machine.Workspaces, func(w spec.Workspace) bool { return kits.Within(dir, w.Path) })
		// These hold the tools that are to fill them again, or mounts of the driver's own.
		system := strings.Count(dir, "/") < 3 && slices.ContainsFunc([]string{"/etc", "/usr", "/var", "/lib", "/bin", "/sbin", "/run"},
			func(top string) bool { return kits.Within(dir, top) })
		return shared || !stored && (!usedDisk || system)
	})
	if len(dirs) == 0 {
		return nil
	}
	return j.asRoot(ctx, "putting older copies aside", drivers.Command{Argv: program.MakeRoom(dirs, spare)})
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

//go:build linux

package guest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"acq/drivers/local/confine"
	"acq/drivers/local/rootfs"
	"acq/drivers/supervisor/wire"
	"acq/kits"
)

// exec runs a command to its end. It fails only before it has answered.
func (s *server) exec(conn wire.Conn, command execRequest) error {
	if len(command.Argv) == 0 {
		return errors.New("there is no command to run")
	}
	streams, err := openStreams(command)
	if err != nil {
		return err
	}
	defer streams.close()
	if command.Session {
		s.sessions.Add(1)
	}
	status := make(chan int, 1)
	pid, err := s.start(command, streams, status)
	if err != nil {
		fmt.Fprintf(streams.guest[2], "acq: %.1000s\n", err)
		status <- confine.StartStatus(err)
	}
	_ = wire.Send(conn, reply{}, append([]*os.File{streams.guest[0]}, streams.host...)...) // A caller that has gone is noticed below.
	streams.started()

	controls := receiveControls(conn)
	result := follow(pid, status, controls, streams)
	if command.Session {
		s.sessions.Add(-1)
	}
	_ = wire.Send(conn, exit{result})
	for range controls { //nolint:revive // The output is the caller's until it hangs up.
	}
	streams.discardOutput()
	return nil
}

// receiveControls returns a channel that is closed when the caller hangs up.
func receiveControls(conn wire.Conn) <-chan control {
	controls := make(chan control)
	go func() {
		defer close(controls)
		for {
			message, _, err := wire.Receive[control](conn)
			if err != nil {
				return
			}
			controls <- message
		}
	}()
	return controls
}

// follow obeys the caller until the command ends. If the caller goes first, the command goes with it.
func follow(pid int, status <-chan int, controls <-chan control, streams *streams) int {
	if pid <= 0 {
		return <-status
	}
	var kill <-chan time.Time
	for {
		select {
		case result := <-status:
			if controls == nil {
				_ = syscall.Kill(-pid, syscall.SIGKILL)
			}
			return result
		case <-kill:
			_ = syscall.Kill(-pid, syscall.SIGKILL)
		case message, connected := <-controls:
			switch {
			case !connected:
				_ = syscall.Kill(-pid, syscall.SIGHUP)
				streams.close()
				controls, kill = nil, time.After(gracePeriod/2)
			case message.Size != nil:
				streams.resize(*message.Size)
			default:
				_ = syscall.Kill(-pid, syscall.Signal(message.Signal))
			}
		}
	}
}

func (s *server) start(command execRequest, streams *streams, status chan<- int) (int, error) {
	dir := cmp.Or(command.Dir, command.User.Home())
	if _, err := os.Stat(dir); err != nil {
		if command.Dir != "" {
			return 0, fmt.Errorf("cannot start in %s: %w", dir, errors.Unwrap(err))
		}
		dir = "/"
	}
	env := s.environment(command, dir)
	attributes := &syscall.ProcAttr{Dir: dir, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: streams.terminal}}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		attributes.Env = append(attributes.Env, name+"="+env[name])
	}
	for _, file := range streams.guest {
		attributes.Files = append(attributes.Files, file.Fd())
	}
	var argv []string
	for _, argument := range command.Argv {
		argv = append(argv, string(argument))
	}
	if command.User == kits.Root {
		argv = slices.Concat([]string{rootfs.Sudo, "--"}, argv)
	}
	program, err := lookPath(argv[0], env["PATH"], dir)
	if err != nil {
		return 0, err
	}
	pid, err := s.processes.start(program, argv, attributes, status)
	if errors.Is(err, syscall.ENOEXEC) { // A script with no "#!", which a shell would run.
		pid, err = s.processes.start("/bin/sh", slices.Concat([]string{"sh", program}, argv[1:]), attributes, status)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", argv[0], err)
	}
	return pid, nil
}

// lookPath searches the command's PATH, where [exec.LookPath] would search init's.
func lookPath(name, searchPath, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, folder := range filepath.SplitList(searchPath) {
		if !path.IsAbs(folder) {
			folder = path.Join(dir, folder)
		}
		if program, err := exec.LookPath(path.Join(folder, name)); err == nil {
			return program, nil
		}
	}
	return "", fmt.Errorf("%s: %w", name, exec.ErrNotFound)
}

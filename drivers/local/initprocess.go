//go:build linux

package local

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"acq/drivers/local/confine"
	"acq/drivers/supervisor/wire"
)

// An initProcess is process 1 of a guest, seen from its supervisor.
type initProcess struct {
	lifeline wire.Conn
	ended    chan struct{}
	// errors is what it wrote to standard error, once it has ended.
	errors []byte
}

func startInit(account account, socket string, lock *os.File) (*initProcess, error) {
	listener, err := wire.Listen(socket)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	lifeline, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	command := &exec.Cmd{
		Args: []string{initName}, Dir: "/",
		Env:        []string{"GODEBUG=containermaxprocs=0,updatemaxprocs=0", "GOMAXPROCS=1"},
		ExtraFiles: []*os.File{theirs, listener},
		SysProcAttr: &syscall.SysProcAttr{
			Setsid: true,
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
				unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: confine.AgentID, HostID: account.uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: confine.AgentID, HostID: account.gid, Size: 1}},
			AmbientCaps: []uintptr{
				unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_SYS_CHROOT,
				unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_CHOWN, unix.CAP_FSETID, unix.CAP_MKNOD,
			},
		},
	}
	// Init holds the lock too, so that an instance counts as running until its guest is gone.
	command.ExtraFiles = append(command.ExtraFiles, lock)
	if command.Path, err = os.Executable(); err != nil {
		return nil, err
	}
	if account.standsIn {
		program, err := account.openProgram(command.Path)
		if err != nil {
			return nil, err
		}
		defer program.Close()
		command.Path = fmt.Sprintf("/proc/self/fd/%d", 3+len(command.ExtraFiles))
		command.ExtraFiles = append(command.ExtraFiles, program)
		command.SysProcAttr.GidMappingsEnableSetgroups = true
		command.SysProcAttr.Credential = &syscall.Credential{Uid: confine.AgentID, Gid: confine.AgentID}
	}
	// A pipe, so that the guest holds no open file of the host's that it could write.
	stderr, err := command.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("making the sandbox's namespaces: %w", errors.Unwrap(err))
	}
	p := &initProcess{lifeline: lifeline, ended: make(chan struct{})}
	go func() {
		p.errors, _ = io.ReadAll(io.LimitReader(stderr, 16<<10))
		_, _ = os.Stderr.Write(p.errors)
		_, _ = io.Copy(io.Discard, stderr)
		_ = command.Wait() // However it ended, the guest is gone.
		close(p.ended)
	}()
	return p, nil
}

// lastWords returns what an init that has failed wrote.
func (p *initProcess) lastWords() error {
	select {
	case <-p.ended:
		return wire.Failure(strings.TrimSpace(string(p.errors))).Err()
	case <-time.After(time.Second):
		return nil
	}
}

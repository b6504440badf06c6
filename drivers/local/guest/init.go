//go:build linux

package guest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"acq/drivers/gateway/guestnet"
	"acq/drivers/local/rootfs"
	"acq/drivers/supervisor/wire"
)

// A server is a booted guest's init.
type server struct {
	boot      Boot
	processes *processes
	env       atomic.Pointer[map[string]string]
	sessions  atomic.Int32
}

// Init is process 1 of a guest, and returns its exit status.
func Init() int {
	lifeline, err := wire.FromFile(os.NewFile(lifelineFD, "lifeline"))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	s, network, err := boot(lifeline)
	if wire.Send(lifeline, Booted{wire.Fail(err)}, network...) != nil || err != nil {
		return 1
	}
	wire.CloseAll(network)
	debug.SetGCPercent(25) // The heap is tiny, and a hundred guests add up.
	time.AfterFunc(time.Second, debug.FreeOSMemory)
	if _, _, err := wire.Receive[struct{}](lifeline); err == nil {
		s.processes.endAll()
	}
	return 0
}

func boot(lifeline wire.Conn) (*server, []*os.File, error) {
	// The guest has init's ID. This keeps it out of init's memory and files.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, nil, err
	}
	if err := unix.CloseRange(lifelineFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, nil, err
	}
	unix.Umask(0o022)
	// Handled, not ignored: an ignored signal would stay so in every command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGILL, syscall.SIGTRAP,
		syscall.SIGABRT, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGPIPE, syscall.SIGTERM, syscall.SIGSTKFLT, syscall.SIGSYS)
	// Inside a container /proc/sys is read-only, and the guest does without ports below 1024.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	network, err := guestnet.Open()
	if err != nil {
		return nil, nil, err
	}
	message, sources, err := wire.Receive[Boot](lifeline)
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(unix.Sethostname([]byte(message.Layout.Hostname)), rootfs.Enter(message.Layout, sources)); err != nil {
		return nil, nil, err
	}
	s := &server{boot: message}
	s.env.Store(new(map[string]string))
	if s.processes, err = startProcesses(message.setIDs()); err != nil {
		return nil, nil, err
	}
	return s, network, wire.Serve(os.NewFile(listenerFD, "listener"), s.handle)
}

func (s *server) handle(conn wire.Conn) {
	message, _, err := wire.Receive[request](conn)
	var answer reply
	var socket *os.File
	switch {
	case message.Protocol != wire.Protocol || message.Boot != s.boot.ID:
		answer.Stale = true
	case err != nil:
	case message.Exec != nil:
		if err = s.exec(conn, *message.Exec); err == nil {
			return
		}
	case message.Probe != nil:
		answer.Report, answer.Gone = s.probe(*message.Probe)
	case message.Env != nil:
		s.env.Store(&message.Env)
	case message.Dial != 0:
		socket, err = dial(message.Dial)
	case message.Listen != "":
		socket, err = listen(message.Listen)
	default:
		err = cover(message.Cover)
	}
	answer.Failure = wire.Fail(err)
	var files []*os.File
	if socket != nil {
		files = append(files, socket)
	}
	_ = wire.Send(conn, answer, files...) // Nobody is left to tell.
	wire.CloseAll(files)
}

func cover(covers []rootfs.Cover) (failures error) {
	for _, cover := range covers {
		if err := cover.Mount(); !errors.Is(err, os.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func dial(port uint16) (*os.File, error) {
	conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if err != nil {
		conn, err = net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv6loopback, Port: int(port)})
	}
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.File()
}

func listen(address string) (*os.File, error) {
	if path.IsAbs(address) {
		if info, err := os.Lstat(address); err == nil && info.Mode().Type() != os.ModeSocket {
			return nil, fmt.Errorf("%s exists in the sandbox and is not a socket", address)
		}
		if err := os.MkdirAll(path.Dir(address), 0o755); err != nil {
			return nil, err
		}
		return wire.Listen(address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.(*net.TCPListener).File()
}

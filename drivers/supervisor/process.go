//go:build linux || darwin

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"acq/drivers/supervisor/wire"
)

// Dir is the private host folder of one instance.
type Dir string

// File returns the path of a file in the folder.
func (d Dir) File(name string) string { return filepath.Join(string(d), name) }

func (d Dir) socket() string { return d.File("supervisor.sock") }

// The kernel releases both locks, so neither outlives a crash or a reboot.
const (
	// runningLock is taken before the supervisor starts, and held until it and its guest have ended.
	runningLock = "running"
	// pidLock is a record lock of the supervisor's own, which lets the kernel name its process.
	pidLock = "pid"
)

// The files that a supervisor is started with.
const (
	starterFD = 3 + iota
	lockFD
	listenerFD
)

const (
	bootTimeout = 60 * time.Second
	killAfter   = 10 * time.Second
	stopTimeout = 20 * time.Second
)

// Spawn runs this program as a daemon under the name program, and waits for its [Process.Ready].
// The message travels on a socket, because it may hold secrets.
func Spawn[T any](dir Dir, program string, env []string, message T) error {
	lock, err := os.OpenFile(dir.File(runningLock), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return fmt.Errorf("the sandbox is already running: %w", err)
	}
	listener, err := wire.Listen(dir.socket())
	if err != nil {
		return err
	}
	defer listener.Close()
	log, err := os.OpenFile(dir.File("log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	conn, theirs, err := wire.Pair()
	if err != nil {
		return err
	}
	defer conn.Close()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	daemon := &exec.Cmd{
		Path: self, Args: []string{program, string(dir)}, Dir: "/", Env: env, Stderr: log,
		ExtraFiles: []*os.File{theirs, lock, listener}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = daemon.Start()
	theirs.Close()
	if err != nil {
		return fmt.Errorf("starting the supervisor: %w", err)
	}
	go daemon.Wait() //nolint:errcheck // It only reaps.
	failure, _, err := wire.Call[wire.Failure](conn, bootTimeout, message)
	if err != nil {
		_ = daemon.Process.Kill()
		text, _ := os.ReadFile(log.Name())
		return fmt.Errorf("the supervisor did not start: %w\n%.4000s", err, strings.TrimSpace(string(text)))
	}
	return failure.Err()
}

// A Process is the daemon's side of [Spawn].
type Process struct {
	// Lock marks the instance as running for as long as any process holds it.
	Lock    *os.File
	starter wire.Conn
}

// Started takes over the files from [Spawn], and returns its message.
func Started[T any]() (p Process, message T, err error) {
	// A pipe that acq's caller left open would otherwise be held for the life of the sandbox.
	for _, fd := range inherited() {
		if fd > listenerFD {
			unix.Close(fd)
		}
	}
	KeepFromChildren()
	unix.Umask(0o077)
	p.Lock = os.NewFile(lockFD, "lock")
	// Never closed: the lock must last as long as the process.
	pid, err := unix.Open(Dir(os.Args[1]).File(pidLock), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err == nil {
		// The last supervisor lets go of this lock a moment after the other.
		err = unix.FcntlFlock(uintptr(pid), unix.F_SETLKW, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	if err != nil {
		return p, message, err
	}
	if p.starter, err = wire.FromFile(os.NewFile(starterFD, "starter")); err != nil {
		return p, message, err
	}
	message, _, err = wire.Receive[T](p.starter)
	return p, message, err
}

// A Life is one boot of a guest, as its supervisor's process sees it.
type Life interface {
	// Ended returns a channel that is closed when the guest has ended.
	Ended() <-chan struct{}
	// Finish is the last that the process does, whether the guest has ended or the supervisor is told to.
	Finish()
}

// Run is the whole of a process from [Spawn], and returns its exit status.
func Run[T any, L Life](boot func(T) (L, error)) int {
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	process, message, err := Started[T]()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer process.Lock.Close()
	life, err := boot(message)
	if process.Ready(err); err != nil {
		return 1
	}
	select {
	case <-terminate:
	case <-life.Ended():
	}
	life.Finish()
	return 0
}

// inherited lists the open files that the process was started with, beyond the standard three.
func inherited() (descriptors []int) {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		// What Go has opened is marked close-on-exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			descriptors = append(descriptors, fd)
		}
	}
	return descriptors
}

// KeepFromChildren keeps the files that this process has inherited from the daemons that it starts.
func KeepFromChildren() {
	for _, fd := range inherited() {
		unix.CloseOnExec(fd)
	}
}

// Ready ends the wait of [Spawn], with the result of the boot.
func (p Process) Ready(result error) {
	_ = wire.Send(p.starter, wire.Fail(result)) // A starter that was killed is replaced by the next apply.
	p.starter.Close()
}

// Stop ends the supervisor in dir, if there is one, and returns once it and its guest are gone.
func Stop(ctx context.Context, dir Dir) error {
	lock, err := os.Open(dir.File(runningLock))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	var sent syscall.Signal
	for start := time.Now(); time.Since(start) < stopTimeout && ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if err := unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return errors.Join(err, unix.Flock(int(lock.Fd()), unix.LOCK_UN))
		}
		signal := syscall.SIGTERM
		if time.Since(start) > killAfter {
			signal = syscall.SIGKILL
		}
		if signal != sent && dir.signal(signal) {
			sent = signal
		}
	}
	return errors.Join(errors.New("the sandbox's processes do not end"), ctx.Err())
}

// pid returns the supervisor's process ID, or 0.
func (d Dir) pid() int {
	lock, err := os.Open(d.File(pidLock))
	if err != nil {
		return 0
	}
	defer lock.Close()
	owner := &unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(lock.Fd(), unix.F_GETLK, owner) != nil || owner.Type == unix.F_UNLCK {
		return 0
	}
	return int(owner.Pid)
}

func (d Dir) signal(signal syscall.Signal) bool {
	pid := d.pid()
	if pid <= 0 {
		return false
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // It fails only on Windows.
	// Asked again now that the process is pinned, in case its number was reused in between.
	return d.pid() == pid && process.Signal(signal) == nil
}

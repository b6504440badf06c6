//go:build linux

package guest

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"acq/drivers/local/confine"
)

// gracePeriod is how long processes get to end by themselves.
const gracePeriod = 5 * time.Second

// processes starts every process of a guest, confined, and reaps all that end.
type processes struct {
	confined chan func()

	mutex   sync.Mutex
	waiting map[int]chan<- int
}

func startProcesses(setIDs confine.SetIDs) (*processes, error) {
	p := &processes{confined: make(chan func()), waiting: map[int]chan<- int{}}
	ready := make(chan error)
	go func() {
		runtime.LockOSThread()
		ready <- confine.Thread(setIDs)
		for run := range p.confined {
			run()
		}
	}()
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			p.reap()
		}
	}()
	return p, <-ready
}

// start starts a program, and later sends its exit status.
func (p *processes) start(program string, argv []string, attributes *syscall.ProcAttr, status chan<- int) (pid int, err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	started := make(chan struct{})
	p.confined <- func() {
		pid, err = syscall.ForkExec(program, argv, attributes)
		close(started)
	}
	if <-started; err == nil {
		p.waiting[pid] = status
	}
	return pid, err
}

// reap collects the processes that have ended, and reports whether any is left.
func (p *processes) reap() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		if waiter, waited := p.waiting[pid]; waited {
			waiter <- confine.ExitStatus(status)
			delete(p.waiting, pid)
		}
	}
}

// endAll lets every process save its work. The kernel kills what is left when init exits.
func (p *processes) endAll() {
	// An interactive shell ignores TERM, but a daemon takes HUP as "reload", so TERM gets a head start.
	for _, stage := range []struct {
		signal syscall.Signal
		wait   time.Duration
	}{{syscall.SIGTERM, gracePeriod / 10}, {syscall.SIGHUP, gracePeriod}} {
		_ = syscall.Kill(-1, stage.signal)
		_ = syscall.Kill(-1, syscall.SIGCONT)
		for deadline := time.Now().Add(stage.wait); p.reap() && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
	}
}

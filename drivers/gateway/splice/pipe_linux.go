package splice

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A user has one quota of pipe memory, and past it every pipe that they make is tiny. io.Copy keeps a large
// pipe for as long as a connection is open, so a few dozen use it up. These are lent only while data moves,
// and only the first few are large.
const (
	largeSize    = 1 << 20
	fewPipes     = 4
	idleLifetime = time.Second
)

type pipe struct{ out, in int }

var openPipes atomic.Int32

var idle struct {
	sync.Mutex
	pipes    []pipe
	expiring bool
}

func takePipe() (pipe, error) {
	idle.Lock()
	defer idle.Unlock()
	if last := len(idle.pipes) - 1; last >= 0 {
		p := idle.pipes[last]
		idle.pipes = idle.pipes[:last]
		return p, nil
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return pipe{}, err
	}
	if openPipes.Add(1) <= fewPipes {
		_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, largeSize) // A smaller pipe is only slower.
	}
	return pipe{ends[0], ends[1]}, nil
}

// release takes back an empty pipe.
func (p pipe) release() {
	idle.Lock()
	defer idle.Unlock()
	if len(idle.pipes) == fewPipes {
		p.close()
		return
	}
	idle.pipes = append(idle.pipes, p)
	if !idle.expiring {
		idle.expiring = true
		time.AfterFunc(idleLifetime, closeIdlePipes)
	}
}

func closeIdlePipes() {
	idle.Lock()
	defer idle.Unlock()
	for _, p := range idle.pipes {
		p.close()
	}
	idle.pipes, idle.expiring = nil, false
}

func (p pipe) close() {
	openPipes.Add(-1)
	unix.Close(p.out)
	unix.Close(p.in)
}

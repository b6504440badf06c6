package splice

import (
	"cmp"
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	pipeSize = 1 << 20
	flags    = unix.SPLICE_F_MOVE | unix.SPLICE_F_NONBLOCK
)

type pipe struct{ out, in int }

// idle holds empty pipes. io.Copy would keep one for as long as a connection is open, and a few dozen of
// those use up the user's quota of pipe memory, which shrinks every other pipe that the user makes.
var idle = make(chan pipe, 2)

func takePipe() (pipe, error) {
	select {
	case p := <-idle:
		return p, nil
	default:
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return pipe{}, err
	}
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, pipeSize) // A smaller pipe is only slower.
	return pipe{ends[0], ends[1]}, nil
}

func (p pipe) release() {
	select {
	case idle <- p:
	default:
		p.close()
	}
}

func (p pipe) close() {
	unix.Close(p.out)
	unix.Close(p.in)
}

// Copy moves bytes until it has moved limit or src ends, and returns their number.
func Copy(dst, src Conn, limit int64) (moved int64, err error) {
	to, toErr := dst.SyscallConn()
	from, fromErr := src.SyscallConn()
	if err := cmp.Or(toErr, fromErr); err != nil {
		return 0, err
	}
	for moved < limit {
		p, held, err := fill(from, int(min(limit-moved, pipeSize)))
		if held == 0 {
			return moved, err
		}
		if err := p.drain(to, held); err != nil {
			p.close()
			return moved, err
		}
		p.release()
		moved += int64(held)
	}
	return moved, nil
}

// fill waits for data, and returns a pipe that holds some. At the end of the stream there is no pipe.
func fill(from syscall.RawConn, most int) (p pipe, held int, err error) {
	waitErr := from.Read(func(socket uintptr) bool {
		if p, err = takePipe(); err != nil {
			return true
		}
		if held, err = move(int(socket), p.in, most); held == 0 {
			p.release()
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	return p, held, cmp.Or(waitErr, err)
}

func (p pipe) drain(to syscall.RawConn, held int) (err error) {
	waitErr := to.Write(func(socket uintptr) bool {
		for err = nil; held > 0 && err == nil; {
			var moved int
			moved, err = move(p.out, int(socket), held)
			held -= moved
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	return cmp.Or(waitErr, err)
}

func move(from, to, most int) (int, error) {
	for {
		moved, err := unix.Splice(from, nil, to, nil, most, flags)
		if !errors.Is(err, unix.EINTR) {
			return max(int(moved), 0), err
		}
	}
}

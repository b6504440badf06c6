package splice

import (
	"cmp"
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Copy moves bytes until it has moved limit or src ends, and returns their number.
func Copy(dst, src Conn, limit int64) (moved int64, err error) {
	to, toErr := dst.SyscallConn()
	from, fromErr := src.SyscallConn()
	if err := cmp.Or(toErr, fromErr); err != nil {
		return 0, err
	}
	var pace pacer
	for moved < limit {
		p, held, err := fill(from, int(min(limit-moved, largeSize)))
		if held == 0 {
			return moved, err
		}
		if err := p.drain(to, held); err != nil {
			p.close()
			return moved, err
		}
		p.release()
		if moved += int64(held); moved < limit {
			pace.after(held)
		}
	}
	return moved, nil
}

// A pacer lets the data of a very fast stream gather. Waking for each small piece costs more than moving it.
type pacer struct {
	since time.Time
	bytes int
	fast  bool
}

func (p *pacer) after(moved int) {
	const (
		period     = 5 * time.Millisecond
		fastBytes  = 2 << 20 // In one period: 400 MB/s.
		smallPiece = 256 << 10
		pause      = 200 * time.Microsecond
	)
	if elapsed := time.Since(p.since); elapsed > period {
		*p = pacer{since: time.Now(), fast: p.bytes > fastBytes && elapsed < 2*period}
	}
	if p.bytes += moved; p.fast && moved < smallPiece {
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(pause))), nil) // Go's timers are too coarse. Waking early is harmless.
	}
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
		moved, err := unix.Splice(from, nil, to, nil, most, unix.SPLICE_F_MOVE|unix.SPLICE_F_NONBLOCK)
		if !errors.Is(err, unix.EINTR) {
			return max(int(moved), 0), err
		}
	}
}

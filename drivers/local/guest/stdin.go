//go:build linux

package guest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"acq/drivers/supervisor/wire"
)

// A feeder copies standard input to a command. As on the host, a command that does not read its input
// leaves it for the next one, so `while read line; do acq exec …; done` sees every line.
type feeder struct {
	// pipe is the end that is written, and theirs the one that the command reads.
	pipe, theirs *os.File
	source       io.Reader

	mutex sync.Mutex
	// settle, if set, leaves the source just past what the command read.
	settle func()
}

func feed(pipe, theirs *os.File, source io.Reader, isPipe bool) *feeder {
	f := &feeder{pipe: pipe, theirs: theirs, source: source}
	kind := fs.ModeIrregular
	file, isFile := source.(*os.File)
	if isFile && isPipe {
		if info, err := file.Stat(); err == nil {
			kind = info.Mode().Type()
		}
	}
	switch {
	case source == nil:
		pipe.Close()
	case kind.IsRegular():
		f.copyFile(file)
	case kind == fs.ModeNamedPipe:
		go func() {
			f.offerFirstBytes(file)
			f.copyRest()
		}()
	default:
		go f.copyRest()
	}
	return f
}

// copyRest returns how much it has sent. A command need not read its input, so a failure only ends that.
// Nothing is spliced, which would hand the guest the very pages of a host's file.
func (f *feeder) copyRest() (sent int64) {
	defer f.pipe.Close()
	for flow := newFlow(f.pipe); ; {
		size, readErr := f.source.Read(flow.buffer)
		size, writeErr := f.pipe.Write(flow.buffer[:size])
		if sent += int64(size); readErr != nil || writeErr != nil {
			return sent
		}
		flow.count(size)
	}
}

func (f *feeder) copyFile(file *os.File) {
	start, _ := file.Seek(0, io.SeekCurrent)
	sent := make(chan int64, 1)
	f.settle = func() {
		size := <-sent
		_, _ = file.Seek(start+size-f.unread(), io.SeekStart)
	}
	go func() { sent <- f.copyRest() }()
}

// offerFirstBytes shows the command what is waiting in source, and takes it from there only once it is read.
func (f *feeder) offerFirstBytes(source *os.File) {
	raw, err := f.pipe.SyscallConn()
	if err != nil {
		return
	}
	from := wire.Descriptor(source)
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(from), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	var offered int64
	f.mutex.Lock()
	_ = raw.Control(func(to uintptr) {
		// A pipe of one page can be written again only when it is empty.
		if _, err := unix.FcntlInt(to, unix.F_SETPIPE_SZ, 1); err == nil {
			offered, _ = unix.Tee(from, int(to), os.Getpagesize(), unix.SPLICE_F_NONBLOCK)
		}
	})
	f.settle = func() { _, _ = io.CopyN(io.Discard, source, max(offered-f.unread(), 0)) }
	f.mutex.Unlock()
	err = raw.Write(func(to uintptr) bool {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(to), Events: unix.POLLOUT}}, 0); ready <= 0 {
			return false
		}
		_, _ = unix.FcntlInt(to, unix.F_SETPIPE_SZ, usualPipe) // A smaller pipe is only slower.
		return true
	})
	if err != nil {
		f.source = io.MultiReader() // The command has ended.
		return
	}
	f.settleOnce()
}

// unread must be asked only once nothing more is being written.
func (f *feeder) unread() int64 {
	size, _ := unix.IoctlGetInt(wire.Descriptor(f.theirs), unix.TIOCINQ)
	return int64(size)
}

func (f *feeder) settleOnce() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.settle != nil {
		f.settle()
		f.settle = nil
	}
}

// finish is called when the command has ended.
func (f *feeder) finish() {
	f.pipe.Close()
	f.settleOnce()
}

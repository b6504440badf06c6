//go:build linux

package guest

import (
	"os"

	"golang.org/x/sys/unix"
)

// The sizes of a pipe, and of its copier's buffer. Only a stream that has proved long gets the larger,
// since a user has one quota of pipe memory.
const (
	usualPipe  = 64 << 10
	bulkPipe   = 1 << 20
	longStream = 4 << 20
)

// A flow is the buffer of one stream, which grows along with its pipe, so that both ends wake less often.
type flow struct {
	pipe   *os.File
	buffer []byte
	moved  int
}

func newFlow(pipe *os.File) *flow { return &flow{pipe: pipe, buffer: make([]byte, usualPipe)} }

// count notes bytes that have passed, and that the buffer no longer holds.
func (f *flow) count(size int) {
	if len(f.buffer) != usualPipe {
		return
	}
	if f.moved += size; f.moved > longStream {
		f.buffer = make([]byte, bulkPipe/4)
		resizePipe(f.pipe, bulkPipe)
	}
}

// resizePipe may fail, since a smaller pipe is only slower, and a terminal is none.
func resizePipe(pipe *os.File, size int) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size) })
	}
}

// Package splice moves bytes between sockets. On Linux they stay in the kernel,
// and a connection that is waiting for data holds no buffer.
package splice

import (
	"io"
	"net"
	"syscall"
)

// Conn is a stream socket.
type Conn interface {
	net.Conn
	syscall.Conn
}

// All is the limit for a [Copy] that runs until its source ends.
const All = 1<<63 - 1

// Move is [Copy] for connections that need not both be plain sockets.
func Move(dst, src net.Conn, limit int64) (int64, error) {
	to, toSocket := dst.(Conn)
	from, fromSocket := src.(Conn)
	if toSocket && fromSocket {
		return Copy(to, from, limit)
	}
	return io.Copy(dst, io.LimitReader(src, limit))
}

// Package splice moves bytes between sockets. On Linux they stay in the kernel,
// and a connection that is waiting for data holds no buffer.
package splice

import (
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

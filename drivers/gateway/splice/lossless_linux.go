package splice

import (
	"cmp"
	"syscall"

	"golang.org/x/sys/unix"
)

// CongestionControl is the simplest, for a link that loses nothing. The host's may be BBR, whose pacing costs timers.
const CongestionControl = "reno"

// Lossless tunes a TCP socket, before it connects or listens, for a link inside this machine.
func Lossless(raw syscall.RawConn) (err error) {
	controlErr := raw.Control(func(socket uintptr) {
		err = unix.SetsockoptString(int(socket), unix.SOL_TCP, unix.TCP_CONGESTION, CongestionControl)
	})
	return cmp.Or(controlErr, err)
}

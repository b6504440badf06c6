//go:build unix

package main

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"acq/drivers"
)

func guestSignals() map[os.Signal]drivers.Signal {
	return map[os.Signal]drivers.Signal{
		unix.SIGHUP: drivers.SignalHangUp, unix.SIGINT: drivers.SignalInterrupt, unix.SIGQUIT: drivers.SignalQuit,
		unix.SIGUSR1: drivers.SignalUser1, unix.SIGUSR2: drivers.SignalUser2, unix.SIGTERM: drivers.SignalTerminate,
		unix.SIGWINCH: resize,
	}
}

// inForeground is also true of a terminal that does not control acq, which can always be read.
func inForeground(terminal *os.File) bool {
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err != nil || group == unix.Getpgrp()
}

// dieOfInterrupt returns only if acq's caller has it ignore that signal.
func dieOfInterrupt() {
	_ = unix.Kill(os.Getpid(), unix.SIGINT)
	time.Sleep(100 * time.Millisecond)
}

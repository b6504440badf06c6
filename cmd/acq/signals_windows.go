package main

import (
	"os"

	"acq/drivers"
)

func guestSignals() map[os.Signal]drivers.Signal {
	return map[os.Signal]drivers.Signal{os.Interrupt: drivers.SignalInterrupt}
}

// inForeground is always true: a console has no background jobs.
func inForeground(*os.File) bool { return true }

// dieOfInterrupt returns: there, an exit status is all that a caller sees.
func dieOfInterrupt() {}

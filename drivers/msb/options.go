// Package msb runs sandboxes as microVMs, through microsandbox's command-line tool.
//
// msb creates, boots and removes them. All else goes through its SSH server, over a pipe: that gives a terminal,
// signals and the guest's loopback, and keeps a guest's exit status apart from msb's own.
package msb

// Name is the driver's name.
const Name = "msb"

// Options are what the driver needs to know of the user.
type Options struct {
	// Dir holds what acq keeps beside msb's own catalog, and CacheDir what it can find out again.
	Dir, CacheDir string
	// Environ is the caller's. msb gets only the part that concerns it.
	Environ []string
	// Trace, if set, hears of each call to msb.
	Trace func(string)
}

package drivers

import (
	"io"
	"strings"

	"acq/kits"
)

// A Command runs in a guest. Its status is its exit code, 128 plus the signal that ended it,
// 127 if it was not found, or 126 if it could not be run.
type Command struct {
	Argv []string
	User kits.User
	// Dir is empty for the user's home.
	Dir string
	// Env is added to the guest's own; nothing of the caller's is passed.
	Env map[string]string

	// A nil Stdin is empty; a nil Stdout or Stderr discards.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Merged sends standard error to Stdout, in the order written.
	Merged bool
	// Terminal, if set, gives the command a terminal, which Stdin feeds and Stdout shows.
	Terminal *Terminal
	// Signals are sent to the command's process group.
	Signals <-chan Signal
	// Session marks a person's command, which a plan warns about ending.
	Session bool
}

// Terminal gives a guest's terminal its size.
type Terminal struct {
	Size    WindowSize
	Resized <-chan WindowSize
}

// WindowSize is a terminal's size in characters.
type WindowSize struct{ Rows, Columns uint16 }

// Signal is a signal by its number on Linux, which every guest runs.
type Signal int

// The signals that acq sends.
const (
	SignalHangUp    Signal = 1
	SignalInterrupt Signal = 2
	SignalQuit      Signal = 3
	SignalUser1     Signal = 10
	SignalUser2     Signal = 12
	SignalTerminate Signal = 15
	SignalUrgent    Signal = 23
)

// Getenv returns a variable from a list of NAME=VALUE, or "".
func Getenv(environ []string, name string) string {
	for _, entry := range environ {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// SteersNetwork reports whether a NAME=VALUE sets the host's proxy or trust store.
func SteersNetwork(entry string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
	return strings.HasSuffix(name, "_PROXY") || strings.HasPrefix(name, "SSL_CERT_")
}

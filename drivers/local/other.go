//go:build !linux

package local

import (
	"errors"

	"acq/drivers"
)

// New fails, since namespaces are Linux's.
func New(Options) (drivers.Driver, error) {
	return nil, errors.New("the local driver needs Linux")
}

// Main returns at once: only on Linux is acq also a sandbox's own processes.
func Main() {}

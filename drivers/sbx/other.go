//go:build !linux && !darwin

package sbx

import (
	"errors"

	"acq/drivers"
)

// New fails, since a sandbox's supervisor needs Unix.
func New(Options) (drivers.Driver, error) {
	return nil, errors.New("the sbx driver needs Linux or macOS")
}

// Main returns at once: no supervisor runs here.
func Main() {}

//go:build linux

package local

import (
	"io"
	"os"
	"path/filepath"

	"acq/drivers/local/confine"
	"acq/drivers/local/guest"
)

// The names under which acq runs itself.
const (
	supervisorName = "acq-supervisor"
	initName       = "acq-init"
	sweeperName    = "acq-sweep"
	waiterName     = "acq-wait"
)

// Main must be called first by a program that uses the driver.
// It returns unless the process was started as one of a sandbox's own.
func Main() {
	switch filepath.Base(os.Args[0]) {
	case supervisorName:
		os.Exit(supervise())
	case initName:
		os.Exit(guest.Init())
	case "sudo":
		os.Exit(confine.Sudo(os.Args[1:]))
	case sweeperName:
		os.Exit(sweep(os.Args[1]))
	case waiterName:
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}
}

// Package kvm says whether the user can run microVMs.
package kvm

import (
	"errors"
	"os"
	"runtime"
)

// Device is where Linux offers virtualisation.
const Device = "/dev/kvm"

// Check opens device, on Linux. Its error names the fix.
func Check(device string) error {
	if runtime.GOOS != "linux" {
		return nil
	}
	file, err := os.OpenFile(device, os.O_RDWR, 0)
	switch {
	case errors.Is(err, os.ErrPermission):
		return errors.New("you may not use /dev/kvm; run `sudo usermod -aG kvm $USER`, and log in again")
	case err != nil:
		return errors.New("this machine has no /dev/kvm; turn virtualisation on in its firmware, or nested virtualisation for a virtual machine")
	}
	return file.Close()
}

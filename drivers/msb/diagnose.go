//go:build linux || darwin

package msb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"acq/drivers"
)

func checkVirtualization() error {
	if runtime.GOOS != "linux" {
		return nil
	}
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	switch {
	case errors.Is(err, os.ErrPermission):
		return errors.New("you may not use /dev/kvm; run `sudo usermod -aG kvm $USER`, and log in again")
	case err != nil:
		return errors.New("this machine has no /dev/kvm; turn virtualisation on in its firmware, or nested virtualisation for a virtual machine")
	}
	return device.Close()
}

// Diagnose boots nothing, since that would pull an image.
func (d *driver) Diagnose(ctx context.Context) []drivers.Finding {
	finding := drivers.Finding{Subject: Name}
	_, err := d.Capabilities(ctx)
	if err == nil {
		if err = d.msb.Do(ctx, "ls"); err != nil {
			finding.Fix = "`msb doctor` says more."
		}
	}
	if errors.Is(err, errMissing) {
		finding.Fix = "For microVMs, put microsandbox 0.6.18 on your PATH, from https://github.com/superradcompany/microsandbox/releases"
	}
	if finding.OK = err == nil; finding.OK {
		finding.Detail = fmt.Sprintf("%s is version %s, and its catalog opens", d.msb.Path, d.version)
	} else {
		finding.Detail = err.Error()
	}
	return []drivers.Finding{finding}
}

//go:build linux || darwin

package msb

import (
	"context"
	"errors"
	"fmt"

	"acq/drivers"
)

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

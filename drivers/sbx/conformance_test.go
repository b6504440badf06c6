//go:build linux || sbx

package sbx

import (
	"os"
	"testing"

	"acq/drivers"
	"acq/drivers/conformance"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T) drivers.Driver {
		dir, err := os.MkdirTemp("", "sbx") //nolint:usetesting // Sockets need a short path.
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { os.RemoveAll(dir) })
		driver, err := New(Options{Dir: dir, CacheDir: dir, Environ: environ(t)})
		if err != nil {
			t.Fatal(err)
		}
		return driver
	})
}

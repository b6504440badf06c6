//go:build msb

package msb

import (
	"os"
	"testing"

	"acq/drivers"
	"acq/drivers/conformance"
)

func TestMain(m *testing.M) {
	Main()
	os.Exit(m.Run())
}

// TestConformance needs the host of testdata/msb/host.sh.
func TestConformance(t *testing.T) {
	dir, err := os.MkdirTemp("", "msb") //nolint:usetesting // Sockets need a short path.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	conformance.Run(t, func(t *testing.T) drivers.Driver {
		driver, err := New(Options{Dir: dir, CacheDir: dir, Environ: os.Environ()})
		if err != nil {
			t.Fatal(err)
		}
		return driver
	})
}

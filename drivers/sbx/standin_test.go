//go:build linux && !sbx

package sbx

import (
	"os"
	"testing"

	"acq/drivers/local"
	"acq/drivers/sbx/standin"
)

func TestMain(m *testing.M) {
	Main()
	local.Main()
	standin.Main()
	Device = os.DevNull
	os.Exit(m.Run())
}

// environ has an sbx of the test's own.
func environ(t *testing.T) []string {
	home := t.TempDir()
	bin, err := standin.Install(home)
	if err != nil {
		t.Fatal(err)
	}
	return []string{"HOME=" + home, "PATH=" + bin}
}

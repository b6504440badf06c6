//go:build sbx

package sbx

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	Main()
	os.Exit(m.Run())
}

// environ has the user's own sbx.
func environ(*testing.T) []string { return os.Environ() }

//go:build linux && sbx

package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"acq/kits/program"
)

// TestOnRealSBX needs an sbx that is signed in, with the policy deny-all. It changes nothing but sandboxes of its own.
func TestOnRealSBX(t *testing.T) {
	path, err := exec.LookPath("sbx")
	if err != nil {
		t.Fatal(err)
	}
	// A script has a home of its own, and sbx needs the user's.
	wrapper := []string{"env"}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name == "HOME" || name == "DBUS_SESSION_BUS_ADDRESS" || strings.HasPrefix(name, "XDG_") {
			wrapper = append(wrapper, entry)
		}
	}
	script := "#!/bin/sh\nunset DBUS_SESSION_BUS_ADDRESS\nexec " + program.QuoteAll(append(wrapper, path)) + ` "$@"`
	runOnSBX(t, []string{repository + "/testdata/sbx/script/api-client.txtar"}, func(home string) (string, error) {
		if err := os.Mkdir(home+"/bin", 0o700); err != nil {
			return "", err
		}
		return home + "/bin", os.WriteFile(home+"/bin/sbx", []byte(script), 0o700)
	}, "# ")
}

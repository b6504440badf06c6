//go:build linux

package local

import (
	"os"
	"strings"
	"testing"

	"acq/drivers"
	"acq/drivers/conformance"
)

func TestMain(m *testing.M) {
	Main()
	os.Exit(m.Run())
}

func open(t *testing.T) drivers.Driver {
	driver, err := New(Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	return driver
}

func TestConformance(t *testing.T) { conformance.Run(t, open) }

func TestDiagnoseBootsASandboxAndLeavesNothing(t *testing.T) {
	driver := open(t)
	if findings := driver.Diagnose(t.Context()); !findings[0].OK {
		t.Errorf("got %+v", findings)
	}
	if left, err := driver.List(t.Context(), "", nil); len(left) > 0 || err != nil {
		t.Errorf("left %+v, %v", left, err)
	}
}

func TestFixNamesAppArmorOnlyWhereItRestricts(t *testing.T) {
	restricted := func(name string) string { return map[string]string{appArmorSwitch: "1"}[name] }
	if fix := bootFix(restricted, "/opt/my tools/acq"); !strings.Contains(fix, `profile acq "/opt/my tools/acq" flags=(unconfined) {`+"\n    userns,") {
		t.Errorf("got:\n%s", fix)
	}
	if fix := bootFix(func(string) string { return "" }, "/usr/bin/acq"); strings.Contains(fix, "AppArmor") {
		t.Errorf("got:\n%s", fix)
	}
}

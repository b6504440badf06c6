package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func within(path, folder string) bool { return strings.HasPrefix(path+"/", "acq/"+folder+"/") }

// Data flows one way, from the file to a driver, and the planner has no means of I/O.
func TestImportRule(t *testing.T) {
	mayImport := map[string][]string{
		"kits":    {"kits"},
		"spec":    {"kits", "spec"},
		"drivers": {"kits", "spec", "drivers"},
		"state":   {"kits", "spec", "state"},
		"plan":    {},
		"apply":   {"kits", "spec", "state", "plan"},
		"cmd":     {"kits", "spec", "drivers", "state", "plan", "apply", "cmd"},
	}
	// These hold only values. Any package after them in the flow may use them, and they use only each other.
	plain := []string{"acq/kits", "acq/kits/netrule", "acq/spec", "acq/drivers", "acq/state/record", "acq/plan"}
	withIO := []string{"os", "os/exec", "net", "net/http", "syscall", "io/fs", "path/filepath", "crypto/rand", "math/rand/v2"}

	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "acq/...").Output()
	if err != nil || !strings.Contains(string(listing), "acq/plan ") {
		t.Fatalf("go list: %v\n%s", err, listing)
	}
	for line := range strings.Lines(string(listing)) {
		words := strings.Fields(line)
		importer, folder := words[0], strings.Split(words[0], "/")[1]
		allowed, known := mayImport[folder]
		if !known {
			t.Errorf("%s is in no known folder", importer)
		}
		for _, imported := range words[1:] {
			ours, isPlain := strings.HasPrefix(imported, "acq/"), slices.Contains(plain, imported)
			switch {
			case slices.Contains(plain, importer) && (slices.Contains(withIO, imported) || ours && !isPlain):
				t.Errorf("%s must do no I/O, and imports %s", importer, imported)
			case !ours, isPlain && slices.Contains([]string{"state", "plan", "apply"}, folder) && imported != "acq/plan":
			case !slices.ContainsFunc(allowed, func(f string) bool { return within(imported, f) }):
				t.Errorf("%s may not import %s", importer, imported)
			}
		}
	}
}

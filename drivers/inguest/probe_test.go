//go:build linux || darwin

package inguest

import (
	"slices"
	"strings"
	"testing"

	"acq/drivers"
)

func FuzzAnswer(f *testing.F) {
	digest := strings.Repeat("a", 64)
	f.Add("boot x\nmode 644 /a\n" + digest + "  /a\nmode 600 /unasked\ndead other\ndead kit.1\ngone /s\n\\" + digest + "  \\\\")
	probe := drivers.Probe{Files: []string{"/a"}, Services: []string{"kit.1"}}
	f.Fuzz(func(t *testing.T, output string) {
		answer := parseAnswer(output, probe, nil)
		for name, state := range answer.Files {
			if name != "/a" || strings.Trim(string(state.Digest), "0123456789abcdef") != "" {
				t.Errorf("it reports %q as %+v", name, state)
			}
		}
		if slices.ContainsFunc(answer.DeadServices, func(name string) bool { return name != "kit.1" }) || len(answer.GoneSockets) > 0 {
			t.Errorf("it reports what was not asked: %+v", answer)
		}
	})
}

//go:build linux || darwin

package sbx

import (
	"slices"
	"testing"
)

// FuzzPolicy requires that nothing which a listing allows goes unseen, since acq removes or reports only what it sees.
func FuzzPolicy(f *testing.F) {
	f.Add(`notice
{"rules":[{"id":"a","scope":"global","resource_type":"network","decision":"allow","resources":["a.org"],"provenance":{"created_via":"default"}},
{"id":"b","scope":"sandbox:box","resource_type":"network","decision":"allow","resources":["b.org:443"],"layer":"local"},
{"id":"c","scope":"sandbox:box","resource_type":"http","decision":"allow","status":"inactive"},
{"id":"default-deny-all","scope":"global","resource_type":"network","decision":"deny","resources":["**"],"origin":"org"}]}`)
	f.Fuzz(func(t *testing.T, output string) {
		stored, err := parseList[storedRule]([]byte(output), "rules")
		if err != nil {
			return
		}
		host, err := readPolicy(stored)
		if err != nil {
			return
		}
		for _, rule := range stored {
			if rule.Type != "network" || rule.Decision == "deny" || rule.Status == "inactive" || rule.ID == "default-deny-all" {
				continue
			}
			seen := slices.Concat(host.preset, host.added)
			for name, own := range host.scoped {
				if rule.Scope == "sandbox:"+name {
					seen = own.allow
					if len(own.callsTo(rules{}, name)) == 0 {
						t.Errorf("no call removes %+v", rule)
					}
				}
			}
			if len(rule.Resources) == 0 || len(without(rule.Resources, seen)) > 0 {
				t.Errorf("%+v is not in %+v", rule, host)
			}
		}
	})
}

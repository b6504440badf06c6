package spec_test

import (
	"testing"

	"acq/kits/netrule"
	"acq/spec"
)

func TestBalancedHostsAreCanonicalNamesInOrder(t *testing.T) {
	var previous netrule.Rule
	for _, rule := range spec.BalancedHosts() {
		parsed, err := netrule.Parse(string(rule))
		if _, address := rule.Addresses(); parsed != rule || address || rule <= previous {
			t.Errorf("%s, after %s, parses as %s, %v", rule, previous, parsed, err)
		}
		previous = rule
	}
}

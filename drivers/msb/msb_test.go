//go:build linux || darwin

package msb

import (
	"strings"
	"testing"

	"acq/kits/netrule"
	"acq/spec"
)

func TestVersionGate(t *testing.T) {
	for output, accepted := range map[string]bool{
		"msb 0.6.15\n": true, "notice\r\nmsb 0.6.18\r\n": true, "msb 0.7.3": true, "msb 0.7.16": true,
		"msb 0.6.9": false, "msb 0.7.0": false, "msb 0.7.2": false, "msb 0.7.0-rc.1": false, "msb 0.8.0": false, "msb 1.0.0": false, "msb": false, "": false,
	} {
		version, err := parseVersion(output)
		if err == nil {
			err = version.check()
		}
		if (err == nil) != accepted {
			t.Errorf("%q: %v", output, err)
		}
	}
}

func TestRules(t *testing.T) {
	const guard = "deny@host deny@private deny@loopback deny@link-local deny@multicast deny@0.0.0.0/8 deny@192.0.0.0/24 deny@198.18.0.0/15 deny@240.0.0.0/4"
	for _, test := range []struct {
		network spec.Network
		tunnel  bool
		want    string
		lifted  bool
	}{
		{spec.Network{Tier: spec.Strict}, false, "deny@meta GUARD", false},
		{
			spec.Network{Baseline: []netrule.Rule{"*.example.org:443"}, Allow: []spec.Allowed{{Rule: "public:22"}, {Rule: "10.0.0.0/8:80"}}}, false,
			"deny@meta allow@domain=public:tcp:22 allow@suffix=example.org:tcp:443 GUARD allow@10.0.0.0/8:tcp:80", false,
		},
		{spec.Network{Allow: []spec.Allowed{{Rule: "[fd00::1]:22", Private: true}}}, false, "allow@[fd00::1/128]:tcp:22 deny@meta GUARD", true},
		{
			spec.Network{Allow: []spec.Allowed{{Rule: "100.64.0.1:22"}, {Rule: "100.64.0.0/9:22"}}}, true,
			"allow@100.64.0.1/32:tcp:22 deny@meta GUARD allow@100.64.0.0/9:tcp:22", true,
		},
	} {
		rules, lifted := rulesOf(test.network, test.tunnel)
		if got := strings.Replace(strings.Join(rules, " "), guard, "GUARD", 1); got != test.want || lifted != test.lifted {
			t.Errorf("got %s, %t\nwant %s, %t", got, lifted, test.want, test.lifted)
		}
	}
}

func FuzzInspection(f *testing.F) {
	const whole = `{"config":{"name":"box","network":{"policy":{"rules":[{"action":"deny","destination":"any","ports":[{"start":1,"end":2}]}]},` +
		`"secrets":{"secrets":[{"env_var":"A","allowed_hosts":["any",{"exact":"a"}]}]}}},"created_at":"then","name":"box","status":"Running"}`
	for cut := range len(whole) {
		if _, err := parseInspection([]byte(whole[:cut]), "box"); err == nil {
			f.Errorf("an answer cut off after %d bytes was accepted", cut)
		}
	}
	if found, err := parseInspection([]byte("a {notice}\n"+whole+"\nmore {"), "box"); err != nil || found.Config.secrets()["A"] != "a,any" {
		f.Errorf("among notices: %+v, %v", found, err)
	}
	f.Add([]byte(whole))
	f.Fuzz(func(t *testing.T, output []byte) {
		found, err := parseInspection(output, "box")
		if err == nil && found.CreatedAt == "" {
			t.Error("an answer with no identity was accepted")
		}
		if found.Config.fixedDifference(settings{rules: []string{"\n"}}) == "" {
			t.Error("rules that msb cannot have were taken to match")
		}
	})
}

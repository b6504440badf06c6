//go:build linux || darwin

package sbx

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"acq/drivers"
	"acq/kits/netrule"
	"acq/spec"
)

func FuzzListing(f *testing.F) {
	const rows = "[\n  {\n    \"name\": \"box\",\n    \"id\": \"AB\",\n    \"status\": \"running\",\n    \"workspaces\": []\n  }\n]"
	statusOf := func(output string) drivers.Status {
		sandboxes, err := parseList[sandbox]([]byte(output), "sandboxes")
		if err != nil {
			return drivers.Unknown
		}
		_, status, _ := find(sandboxes, drivers.Ref{Name: "box", Identity: "ab"})
		return status
	}
	for _, whole := range []string{rows, `{"sandboxes":` + rows + "}"} {
		for cut := range len(whole) {
			if status := statusOf(whole[:cut] + "\nnotice"); status != drivers.Unknown {
				f.Errorf("cut off after %d bytes, it is %s", cut, status)
			}
		}
	}
	for output, want := range map[string]drivers.Status{
		"[warn] {notice}\n" + rows + "\n[more": drivers.Running, `{"sandboxes":` + rows + "}": drivers.Running,
		"[]": drivers.Absent, `{"sandboxes":[]}`: drivers.Absent, `[{"name":"box","id":"cd"}]`: drivers.Foreign,
		"": drivers.Unknown, "null": drivers.Unknown, `{"items":[]}`: drivers.Unknown, `[{"title":"box"}]`: drivers.Unknown, `["box"]`: drivers.Unknown,
		`[{"name":"box","status":"running"}]`: drivers.Unknown, `[{"name":"box","id":"ab","state":"running"}]`: drivers.Unknown,
	} {
		if got := statusOf(output); got != want {
			f.Errorf("%q: got %s, want %s", output, got, want)
		}
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		if statusOf(output).Present() && !strings.Contains(strings.ToLower(output), "ab") && !strings.Contains(output, `\u`) {
			t.Error("it is present without its identity")
		}
	})
}

func TestTiersUnderTheHostsPolicy(t *testing.T) {
	const (
		allow    = `"scope":"global","resource_type":"network","decision":"allow",`
		deny     = `"scope":"global","resource_type":"network","decision":"deny",`
		preset   = `"provenance":{"created_via":"default"},`
		fallback = `{"id":"default-deny-all",` + deny + `"resources":["**"]}`
	)
	for rule, want := range map[string]string{
		fallback: "strict balanced open",
		`{"scope":"global","resource_type":"filesystem:write","decision":"allow","resources":["**"]}`: "strict balanced open",
		`{"scope":"sandbox:other","resource_type":"network","decision":"allow","resources":["**"]}`:   "strict balanced open",
		`{` + allow + preset + `"resources":["a.example"]}`:                                           "balanced open",
		`{` + allow + preset + `"resources":["**"]}`:                                                  "open",
		`{` + allow + `"resources":["a.example"]}`:                                                    "open",
		`{"id":"x","scope":"global","resource_type":"http","decision":"allow"}`:                       "open",
		`{` + deny + `"resources":["**"]}`:                                                            "strict",
		`{` + allow + `"origin":"org","resources":["a.example"]}`:                                     "",
		`{` + allow + `"layer":"remote","resources":["**"]}`:                                          "open",
		`{` + allow + `"status":"inactive","resources":["**"]}`:                                       "",
		`{` + allow + `"hosts":["**"]}`:                                                               "unknown",
		`{"effect":"allow"}`:                                                                          "unknown",
	} {
		var stored []storedRule
		if err := json.Unmarshal([]byte("["+rule+","+fallback+"]"), &stored); err != nil {
			t.Fatal(err)
		}
		got := []string{"unknown"}
		if host, err := readPolicy(stored); err == nil {
			got = slices.DeleteFunc([]string{"strict", "balanced", "open"}, func(tier string) bool {
				return host.capabilities().Refuses[drivers.Feature("the "+tier+" tier")] != ""
			})
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", rule, got, want)
		}
	}
}

func TestTheOpenTierDeniesWhatTheFileDoesNotName(t *testing.T) {
	machine := spec.Machine{
		Network: spec.Network{Tier: spec.Open, Allow: []spec.Allowed{{Rule: "10.0.0.1:22", Private: true}, {Rule: "192.168.0.1:22"}, {Rule: "plain.example:80"}}},
		Secrets: []spec.Secret{{Hosts: []netrule.Rule{"*.api.example:443", "plain.example:80"}}},
	}
	denied := hostPolicy{}.rulesFor(machine, false).deny
	for pattern, want := range map[string]bool{
		"10.0.0.0/8": false, "192.168.0.0/16": true, "169.254.0.0/16": true, "fc00::/7": true, "localhost": true,
		"api.example:80": true, "**.api.example:80": true, "plain.example:80": false,
	} {
		if slices.Contains(denied, pattern) != want {
			t.Errorf("%s: want %t in %q", pattern, want, denied)
		}
	}
}

func TestOnlyAllowPrivateOpensTheHost(t *testing.T) {
	machine := spec.Machine{Network: spec.Network{
		Tier: spec.Balanced, Baseline: []netrule.Rule{"a.example:443", "10.0.0.1:22", "localhost:22"},
		Allow: []spec.Allowed{{Rule: "localhost:5432", Private: true}, {Rule: "host.docker.internal:80"}},
	}}
	if got := (hostPolicy{}).rulesFor(machine, false).allow; !slices.Equal(got, []string{"a.example:443", "localhost:5432"}) {
		t.Errorf("it allows %q", got)
	}
}

func TestDockersListTakesNoSecretToPort80(t *testing.T) {
	machine := spec.Machine{Network: spec.Network{Tier: spec.Balanced}, Secrets: []spec.Secret{{Hosts: []netrule.Rule{"a.example:443"}}}}
	if got := (hostPolicy{preset: []string{"a.example"}}).rulesFor(machine, false).deny; !slices.Equal(got, []string{"a.example:80"}) {
		t.Errorf("it denies %q", got)
	}
}

func TestPatternsThatMayOverlap(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a.example:443", "A.example"}: true, {"**", "10.0.0.1"}: true, {"**.example:443", "*.a.example"}: true, {"*.a.example:80", "b.a.example"}: true,
		{"[2001:db8::1]:443", "2001:db8::1"}: true, {"10.0.0.0/8", "10.0.0.1"}: true,
		{"**.a.example:443", "a.example"}: false, {"**.a.example", "*.ba.example"}: false, {"a.example", "b.example"}: false,
	} {
		if mayOverlap(pair[0], pair[1]) != want || mayOverlap(pair[1], pair[0]) != want {
			t.Errorf("%q: want %t", pair, want)
		}
	}
}

func TestTheKitNamesThePinnedImageWithItsRegistry(t *testing.T) {
	digest, dir := "sha256:"+strings.Repeat("a", 64), t.TempDir()
	for image, want := range map[string]string{
		"debian:13": "docker.io/library/debian@" + digest, "ghcr.io/a/b:2": "ghcr.io/a/b@" + digest, "${{ kit.args.x }}": "",
	} {
		err := writeKit(dir, drivers.Config{Machine: spec.Machine{Image: image, ImageDigest: digest}})
		text, _ := os.ReadFile(dir + "/spec.yaml")
		if (err != nil) != (want == "") || err == nil && !strings.Contains(string(text), `"image": "`+want+`"`) {
			t.Errorf("%s: %v\n%s", image, err, text)
		}
	}
}

package policy

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"acq/kits/netrule"
	"acq/spec"
)

func TestCheckNamesTheRule(t *testing.T) {
	network := spec.Network{
		Tier:     spec.Balanced,
		Baseline: []netrule.Rule{"*.example.org:443", "example.net:443"},
		Allow: []spec.Allowed{
			{Rule: "*.corp.example:22", From: "kit.git"},
			{Rule: "10.0.0.0/8:5432", From: "allow"},
			{Rule: "10.0.0.1:5432", Private: true, From: "allow_private"},
			{Rule: "api.example.org:443", From: "secret.api"},
			{Rule: "xn--bcher-kva.example:443", From: "allow"},
		},
	}
	for _, c := range []struct {
		host string
		port uint16
		want Decision
	}{
		{"API.example.org.", 443, Decision{true, "api.example.org:443", "secret.api", "allowed by"}},
		{"a.b.example.org", 443, Decision{true, "*.example.org:443", "tier.balanced", "tier.balanced"}},
		{"bücher.example", 443, Decision{true, "xn--bcher-kva.example:443", "allow", ""}},
		{"git.corp.example", AnyPort, Decision{true, "*.corp.example:22", "kit.git", ""}},
		{"::ffff:10.0.0.1", 5432, Decision{true, "10.0.0.1:5432", "allow_private", ""}},
		{"10.0.0.2", 5432, Decision{false, "10.0.0.0/8:5432", "allow", "not public"}},
		{"git.corp.example", 443, Decision{Reason: "*.corp.example:22 (kit.git) allows another"}},
		{"www.example.net", 443, Decision{Reason: "no rule"}},
		{"badexample.org", 443, Decision{Reason: "no rule"}},
		{"a b.example.org", 443, Decision{Reason: "not a host name"}},
		{"*.example.org", 443, Decision{Reason: "not a host name"}},
	} {
		got := Check(network, false, c.host, c.port)
		if diff := cmp.Diff(c.want, got, cmpopts.IgnoreFields(got, "Reason")); diff != "" || !strings.Contains(got.Reason, c.want.Reason) {
			t.Errorf("%s:%d: %s\n%s", c.host, c.port, got.Reason, diff)
		}
	}
}

func TestWhichAnswersArePublic(t *testing.T) {
	open := spec.Network{Tier: spec.Open}
	for want, addresses := range map[[2]bool]string{
		{true, true}:  "192.175.48.1 172.32.0.1 100.128.0.1 2620:4f:8000::1 64:ff9b::192.175.48.1 ::ffff:192.175.48.1",
		{false, true}: "100.64.0.1 100.127.255.254",
		{false, false}: "0.0.0.0 127.0.0.2 10.0.0.1 172.31.0.1 192.168.0.1 169.254.0.1 198.19.0.1 192.0.2.1 224.0.0.1 255.255.255.255 " +
			":: ::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: 2001::1 2001:db8::1 fd00::1 fe80::1%eth0 ff02::1",
	} {
		for text := range strings.FieldsSeq(addresses) {
			allowed := func(tunnel bool) bool {
				return CheckAnswer(open, tunnel, "a.test", 443, netip.MustParseAddr(text)).Allowed
			}
			if got := [2]bool{allowed(false), allowed(true)}; got != want {
				t.Errorf("%s, without and with a tunnel: got %v, want %v", text, got, want)
			}
		}
	}
}

// Guests keep placeholders in their files, so these must be the same in every version.
func TestPlaceholderIsStable(t *testing.T) {
	if got := Placeholder("github"); got != "acq-placeholder-c0b0109d9439de57fe3cf03a" {
		t.Errorf("got %s", got)
	}
}

func TestNoSecretCanReplaceATrustVariable(t *testing.T) {
	for name := range TrustEnv("bundle") {
		if spec.CheckSecretEnv(name) == nil {
			t.Errorf("%s is not reserved", name)
		}
	}
}

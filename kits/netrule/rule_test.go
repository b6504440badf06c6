package netrule

import (
	"strings"
	"testing"
)

var canonical = map[string]Rule{
	"example.org":         "example.org:443",
	" Example.ORG.:22 ":   "example.org:22", //nolint:gocritic // The blanks are the test.
	"*.example.org":       "*.example.org:443",
	"bücher.example":      "xn--bcher-kva.example:443",
	"my_host":             "my_host:443",
	"192.0.2.1:80":        "192.0.2.1:80",
	"::ffff:192.0.2.1":    "192.0.2.1:443",
	"10.0.0.0/8:5432":     "10.0.0.0/8:5432",
	"2001:DB8::1":         "[2001:db8::1]:443",
	"[2001:db8::1]":       "[2001:db8::1]:443",
	"[2001:db8::/32]:853": "[2001:db8::/32]:853",
}

func TestParseCanonicalises(t *testing.T) {
	for text, want := range canonical {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestParseNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"https://u:p@example.org/x": `such as "example.org"`,
		"example.org/path":          "has no path",
		"example.org:0":             "not a port",
		"example.org:https":         "not a port",
		"*":                         "only at the start",
		"a.*.org":                   "only at the start",
		"*.org":                     "top-level domain",
		"10.0.0.1/8":                `"10.0.0.0/8"`,
		"":                          "not a host name",
		"a b.org":                   "not a host name",
		"a..org":                    "not a host name",
		"999.1.1.1":                 "not a host name",
		"fe80::1%eth0":              "not a host name",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v; want an error with %q", text, err, want)
		}
	}
}

func TestWildcardCoversDomainAndBelowOnly(t *testing.T) {
	for name, want := range map[string]bool{
		"example.org": true, "a.b.example.org": true, "badexample.org": false, "example.org.test": false,
	} {
		if got := Rule("*.example.org:443").MatchesName(name); got != want {
			t.Errorf("MatchesName(%q) = %v", name, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range canonical {
		f.Add(text)
	}
	f.Add("\xf8")
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(string(rule)); again != rule || rule.Port() == 0 {
			t.Errorf("Parse(%q) = %q, which parses as %q, %v", text, rule, again, err)
		}
	})
}

package gitkit_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"acq/kits/gitkit"
)

func TestParseSource(t *testing.T) {
	for text, want := range map[string]string{
		"git+https://Example.org/K.git#dir=./a/b/&ref=v1.2": "git+https://example.org/K.git#ref=v1.2&dir=a/b",
		"git+ssh://git@example.org:2222/k#ref=release/2":    "git+ssh://git@example.org:2222/k#ref=release/2&dir=.",
		"git+file:///srv/my kits#ref=main&dir=a":            "git+file:///srv/my%20kits#ref=main&dir=a",

		"git+https://example.org/k":                    "needs a branch",
		"git+https://example.org/k?ref=v1":             "has no query",
		"git+https://example.org/k#ref=a&ref=b":        "once each",
		"git+https://example.org/k#ref=a&depth=1":      "once each",
		"git+https://example.org/k#ref=--upload-pack":  "not the name of a branch",
		"git+https://example.org/k#ref=a:refs/heads/b": "not the name of a branch",
		"git+https://example.org/k#ref=a&dir=../x":     "not a folder",
		"git+https://example.org/k#ref=a&dir=/x":       "not a folder",
		"git+https://token@example.org/k#ref=a":        "credential",
		"git+ssh://git:word@example.org/k#ref=a":       "credential",
		"git+ssh://-oProxyCommand/k#ref=a":             "no valid host",
		"git+ssh://git@example.org:team/k#ref=a":       "not a URL",
		"git+http://example.org/k#ref=a":               "starts with git+https://",
		"git+ext::sh#ref=a":                            "not a URL",
		"git+file://../k#ref=a":                        "absolute path",
	} {
		source, err := gitkit.ParseSource(text)
		if source.String() != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %s, %v; want %s", text, source, err, want)
		}
	}
}

func FuzzParseSource(f *testing.F) {
	f.Add("git+ssh://git@example.org:22/a%20b.git#ref=v1&dir=a/b")
	f.Add("git+file:///k#ref=v1")
	f.Fuzz(func(t *testing.T, text string) {
		source, err := gitkit.ParseSource(text)
		if err != nil {
			return
		}
		if again, err := gitkit.ParseSource(source.String()); again != source || !fs.ValidPath(source.Dir) || source.Ref[0] == '-' {
			t.Errorf("%+v reads back as %+v, %v", source, again, err)
		}
	})
}

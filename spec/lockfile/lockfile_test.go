package lockfile_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"acq/kits/gitkit"
	"acq/kits/netrule"
	"acq/spec"
	"acq/spec/diag"
	"acq/spec/hclfile"
	"acq/spec/lockfile"
)

const sample = "# Written by acq. Commit this file, and change it with `acq lock`.\n" + `
format_version = 1

kit "git+https://example.org/kits.git#ref=v2&dir=node" {
  commit = "0123456789012345678901234567890123456789"
  hash   = "h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="
}

tier "balanced" {
  hosts = [
    "*.example.org:443",
    "example.com:80",
  ]
}
`

func TestEncodingIsFixedAndFormatted(t *testing.T) {
	lock := lockfile.New()
	lock.Kits["git+https://example.org/kits.git#ref=v2&dir=node"] = gitkit.Pin{
		Commit: strings.Repeat("0123456789", 4), Hash: "h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=",
	}
	lock.Tiers[spec.Balanced] = []netrule.Rule{"*.example.org:443", "example.com:80"}
	formatted, err := hclfile.Format("lock", lock.Encode())
	if string(lock.Encode()) != sample || string(formatted) != sample {
		t.Errorf("got\n%s\n%v", lock.Encode(), err)
	}
}

func TestStoredFormatsOpenAndKeepTheirBytes(t *testing.T) {
	for folder, images := range map[string]map[string]lockfile.Digest{
		"1/project": {},
		"2/lockfile": {
			"localhost/built:1":                 lockfile.Unpinned,
			"registry.example.org/team/agent:2": lockfile.Digest("sha256:" + strings.Repeat("0123456789abcdef", 4)),
		},
	} {
		stored, err := os.ReadFile("../../testdata/formats/" + folder + "/sandbox.lock.hcl")
		var problems diag.List
		lock, _, ok := lockfile.Parse("lock", stored, &problems)
		if !ok || string(lock.Encode()) != string(stored) || !cmp.Equal(lock.Images, images) {
			t.Errorf("%s: got %v, %v and\n%s", folder, err, problems.Err(), lock.Encode())
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add(sample)
	f.Add(sample + `image "a" { unpinned = true }`)
	f.Add(strings.Replace(sample, "v2", "$${v2}", 1))
	f.Add(string(lockfile.Lock{Tiers: map[spec.Tier][]netrule.Rule{spec.Balanced: spec.BalancedHosts()}}.Encode()))
	f.Fuzz(func(t *testing.T, text string) {
		var problems diag.List
		lock, _, ok := lockfile.Parse("lock", []byte(text), &problems)
		if !ok {
			return
		}
		again, _, _ := lockfile.Parse("lock", lock.Encode(), &problems)
		if diff := cmp.Diff(lock, again, cmpopts.EquateEmpty()); diff != "" || problems.Err() != nil {
			t.Error(diff, problems.Err())
		}
	})
}

package provider_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"acq/kits"
	"acq/kits/hybrid"
	"acq/kits/netrule"
)

// FuzzEdits requires that a kit which is taken sends its key only to a host that it allows.
func FuzzEdits(f *testing.F) {
	f.Add(`"acme"`, `"other"`)
	f.Add(`https://`, `https://a@`)
	f.Add(`/models`, `/../models?a`)
	f.Fuzz(func(t *testing.T, old, replacement string) {
		read, err := hybrid.Read(acme(t, old, replacement), kits.Contents{})
		if err != nil || read.Kit.Provider == nil {
			return
		}
		p := read.Kit.Provider
		address, err := url.Parse(p.ModelsURL)
		if err != nil {
			t.Fatal(err)
		}
		if host, _ := netrule.Parse(address.Host); host != p.Host || !slices.Contains(read.Kit.Allow, host) || address.Scheme != "https" {
			t.Errorf("it took %+v", p)
		}
		for _, file := range read.Kit.Files {
			if file.Served && !strings.HasPrefix(file.Path, kits.ServedDir+"/") {
				t.Errorf("it serves %s", file.Path)
			}
		}
	})
}

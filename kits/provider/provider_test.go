package provider_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"acq/kits"
	"acq/kits/hybrid"
)

// acme is the example kit, with each of the pairs of texts replaced in all its files.
func acme(t *testing.T, edits ...string) fstest.MapFS {
	t.Helper()
	source, kit := os.DirFS("../../testdata/kits/acme"), fstest.MapFS{}
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var text []byte
			text, err = fs.ReadFile(source, name)
			kit[name] = &fstest.MapFile{Data: []byte(strings.NewReplacer(edits...).Replace(string(text)))}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return kit
}

const normalizer = `"normalizerPath": "scripts/normalize"`

func TestEachManifestGivesTheSameFiles(t *testing.T) {
	for version, edits := range map[string][]string{
		"v1": {"bundle/v2", "bundle/v1", `"providerPath": "`, `"projectedPath": "/var/lib/acq/host/`, "providers/acme", "providers/usai"},
		"v2": {"providers/acme", "providers/usai"},
		"v3": {"bundle/v2", "bundle/v3", normalizer, `"discovery": {"adapter": "usai-openai-list/v1"}`, "providers/acme", "providers/usai"},
	} {
		contents := kits.Contents{}
		read, err := hybrid.Read(acme(t, append(edits, `"acme"`, `"usai"`)...), contents)
		if err != nil {
			t.Fatalf("%s: %v", version, err)
		}
		want := kits.Provider{ID: "usai", Host: "api.acme.example:443", ModelsURL: "https://api.acme.example/v1/models", KeyEnv: "ACME_KEY"}
		if *read.Kit.Provider != want || len(read.Kit.Files) != 2 || (len(read.Notes) > 0) != (version == "v3") {
			t.Fatalf("%s: read %+v", version, read)
		}
		for i, expected := range [][2]string{{"facts.json", `"baseUrl": "https://api.acme.example/v1"`}, {"snapshot.json", `"contextWindow": 200000`}} {
			file := read.Kit.Files[i]
			if !file.Served || file.Path != "/var/lib/acq/host/models/providers/usai/"+expected[0] || !strings.Contains(string(contents[file.Digest]), expected[1]) {
				t.Errorf("%s: %+v holds %s", version, file, contents[file.Digest])
			}
		}
	}
}

func TestTheGuestGetsOnlyTheFactsThatWereChecked(t *testing.T) {
	contents := kits.Contents{}
	read, err := hybrid.Read(acme(t, `"baseUrl": `, `"baseUrl": "https://elsewhere.example", "BASEURL": `), contents)
	if err != nil || strings.Contains(string(contents[read.Kit.Files[0].Digest]), "elsewhere") {
		t.Errorf("%v: %s", err, contents)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	const models = "https://api.acme.example/v1/models"
	for _, c := range [][3]string{
		{"bundle/v2", "bundle/v9", "acq knows"},
		{"bundle/v2", "bundle/v1", "has no providerPath"},
		{"bundle/v2", "bundle/v3", "only for the providerId usai"},
		{normalizer, normalizer + `, "run": "x"`, `unknown field "run"`},
		{normalizer, normalizer + ",", "not valid JSON, on line"},
		{`"providerId"`, "“providerId”", "curly quote"},
		{`["ACME_KEY"]`, `"ACME_KEY"`, "credentialEnvNames cannot be a JSON string"},
		{`["ACME_KEY"]`, `[]`, "does not list"},
		{"ACME_KEY", "a;b", "upper case"},
		{`"acme"`, `"../x"`, "not a provider's id"},
		{"providers/acme", "providers/other", `must be "models/providers/acme"`},
		{"provider/facts.json", "../facts.json", "inside the kit"},
		{"provider/facts.json", "link/facts.json", "symbolic link"},
		{"scripts/normalize", "absent", "has no file absent"},
		{"scripts/normalize", "scripts", "not a regular file"},
		{"openai-compatible", "other", "apiProtocol"},
		{"[api.acme.example]", "['*.acme.example']", "does not allow api.acme.example:443"},
		{"api.acme.example", "192.0.2.1", "DNS name"},
		{models, "http://api.acme.example/", "https address"},
		{models, "https://me@api.acme.example/", "no credential"},
		{models, `https://api.acme.example\\@other.example/`, "https address"},
		{models, "https://other.example/", "must be on the host"},
		{models, "https:///v1", "must be on the host"},
		{models, "https://api.acme.example:8443/", "same port"},
		{"catalog/v1", "catalog/v2", "provider/models.json: schemaVersion"},
		{`"small"`, `"large"`, "models[1] needs an id"},
		{`"primary": "large"`, `"primary": "huge"`, "models does not list"},
	} {
		kit := acme(t, c[0], c[1])
		kit["link"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("provider")}
		if _, err := hybrid.Read(kit, kits.Contents{}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: got %v, want %q", c[1], err, c[2])
		}
	}
}

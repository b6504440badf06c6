package hybrid_test

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"acq/kits"
	"acq/kits/hybrid"
	"acq/kits/netrule"
)

const header = "schemaVersion: hybrid/v1\nkind: mixin\nname: k\ndisplayName: K\ndescription: K\n"

func folder(spec string) fstest.MapFS {
	return fstest.MapFS{
		"spec.yaml":      {Data: []byte(spec)},
		"files/serve.sh": {Data: []byte("#!/bin/sh\r\nexit\r\n")},
		"files/link":     {Data: []byte("../spec.yaml"), Mode: fs.ModeSymlink},
		"files/up":       {Data: []byte(".."), Mode: fs.ModeSymlink},
		"files/pipe":     {Mode: fs.ModeNamedPipe},
	}
}

func sample(t testing.TB) string {
	text, err := os.ReadFile("testdata/spec.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestEveryFieldHoweverItIsSaved(t *testing.T) {
	contents := kits.Contents{}
	touch := []string{"touch", "/tmp/x"}
	want := hybrid.Manifest{
		Kit: kits.Kit{
			Name: "web",
			Files: []kits.File{
				{Path: "/etc/motd", Mode: 0o644, Digest: contents.Add([]byte("héllo\n"))},
				{Path: hybrid.ContextDir + "/web.md", Mode: 0o644, Digest: contents.Add([]byte("Use serve."))},
				{Path: "/usr/local/bin/serve", Mode: 0o755, Digest: contents.Add([]byte("#!/bin/sh\nexit\n"))},
			},
			Commands: []kits.Command{
				{Phase: kits.Install, Argv: touch, User: kits.Root},
				{Phase: kits.InitFiles, Argv: touch, User: kits.Root},
				{Phase: kits.Startup, Argv: []string{"serve", "8080"}, User: kits.Agent, Background: true},
			},
			Env:     map[string]string{"PORT": "8080", "DEBUG": "no"},
			Allow:   []netrule.Rule{"cdn.example.org:8443", "example.org:443"},
			Ports:   []kits.Port{{Name: "http", Guest: 8080, Host: 18080}},
			Volumes: []kits.Volume{{Path: "/data", Size: 1 << 30}, {Path: "/scratch", Size: 64 << 20, Tmpfs: true}},
		},
		Tier:  "strict",
		Notes: []string{"its own files and commands run on every driver, in place of the shortcut msb.trust_host_cas"},
	}
	clean := sample(t)
	for name, spec := range map[string]string{
		"clean":            clean,
		"CRLF and BOM":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"no quotes":        strings.ReplaceAll(clean, `"`, ""),
		"upper-case hosts": strings.ReplaceAll(clean, "example.org", "EXAMPLE.org"),
		"document marks":   "---\n" + clean + "---\n",
		"1GiB":             strings.ReplaceAll(clean, "1g", "1GiB"),
	} {
		read := kits.Contents{}
		got, err := hybrid.Read(folder(spec), read)
		if diff := cmp.Diff(want, got) + cmp.Diff(contents, read); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestOlderPortListCountsOnlyAlone(t *testing.T) {
	const older = "backend_extras: {sbx: {publishedPorts: [{container: 1}]}}\n"
	for spec, want := range map[string]uint16{older: 1, older + "publishedPorts: [{guest: 2}]": 2} {
		if got, err := hybrid.Read(folder(header+spec), kits.Contents{}); len(got.Kit.Ports) != 1 || got.Kit.Ports[0].Guest != want {
			t.Errorf("%s: got %v, %v", spec, got.Kit.Ports, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	file := func(fields string) string { return header + "files: [{path: /f, mode: '0644', " + fields + "}]" }
	for _, c := range [][2]string{
		{"", "the file is empty"},
		{"- a", "must be a mapping"},
		{header + "files:\n\t- a", "spec.yaml:7: : this is not valid YAML"},
		{header + "files:\n\t- a", "this line has a tab"},
		{strings.Replace(header, " ", "\u00a0", 1), "above holds the invisible character U+00A0"},
		{header + "---\n" + header, "second YAML document"},
		{header + "files: [{path: /f, mode: “0644”, content: x}]", "curly quote"},
		{header + "environment:\n\u00a0\u00a0A: b", "U+00A0"},
		{header + "environment: {A: “b”, C: '“d”'}", "environment.A: this value starts with a quote"},
		{header + "name: again", "given twice"},
		{header + "<<: {a: b}", "merge keys"},
		{strings.Replace(header, "v1", "v2", 1), `Did you mean "hybrid/v1"?`},
		{strings.Replace(header, "name: k", "name: My Kit", 1), "not a kit name"},
		{strings.Replace(header, "kind: mixin\n", "", 1), "kind: this field is required"},
		{header + "caps: {network: {alow: []}}", `caps.network.alow: hybrid/v1 has no such field. Did you mean "allow"?`},
		{header + "caps: {network: {allow: ['https://example.org']}}", "this is a URL"},
		{header + "agent: {name: x, entrypoint: x; y}", "no shell reads"},
		{header + "serviceGateways: [{name: x}]", "host_port"},
		{header + "backend_shortcuts: {msb: {other: 1}}", "no setting for one backend"},
		{header + "backend_extras: {sbx: {other: 1}}", "no setting for one backend"},
		{header + "publishedPorts: [{guest: 1, protocol: udp}]", "only TCP"},
		{header + "publishedPorts: [{guest: 1}, {guest: 1}]", "same name or guest port"},
		{header + "publishedPorts: [80]", "must be a mapping"},
		{header + "volumes: [{path: /v}]", "size: this field is required"},
		{header + "environment: {A: }", "has no value"},
		{header + "environment: {1A: x}", "not a variable name"},
		{header + "commands: [{phase: install, command: make}]", "must be a list"},
		{header + "commands: [{phase: install, command: []}]", "needs a program"},
		{header + "commands: [{phase: install, command: [ls, ~]}]", "put it in quotes"},
		{header + "commands: [{phase: install, command: [x], background: true}]", "only a startup command"},
		{header + "commands: [{phase: startup, command: [x], background: yes}]", "neither true nor false"},
		{header + "files: [{path: /f, mode: 420, content: x}]", "octal or decimal"},
		{header + "files: [{path: /a/../f, mode: '0644', content: x}]", `holds ".."`},
		{file("content: x, readonly: true"), "as a whole argument"},
		{file("content: x, source: files/serve.sh"), "exactly one"},
		{file("source: files/absent"), "has no file files/absent"},
		{file("source: files/../spec.yaml"), "not below the kit's files/"},
		{file("source: /etc/passwd"), "not below the kit's files/"},
		{file("source: files/link"), "symbolic link"},
		{file("source: files/up/spec.yaml"), "symbolic link"},
		{file("source: files/pipe"), "not a regular file"},

		{header + "x: " + strings.Repeat("[", 65) + strings.Repeat("]", 65), "64 levels"},
		{header + "x: " + strings.Repeat("[", 20_000), "64 levels"},
		{header + "x: {" + strings.Repeat("a,", 1<<20) + "}", "500,000 keys"},
		{header + strings.Repeat("#\n", 2<<20), "4 MiB"},
		{header + "files: [&f {path: /f}" + strings.Repeat(", *f", kits.MaxFiles) + "]", "20,000 files"},
		{header + "commands: [&c {phase: install, command: [" + strings.Repeat("x,", 5000) + "]}" + strings.Repeat(", *c", 5000) + "]", "aliases expand"},
	} {
		_, err := hybrid.Read(folder(c[0]), kits.Contents{})
		if text := fmt.Sprint(err); !strings.Contains(text, c[1]) || strings.Contains(text, "\n") {
			t.Errorf("%.200q\ngot %.500s\nwant one error with %q", strings.TrimPrefix(c[0], header), text, c[1])
		}
	}
}

func TestAFileOverTheLimitIsNotRead(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{"spec.yaml": {Data: []byte(sample(t))}, "files/serve.sh": {}}); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(dir+"/files/serve.sh", kits.MaxBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := hybrid.Read(os.DirFS(dir), kits.Contents{}); !strings.Contains(fmt.Sprint(err), "256 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, spec string) {
		contents := kits.Contents{}
		manifest, err := hybrid.Read(folder(spec), contents)
		if err != nil {
			return
		}
		for _, file := range manifest.Kit.Files {
			clean, _ := kits.GuestPath(file.Path)
			if _, ok := contents[file.Digest]; !ok || clean == "" || clean != file.Path {
				t.Errorf("accepted the file %+v", file)
			}
		}
		for _, command := range manifest.Kit.Commands {
			if command.Phase == "" || command.User == "" || len(command.Argv) == 0 {
				t.Errorf("accepted the command %+v", command)
			}
		}
	})
}

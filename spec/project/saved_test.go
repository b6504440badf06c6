package project_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"acq/kits"
	"acq/spec"
	"acq/spec/project"
)

func TestEachFileHoweverItIsSaved(t *testing.T) {
	f := newFixture(t, inKit(`source = "./k"`)+inSandbox("kits = [kit.k]\nenv = { A = <<-E\n  café\n    b\n  E\n}"))
	f.write("k/spec.yaml", kitSpec("k", "files:\n- path: /a\n  mode: 0644\n  content: |\n    café\n    b\n"))
	f.write(project.LocalFileName, inSandbox(`env = { B = "é" }`))
	f.must(f.load().WriteLock())
	want := f.load()
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(text))
			f.must(err)
			return text
		}
	}
	for _, name := range []string{project.FileName, project.LocalFileName, project.LockFileName, "k/spec.yaml"} {
		clean, err := os.ReadFile(f.path(name))
		f.must(err)
		for _, save := range []func(string) string{
			crlf, strings.TrimSpace, utf16(unicode.LittleEndian), utf16(unicode.BigEndian),
			func(text string) string { return "\ufeff" + strings.Replace(text, "\n", "\r\n", 3) },
		} {
			f.write(name, save(string(clean)))
			got := f.load()
			same(t, got.Sandboxes, want.Sandboxes)
			same(t, got.LockChanges, nil)
		}
		f.write(name, "\n# caf\xe9\n"+string(clean))
		f.refuses(name, "line 2 is not UTF-8", "Latin-1")
		f.write(name, string(clean))
	}
}

func TestAnAccentIsFoundInEitherForm(t *testing.T) {
	const composed, decomposed = "caf\u00e9", "cafe\u0301"
	for _, onDisk := range []string{composed, decomposed} {
		for _, written := range []string{composed, decomposed} {
			f := newFixture(t, strings.ReplaceAll(`kit "own" { source = "./@" }`+"\n"+
				inKit("file \"/b\" { source = \"@/files/@\" }\ninstall {\ncommand = [\"x\"]\nworkdir = \"${path.project}/@\"\ntriggers = [\"@/files\"]\n}")+
				inSandbox("kits = [kit.own, kit.k]\nworkspace {\npath = \"@\"\nprivate = [\"files/@\"]\n}"), "@", written))
			f.write(onDisk+"/spec.yaml", kitSpec("own", "files: [{path: /a, mode: '0644', source: files/"+written+"}]"))
			f.write(onDisk+"/files/"+onDisk, "text")
			if _, err := os.Stat(f.path(written)); err == nil && onDisk != written {
				t.Skip("this file system takes both forms as one name")
			}
			got := f.only()
			same(t, got.Machine.Workspaces, []spec.Workspace{{Path: f.path(onDisk), Mode: spec.ReadWrite, Private: []string{"files/" + onDisk}}})
			same(t, got.Notes, nil)
			same(t, got.Setup.Kits[1].Commands[0].Workdir, f.path(onDisk))
			for _, kit := range got.Setup.Kits {
				same(t, kit.Files[0].Digest, kits.DigestOf([]byte("text")))
			}
		}
	}
}

func TestGitsLineEndsChangeNoHash(t *testing.T) {
	f := newFixture(t, "")
	for _, dir := range []string{"own", "../remote"} {
		f.write(dir+"/spec.yaml", kitSpec("k", "files:\n- {path: /a, mode: '0644', source: files/a}\n- path: /b\n  mode: '0644'\n  content: |\n    b\n    c\n"))
		f.write(dir+"/files/a", "#!/bin/sh\nprintf 'a bar\r'\nno final newline")
	}
	f.write("../remote/.gitattributes", "* text eol=crlf\n")
	f.commit("../remote")
	f.write("mixed.lock", "a\r\nb\n")
	f.write(project.FileName, `kit "own" { source = "./own" }`+"\n"+`kit "remote" { source = "git+file://`+f.path("../remote")+`#ref=main" }`+"\n"+
		inKit("file \"/c\" { source = \"own/files/a\" }\ninstall {\ncommand = [\"x\"]\ntriggers = [\"mixed.lock\", \"own\"]\n}")+inSandbox("kits = [kit.own, kit.remote, kit.k]"))
	f.must(f.load().WriteLock())
	want := f.load()
	f.commit(".")
	for _, c := range [][2]string{{"true", ""}, {"input", "* text=auto"}, {"false", "* text eol=crlf"}, {"true", "* text eol=lf"}} {
		f.write("../home/.gitconfig", "[core]\nautocrlf = "+c[0]+"\n")
		f.write(".gitattributes", c[1])
		f.git(".", "add", "--renormalize", ".")
		for _, name := range []string{"own", "mixed.lock", project.FileName, project.LockFileName, "../home/cache"} {
			f.must(os.RemoveAll(f.path(name)))
		}
		f.git(".", "checkout", "-q", "--", ".")
		same(t, strings.Contains(f.lockText(), "\r"), c[1] == "" || strings.Contains(c[1], "crlf"))
		got := f.load()
		same(t, got.Sandboxes, want.Sandboxes)
		same(t, got.LockChanges, nil)
	}
}

package project_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"acq/kits"
	"acq/kits/netrule"
	"acq/spec"
	"acq/spec/project"
)

// A remote is a fixture with a repository of kits beside the project.
type remote struct {
	*fixture
	fetches int
}

func newRemote(t *testing.T) (*remote, string) {
	r := &remote{fixture: newFixture(t, "")}
	r.Progress = func(string) { r.fetches++ }
	r.write(project.FileName, r.kit("a")+r.kit("b")+inSandbox("kits = [kit.a, kit.b]"))
	return r, r.publish("one")
}

func (r *remote) source(name string) string {
	return "git+file://" + filepath.ToSlash(r.path("../repo")) + "#ref=main&dir=" + name
}

func (r *remote) kit(name string) string {
	return fmt.Sprintf("kit %q { source = %q }\n", name, r.source(name))
}

func (r *remote) publish(content string) (commit string) {
	for _, name := range []string{"a", "b", "c"} {
		r.write("../repo/"+name+"/spec.yaml", kitSpec(name, "files: [{path: /"+name+", mode: '0644', source: files/f}]"))
		r.write("../repo/"+name+"/files/f", content)
	}
	return r.commit("../repo")
}

func (r *remote) lock() *project.Project {
	r.Helper()
	loaded := r.load()
	r.must(loaded.WriteLock())
	r.LocalPins = loaded.LocalPins
	return loaded
}

// contents returns what each kit writes.
func (r *remote) contents() []string {
	r.Helper()
	loaded := r.load()
	var all []string
	for _, kit := range loaded.Sandboxes[0].Setup.Kits {
		all = append(all, string(loaded.Contents[kit.Files[0].Digest]))
	}
	return all
}

func TestPinsHoldUntilUpgraded(t *testing.T) {
	r, first := newRemote(t)
	loaded := r.load()
	same(t, r.fetches, 1)
	same(t, loaded.Sandboxes[0].Setup.Kits[0].Origin, kits.Origin{Source: r.source("a"), Ref: "main", Commit: first})
	same(t, len(loaded.LockChanges), 3)
	if _, err := os.Stat(r.path(project.LockFileName)); err == nil {
		t.Fatal("Load wrote the lockfile")
	}
	r.must(loaded.WriteLock())

	second := r.publish("two")
	same(t, r.contents(), []string{"one", "one"})
	same(t, r.load().LockChanges, nil)
	same(t, r.fetches, 1)

	r.must(os.RemoveAll(r.CacheDir))
	same(t, r.contents(), []string{"one", "one"})

	r.Upgrade, r.UpgradeOnly = true, []string{"b"}
	same(t, r.lock().LockChanges, []string{fmt.Sprintf("~ kit %q %.7s -> %.7s", r.source("b"), first, second)})
	r.UpgradeOnly = []string{"balancd"}
	r.refuses(`Did you mean "balanced"?`)
	r.Upgrade, r.UpgradeOnly = false, nil

	r.must(os.RemoveAll(r.path("../repo")))
	same(t, r.contents(), []string{"one", "two"})
}

func TestLockedAndPrune(t *testing.T) {
	r, _ := newRemote(t)
	r.Locked = true
	r.refuses("Run acq lock")
	same(t, r.diagnostics().Len(), 3)
	same(t, r.fetches, 0)
	r.Locked = false
	r.lock()

	r.write(project.FileName, r.kit("a")+r.kit("c")+inSandbox(`tier = "strict"`))
	r.Locked = true
	r.refuses(`in kit "c"`, "out of date")
	r.Locked = false
	same(t, len(r.lock().LockChanges), 1)
	r.Prune = true
	same(t, r.lock().LockChanges, []string{fmt.Sprintf("- kit %q", r.source("b")), `- tier "balanced"`})

	kept := r.lockText()
	r.must(os.Remove(r.path(project.LockFileName)))
	r.write(project.FileName, inSandbox(`tier = "strict"`)+r.kit("c")+r.kit("a"))
	r.lock()
	same(t, r.lockText(), kept)
}

func TestContentIsVerified(t *testing.T) {
	r, first := newRemote(t)
	r.lock()
	archives, _ := filepath.Glob(filepath.Join(r.CacheDir, "kits", "*"))
	same(t, len(archives), 2)
	for _, archive := range archives {
		packed, err := os.ReadFile(archive)
		r.must(err)
		r.must(os.WriteFile(archive, []byte(strings.ReplaceAll(string(packed), "one", "bad")), 0o600))
	}
	same(t, r.contents(), []string{"one", "one"})

	r.write(project.LockFileName, strings.ReplaceAll(r.lockText(), first, r.publish("two")))
	r.refuses("is pinned as h1:")
}

func TestValidateUsesOnlyTheCache(t *testing.T) {
	r, _ := newRemote(t)
	r.must(project.Validate(t.Context(), r.Options))
	r.lock()
	r.must(os.RemoveAll(r.CacheDir))
	r.must(project.Validate(t.Context(), r.Options))
	same(t, r.fetches, 1)
}

func TestLocalFileNeverChangesTheLockfile(t *testing.T) {
	r, _ := newRemote(t)
	r.lock()
	alone := r.lockText()
	r.must(os.Remove(r.path(project.LockFileName)))

	r.write(project.LocalFileName, fmt.Sprintf("kit \"b\" { source = %q }\n", r.source("c"))+inSandbox(`tier = "strict"`))
	r.Prune = true
	r.lock()
	same(t, r.lockText(), alone)

	r.publish("two")
	r.Locked = true
	same(t, r.contents(), []string{"one", "one"})
	r.LocalPins = nil
	same(t, r.contents(), []string{"one", "two"})
}

func TestPinnedTierOutlivesAnUpgradeOfAcq(t *testing.T) {
	f := newFixture(t, inSandbox(""))
	f.write(project.LockFileName, "\ufeffformat_version = 1\r\ntier \"balanced\" {\r\n hosts = [\"Old.example.org\", \"192.0.2.0/24\"]\r\n}")
	same(t, f.load().LockChanges, nil)
	same(t, f.only().Machine.Network.Baseline, []netrule.Rule{"192.0.2.0/24:443", "old.example.org:443"})
	same(t, f.only().Grants, []spec.Grant{{Kind: spec.GrantCIDR, Subject: "192.0.2.0/24:443"}})

	f.Upgrade = true
	same(t, f.only().Machine.Network.Baseline, spec.BalancedHosts())
	changes := f.load().LockChanges
	same(t, len(changes), len(spec.BalancedHosts())+2)
	same(t, changes[len(changes)-1], `~ tier "balanced" drops old.example.org:443`)
}

func TestDamagedLockfileIsNeverReadAsEmpty(t *testing.T) {
	for lock, want := range map[string]string{
		"":                                   `"format_version" is required`,
		"format_version = 2\nimage \"x\" {}": "either a digest or unpinned",
		"format_version = 2\nimage \"x\" { digest = \"sha256:12\" }":           "64 hexadecimal digits",
		"<<<<<<< HEAD\nformat_version = 1":                                     "line 1",
		"format_version = 99\nother \"x\" {}":                                  "Upgrade acq",
		"format_version = 1\ntier \"strict\" { hosts = [\"example.org\"] }":    "Unknown tier",
		"format_version = 1\nkit \"x\" {\ncommit = \"--x\"\nhash = \"h1:\"\n}": "whole hexadecimal ID",
	} {
		f := newFixture(t, inSandbox(""))
		f.write(project.LockFileName, lock)
		f.refuses(project.LockFileName, want)
	}
}

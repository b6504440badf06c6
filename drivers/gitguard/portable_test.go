//go:build darwin || (linux && portable)

package gitguard

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"acq/spec"
)

func TestFold(t *testing.T) {
	for name, want := range map[string]string{
		".GIT": ".git", "CommonDir": "commondir", "con\ufb01g": "config", "hoo\u212a\u017f": "hooks", ".g\u200cit": ".git", "CAF\u00c9": "cafe\u0301",
	} {
		if got := fold(name); got != want {
			t.Errorf("fold(%q) is %q; want %q", name, got, want)
		}
	}
}

func TestSpellingFollowsTheFileSystem(t *testing.T) {
	// A hard link stands in for a name whose case is ignored, and a link above the share for a firmlink.
	top := tree(t, "mkdir -p data/ws other/ws; ln -s data firm; touch data/ws/.git; test -e data/ws/.GIT || ln data/ws/.git data/ws/.GIT")
	all := shares{top + "/firm/ws": true}
	for path, want := range map[string]string{
		"/data/ws/.GIT": "/firm/ws/.git", "/data/ws/new/.GIT": "/firm/ws/new/.GIT", "/other/ws/file": "/other/ws/file",
	} {
		if got, _ := all.resolve(top + path); got != top+want {
			t.Errorf("%s leads to %s; want %s", path, got, top+want)
		}
	}
}

func TestOtherSpellingsAreGuarded(t *testing.T) {
	top := tree(t, "mkdir -p ws/.GIT/Hooks ws/.GIT/objects/info ws/Tools; printf '[core]\\nhooksPath = %s/WS/Tools\\n' \"$(pwd -P)\" >ws/.GIT/CONFIG")
	ws := top + "/ws"
	if !sameFile(ws, top+"/WS") {
		t.Skip("the file system heeds case")
	}
	var covers []Cover
	var reports []string
	guard, err := Start(Options{
		Workspaces: []spec.Workspace{{Path: ws, Mode: spec.ReadWrite}}, Keep: top + "/keep",
		Mount:  func(wanted []Cover) error { covers = wanted; return nil },
		Report: func(line string) { reports = append(reports, line) },
	})
	if err != nil {
		t.Fatal(err)
	}
	sh(t, ws, `sleep 2; echo .. >.git/CommonDir; mkdir -p new/.Git/HOOKS other store; echo true >new/.git/hooks/Pre-Commit
		echo true >new/.git/hooks/x.SAMPLE; echo "$PWD/other/.git" >store/gitdir; echo gitdir: ../../WS/store >other/.GIT`)
	if err := guard.Close(); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"/.git/config", "/.git/hooks", "/Tools"} {
		if !slices.Contains(covers, Cover{Path: ws + path, ReadOnly: true}) {
			t.Errorf("%s is not among %v", path, covers)
		}
	}
	for _, path := range []string{"/.git/commondir", "/new/.git/hooks/Pre-Commit", "/other/.git"} {
		if _, err := os.Lstat(ws + path); err == nil || !strings.Contains(fold(strings.Join(reports, "\n")), fold(ws+path)) {
			t.Errorf("%s was not set aside: %q", path, reports)
		}
	}
	sh(t, ws, "test -e new/.git/hooks/x.sample")
}

// polled returns a watcher that has searched top, and takes every folder as long unchanged.
func polled(t *testing.T, top string) *watcher {
	t.Helper()
	w, err := newWatcher([]string{top}, shares{top: true}, func(line string) { t.Error(line) })
	if err != nil {
		t.Fatal(err)
	}
	w.beginSweep()
	w.search(&w.survey, maxWatches)
	for path := range w.folders {
		w.folders[path] = lstat(path)
	}
	return w
}

func (w *watcher) poll() {
	w.hurry()
	w.read()
	w.search(&w.arrivals, maxWatches)
}

func TestRollingSearchIsBoundedAndComplete(t *testing.T) {
	const count = nearFolders + 2*rollingFolders - 1
	top := tree(t, fmt.Sprintf("mkdir $(seq %d)", count))
	w := polled(t, top)
	sh(t, top, fmt.Sprintf("sleep 0.02; mkdir $(seq -f %%g/.git %d)", count))
	for _, want := range []int{count - rollingFolders, count} {
		if w.poll(); len(w.found) != want {
			t.Errorf("found %d; want %d", len(w.found), want)
		}
	}
	sh(t, top, "rm -r ./*")
	w.poll()
	if w.poll(); len(w.order) != 1 || len(w.folders) != 1 {
		t.Errorf("%d folders are left in turn, and %d known", len(w.order), len(w.folders))
	}
}

func TestFolderThatComesBackIsPolledAgain(t *testing.T) {
	top := tree(t, "mkdir -p a/b/c")
	w := polled(t, top)
	// Only c has its turn while a is away.
	sh(t, top, "mv a away")
	w.revisit([]string{top + "/a/b/c"})
	sh(t, top, "mv away a; mkdir a/b/c/.git")
	if w.poll(); !w.found[top+"/a/b/c/.git"] {
		t.Errorf("found %v", w.found)
	}
}

func TestChangeWithinAClockTickIsNoticed(t *testing.T) {
	top := tree(t, "echo one >config")
	w, path := polled(t, top), top+"/config"
	if w.expect(path); w.changed() {
		t.Error("a change before any write")
	}
	sh(t, top, "echo two >config")
	was := w.paths[path]
	was.node = lstat(path)
	if w.paths[path] = was; !w.changed() {
		t.Error("the write went unseen")
	}
}

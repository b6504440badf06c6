//go:build linux || darwin

package gitguard

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// tree returns the real path of a new folder, in which script has run.
func tree(t *testing.T, script string) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	sh(t, top, script)
	return top
}

func sh(t *testing.T, dir, script string) {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func TestNoLinkIsFollowed(t *testing.T) {
	top := tree(t, "mkdir -p real/sub; echo text >real/sub/file; ln -s real link; ln -s file real/sub/alias")
	if text, err := readLine(top + "/real/sub/file"); text != "text" || err != nil {
		t.Errorf("read %q, %v", text, err)
	}
	for _, path := range []string{top + "/link/sub/file", top + "/real/sub/alias", ""} {
		if text, err := readFile(path); !isGone(err) {
			t.Errorf("read %q from %q: %v", text, path, err)
		}
	}
	if lstat(top+"/link/sub").exists() || !lstat(top+"/link").isLink() || !lstat("/").isDir() {
		t.Error("lstat follows a link, or misses the root")
	}
	_, taken := (&keeper{dir: top + "/keep"}).take(top + "/link/sub/file")
	for _, err := range []error{taken, createFile(top+"/link/new", ""), createFolder(top + "/link/sub/new")} {
		if !isGone(err) {
			t.Errorf("a write through a link gave %v", err)
		}
	}
}

func TestFolderThatCannotBeListedIsEntered(t *testing.T) {
	top := tree(t, "mkdir -p a/b; echo text >a/b/file; chmod 100 a/b a")
	defer sh(t, top, "chmod 700 a a/b")
	kept, err := (&keeper{dir: top + "/keep"}).take(top + "/a/b/file")
	if text, readErr := readLine(kept); text != "text" {
		t.Errorf("kept %q: %v", text, errors.Join(err, readErr))
	}
}

func TestRootIsNeverAnotherFolder(t *testing.T) {
	top := tree(t, "mkdir dir other; touch other/file")
	err := inFolder(top+"/dir", func(dir *os.File) error {
		sh(t, top, "mv dir old; ln -s other dir")
		root, err := rootOf(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		_, err = root.Lstat("file")
		return err
	})
	if err == nil {
		t.Error("the root is the folder that the link names")
	}
}

package hostpath_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"acq/spec/hostpath"
)

func TestGitDirFollowsOnlyARepositoryThatPointsBack(t *testing.T) {
	root := hostpath.Real(t.TempDir())
	at := func(name string) string { return filepath.Join(root, name) }
	git := func(args ...string) {
		cmd := exec.Command("git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "protocol.file.allow=always"}, args...)...)
		cmd.Dir, cmd.Env = root, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, output)
		}
	}
	for _, name := range []string{"main", "lib"} {
		git("init", name)
		git("-C", name, "commit", "--allow-empty", "-m", "first")
	}
	git("-C", "main", "worktree", "add", at("tree"))
	git("-C", "main", "submodule", "add", at("lib"), "sub")
	for name, content := range map[string]string{
		"at-repository/.git": "gitdir: " + at("main/.git"),
		"at-worktree/.git":   "gitdir: " + at("main/.git/worktrees/tree"),
		"at-submodule/.git":  "gitdir: ../main/.git/modules/sub",
		// A folder that a guest could write, dressed up as one of main's worktrees.
		"forged/.git":                  "gitdir: ../common/worktrees/x",
		"common/HEAD":                  "ref: refs/heads/main",
		"common/worktrees/x/gitdir":    at("forged/.git"),
		"common/worktrees/x/commondir": at("main/.git"),
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(at(name)), 0o755), os.WriteFile(at(name), []byte(content+"\n"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	for dir, want := range map[string]string{
		"tree": at("main/.git"), "main/sub": at("main/.git/modules/sub"),
		"main": "", "common": "", "at-repository": "", "at-worktree": "", "at-submodule": "", "forged": "",
	} {
		if got := hostpath.GitDir(at(dir)); got != want {
			t.Errorf("%s: got %q, want %q", dir, got, want)
		}
	}
}

func TestWithin(t *testing.T) {
	for path, want := range map[string]bool{"/a/b": true, "/a/b/c": true, "/a/b/..c": true, "/a/bc": false, "/a": false, "/": false} {
		if got := hostpath.Within(path, "/a/b"); got != want {
			t.Errorf("%s: got %t", path, got)
		}
	}
}

//go:build linux

package gitguard_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"acq/drivers/gitguard"
	"acq/spec"
)

const dailyWork = `echo two >>src/file; git commit -qam second
	git switch -qc topic; echo new >new; git add new; git commit -qm third
	echo dirty >>new; git stash -q; git stash pop -q; git checkout -q new
	git switch -qc other HEAD~; git mv src/file moved; git commit -qm fourth; git rebase -q topic
	git push -q; git fetch -q; git switch -qc again origin/other
	git gc -q; test -z "$(git status --porcelain)"`

func TestGitWorksInTheGuest(t *testing.T) {
	const remote = "git clone -q --bare . $TOP/remote; git remote add origin $TOP/remote; "
	for name, c := range map[string]struct{ setup, dir, gitDir string }{
		"checkout":                 {remote, "ws", ""},
		"worktree":                 {remote + "git worktree add -q $TOP/tree", "tree", "ws/.git"},
		"beside a host's worktree": {remote + "git worktree add -q $TOP/tree", "ws", ""},
		"submodule":                {"git clone -q --bare $TOP/lib $TOP/remote; git submodule -q add $TOP/remote sub", "ws/sub", "ws/.git/modules/sub"},
		"separate git folder":      {remote + "git init -q --separate-git-dir .store; echo .store >>.store/info/exclude", "ws", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.setup)
			workspace := spec.Workspace{Path: filepath.Join(w.top, c.dir), Mode: spec.ReadWrite}
			if c.gitDir != "" {
				workspace.GitDir = filepath.Join(w.top, c.gitDir)
			}
			w.start(workspace)
			if output := w.guest(dailyWork); output != "" {
				t.Errorf("git complained: %s", output)
			}
			w.refused("git config core.pager less", `touch "$(git rev-parse --git-common-dir)/hooks/pre-commit"`, "mv .git old")
			w.host("cd $TOP/" + c.dir + `; git fsck --no-dangling; test "$(git log -1 --format=%s)" = fourth; test -z "$(find $TOP -name '*.lock')"`)
			w.quiet()
		})
	}
}

func TestCovers(t *testing.T) {
	for name, c := range map[string]struct {
		setup   string
		refused []string
	}{
		"checkout": {"", []string{"echo >>.git/config", "rm .git/config", "mv .git/hooks .git/old", "mv .git/objects .git/old", "mv .git/objects/info .git/objects/old"}},
		"submodules": {"git submodule -q add $TOP/lib libs/a; git -C libs/a submodule -q add $TOP/lib inner", []string{
			"git -C libs/a config a.b c", "touch .git/modules/libs/a/hooks/x", "echo >libs/a/.git", "mv .git/modules .git/old",
			"mv .git/modules/libs .git/modules/old", "git -C libs/a/inner config a.b c", "rm libs/a/inner/.git",
		}},
		"worktree": {"git worktree add -q tree; git config extensions.worktreeConfig true; git -C tree config --worktree core.pager less", []string{
			"echo >tree/.git", "echo >.git/worktrees/tree/commondir", "echo >.git/worktrees/tree/gitdir", "git -C tree config --worktree a.b c",
		}},
		"nested repository": {"git clone -q $TOP/lib deps/a/lib", []string{"git -C deps/a/lib config a.b c", "touch deps/a/lib/.git/hooks/x"}},
		"alternates":        {"echo $TOP/lib/.git/objects >.git/objects/info/alternates", []string{"echo >.git/objects/info/alternates"}},
		"hooks path":        {"mkdir -p tools/hooks; git config core.hooksPath tools/hooks", []string{"touch tools/hooks/x", "mv tools old"}},
		"missing hooks":     {"rm -r .git/hooks; git config core.hooksPath .husky/_", []string{"touch .git/hooks/x", "touch .husky/_/x"}},
		"user's hooks path": {"git config --global core.hooksPath .githooks", []string{"touch .githooks/x"}},
		"linked hooks":      {"rm -r .git/hooks; mkdir hooks; ln -s ../hooks .git/hooks", []string{"touch hooks/x", "rm .git/hooks"}},
		"linked .git":       {"mv .git .store; ln -s .store .git", []string{"git config a.b c", "rm .git", "mv .store old"}},
		"includes": {"git config include.path ../team.conf; git config -f team.conf includeIf.onbranch:x.path src/more.conf; touch src/more.conf", []string{
			"echo >>team.conf", "echo >>src/more.conf",
		}},
		"user's config": {"mv $TOP/.gitconfig dotfile; ln -s ws/dotfile $TOP/.gitconfig", []string{"echo >>dotfile"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.setup)
			const listing = "find . | sort"
			before := w.host(listing)
			w.start().refused(c.refused...)
			w.guest("echo two >>src/file; git diff --stat")
			w.quiet()
			w.must(w.guard.Close())
			if after := w.host(listing); after != before {
				t.Errorf("the files were\n%s\nand are\n%s", before, after)
			}
		})
	}
}

func TestWorkspaceBelowItsRepository(t *testing.T) {
	w := newWorld(t, "git config core.hooksPath src/hooks")
	w.start(spec.Workspace{Path: filepath.Join(w.ws, "src"), Mode: spec.ReadWrite}).refused("touch hooks/pre-commit")
	w.host("git submodule -q add $TOP/lib src/sub")
	w.quiet()
	w.guest("mkdir .git")
	w.setAside("src/.git")
	w.must(w.guard.Close())
	w.host("test -f src/sub/.git")
}

func TestPrivateAndReadOnlyFoldersAreLeftAlone(t *testing.T) {
	w := newWorld(t, "git clone -q $TOP/lib node_modules/a; git clone -q $TOP/lib docs")
	w.start(spec.Workspace{Path: w.ws, Mode: spec.ReadWrite, Private: []string{"node_modules"}}, spec.Workspace{Path: filepath.Join(w.ws, "docs"), Mode: spec.ReadOnly})
	w.host("git clone -qc core.pager=less $TOP/lib node_modules/b; mkdir docs/src/.git")
	w.guest("! grep -e node_modules -e docs /proc/self/mountinfo")
	w.quiet()
}

func TestHostRewritesConfig(t *testing.T) {
	w := newWorld(t, "").start()
	for i := range 10 {
		w.host(fmt.Sprintf("git config alias.n%d '!true'", i))
		w.eventually(w.inGuest, fmt.Sprintf("git n%d; ! test -w .git/config", i))
	}
	// Some editors move the file away before they write the new one.
	w.host("mv .git/config $TOP/old; sleep 0.05; cp $TOP/old .git/config")
	w.eventually(w.inGuest, "git n9; ! test -w .git/config")
	// Hook managers name the folder first, and fill it afterwards.
	w.host("git config core.hooksPath .husky/_; mkdir -p .husky/_; echo true >.husky/_/pre-commit")
	w.eventually(w.inGuest, "test -s .husky/_/pre-commit; ! test -w .husky/_")
	w.host("rm -r .git/hooks")
	w.eventually(w.inGuest, "test -d .git/hooks; ! test -w .git/hooks")
	w.quiet()
}

func TestHostsWorkIsNotDisturbed(t *testing.T) {
	w := newWorld(t, `mkdir -p $TOP/template/hooks; echo true >$TOP/template/hooks/pre-push; cp $TOP/template/hooks/* .git/hooks
		git config --global init.templateDir $TOP/template
		git submodule -q add $TOP/lib libs/a; git commit -qm sub; git submodule -q deinit --all; rm -rf .git/modules
		git clone -q $TOP/lib old; echo old >>.git/info/exclude; git config extensions.worktreeConfig true; git config --worktree core.pager less`).start()
	w.host(`git submodule -q update --init; git submodule -q add $TOP/lib b; git commit -qm more
		git worktree add -q $TOP/outside; git worktree add -q inside; git -C inside submodule -q update --init
		git -C $TOP/lib worktree add -q $PWD/foreign; git -C $TOP/outside submodule -q update --init
		git -C inside sparse-checkout set src; git clone -q $TOP/lib clone; git gc -q; git fsck --no-dangling`)
	w.quiet()
	w.refused("git -C libs/a config a.b c", "touch .git/modules/b/hooks/x", "echo >b/.git", "echo >.git/worktrees/outside/commondir")
	w.host(`test -s .git/modules/b/hooks/pre-push; git -C libs/a config core.pager less; git -C foreign status -s
		git -C $TOP/outside config --worktree alias.st status; git worktree remove --force $TOP/outside
		git worktree add -q $TOP/a; git worktree move $TOP/a $TOP/b; git worktree remove $TOP/b; git worktree remove --force inside
		git submodule -q deinit -f b; rm -rf old clone .git/modules/b; git gc -q; ! test -e .git/worktrees`)
	w.quiet()
}

func TestHostWorksInTheMainCheckoutOfASharedWorktree(t *testing.T) {
	w := newWorld(t, "git worktree add -q $TOP/tree")
	w.start(spec.Workspace{Path: filepath.Join(w.top, "tree"), Mode: spec.ReadWrite, GitDir: filepath.Join(w.ws, ".git")})
	w.host("git submodule -q add $TOP/lib sub; git submodule -q update; git commit -qm sub; git gc -q")
	w.quiet()
	w.refused("echo >>$TOP/ws/.git/modules/sub/config")
}

func TestGuestCannotPruneWorktreesThatItDoesNotSee(t *testing.T) {
	w := newWorld(t, "git worktree add -q $TOP/away/tree; mkdir $TOP/empty; touch -d 2001-01-01 .git/worktrees/tree/index").start()
	w.cover(request{Covers: []gitguard.Cover{{Path: filepath.Join(w.top, "away"), From: filepath.Join(w.top, "empty")}}})
	w.guest("test ! -e $TOP/away/tree; git gc -q; git worktree prune || true")
	w.host("git -C $TOP/away/tree commit -qm still --allow-empty")
	w.quiet()
}

func TestRenamedFolderKeepsItsRepository(t *testing.T) {
	w := newWorld(t, "git clone -qc core.pager=less $TOP/lib deps/lib").start()
	w.guest("mv deps vendor")
	w.quiet()
	w.host("git -C vendor/lib config alias.x '!true'")
	w.eventually(w.inGuest, "git -C vendor/lib x; ! test -w vendor/lib/.git/config")
	w.quiet()
}

func TestTwoSandboxesShareAWorkspace(t *testing.T) {
	first := newWorld(t, "rm -r .git/hooks").start()
	second := (&world{TB: t, top: first.top, ws: first.ws, keep: first.keep}).start()
	first.guest("echo .. >.git/commondir")
	first.eventually(first.onHost, "! test -e .git/commondir")
	// The first takes away the hooks folder that it made.
	first.must(first.guard.Close())
	second.eventually(second.inGuest, "test -d .git/hooks; ! test -w .git/hooks")
	second.must(second.guard.Check())
	if reports := append(first.reported(), second.reported()...); len(reports) != 1 {
		t.Errorf("reports: %q", reports)
	}
}

func TestDeepRepositoryIsCoveredSoonAfterTheStart(t *testing.T) {
	w := newWorld(t, "mkdir $(seq 1000); git clone -qc core.pager=less $TOP/lib 7/a/b").start()
	w.eventually(w.inGuest, "! test -w 7/a/b/.git/config")
	w.quiet()
}

func TestIdleGuardDoesNothing(t *testing.T) {
	w := newWorld(t, "git submodule -q add $TOP/lib sub; git worktree add -q tree").start()
	w.quiet()
	before := w.mounts.Load()
	w.guest("echo two >>src/file; git commit -qam second")
	time.Sleep(1500 * time.Millisecond)
	w.quiet()
	if more := w.mounts.Load() - before; more != 0 {
		t.Errorf("%d sweeps for nothing", more)
	}
}

func TestCheckReportsACoverThatFails(t *testing.T) {
	w := newWorld(t, "")
	var broken atomic.Bool
	options := gitguard.Options{
		Workspaces: []spec.Workspace{{Path: w.ws, Mode: spec.ReadWrite}}, Keep: w.keep, Report: func(line string) { t.Error(line) },
		Mount: func([]gitguard.Cover) error {
			if broken.Load() {
				return errors.New("no mount is left")
			}
			return nil
		},
	}
	guard, err := gitguard.Start(options)
	w.must(err)
	broken.Store(true)
	w.host("git config a.b c")
	if err := guard.Check(); err == nil || !strings.Contains(err.Error(), "no mount is left") {
		t.Errorf("Check gave %v", err)
	}
	if _, err := gitguard.Start(options); err == nil {
		t.Error("a guard started without its covers")
	}
	broken.Store(false)
	w.must(errors.Join(guard.Check(), guard.Close()))
}

func BenchmarkLargeWorkspace(b *testing.B) {
	w := newWorld(b, "")
	for i := range 100_000 {
		dir := filepath.Join(w.ws, fmt.Sprintf("%d/%d/%d", i/10_000, i/500%20, i/10%50))
		w.must(errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), nil, 0o644)))
	}
	start := func() *gitguard.Guard {
		guard, err := gitguard.Start(gitguard.Options{
			Workspaces: []spec.Workspace{{Path: w.ws, Mode: spec.ReadWrite}}, Keep: w.keep,
			Mount: func([]gitguard.Cover) error { return nil }, Report: func(line string) { b.Error(line) },
		})
		w.must(err)
		return guard
	}
	b.Run("Start", func(b *testing.B) {
		for b.Loop() {
			guard := start()
			b.StopTimer()
			w.must(guard.Close())
			b.StartTimer()
		}
	})
	b.Run("Check", func(b *testing.B) {
		guard := start()
		for b.Loop() {
			w.must(guard.Check())
		}
		w.must(guard.Close())
	})
}

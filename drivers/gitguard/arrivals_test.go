//go:build linux

package gitguard_test

import (
	"os"
	"strings"
	"testing"

	"acq/drivers/gitguard"
)

func TestRedirectionsAreSetAside(t *testing.T) {
	for name, c := range map[string]struct{ setup, guest, path string }{
		"commondir":                 {"", "echo ../other >.git/commondir", ".git/commondir"},
		"commondir as a link":       {"", "ln -s $TOP/lib/src/file .git/commondir", ".git/commondir"},
		"commondir as a pipe":       {"", "mkfifo .git/commondir", ".git/commondir"},
		"alternates":                {"", "echo /other >.git/objects/info/alternates", ".git/objects/info/alternates"},
		"config.worktree":           {"", "git config -f .git/config.worktree core.pager less", ".git/config.worktree"},
		"config as a pipe":          {"", "mkfifo .git/config.worktree", ".git/config.worktree"},
		"config as a link":          {"", "ln -s ../src/file .git/config.worktree", ".git/config.worktree"},
		"missing include":           {"git config include.path ../a/local.conf", "mkdir a; git config -f a/local.conf core.pager less", "a/local.conf"},
		"missing include as a link": {"git config include.path ../local.conf", "git config -f x core.pager less; ln -s x local.conf", "local.conf"},
		"submodule's commondir":     {"git submodule -q add $TOP/lib a/b", "echo .. >.git/modules/a/b/commondir", ".git/modules/a/b/commondir"},
		"modules as a link":         {"", "ln -s ../src .git/modules", ".git/modules"},
		"shadowing folder":          {"", "mkdir src/.git", "src/.git"},
		"shadowing by rename":       {"", "git init -q new; mv new/.git src", "src/.git"},
		"shadowing file":            {"", "git init -q new; echo gitdir: ../new/.git >src/.git", "src/.git"},
		"shadowing link":            {"", "ln -s $TOP/lib/.git src/.git", "src/.git"},
		"file to a bare clone":      {"", "git init -q --bare bare; mkdir new; echo gitdir: ../bare >new/.git", "new/.git"},
		"file to the host":          {"", "mkdir new; echo gitdir: $TOP/lib/.git >new/.git", "new/.git"},
		"file to no submodule":      {"", "mkdir new; echo gitdir: ../.git/modules/none >new/.git", "new/.git"},
		"hook of a new clone":       {"", "git clone -q $TOP/lib a/b; echo true >a/b/.git/hooks/pre-commit", "a/b/.git/hooks/pre-commit"},
		"hook of a new module":      {"", "mkdir -p .git/modules; git init -q --bare .git/modules/m; echo true >.git/modules/m/hooks/x", ".git/modules/m/hooks/x"},
		"hook of a new worktree":    {"", "git worktree add -q t; cd .git/worktrees/t; mkdir hooks; echo true >hooks/x", ".git/worktrees/t/hooks/x"},
		"name with an escape":       {"", `git init -q new; echo true >"$(printf 'new/.git/hooks/\033[2J')"`, "new/.git/hooks/\033[2J"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, c.setup).start()
			w.guest(c.guest)
			w.eventually(w.onHost, "! stat '"+c.path+"'")
			w.setAside(c.path)
			if kept, _ := os.ReadDir(w.keep); len(kept) == 0 {
				t.Error("nothing was kept")
			}
			w.host(`git status -s; test "$(cat $TOP/lib/src/file)" = one; test -d $TOP/lib/.git`)
		})
	}
}

func TestGuestsOwnRepositoriesWork(t *testing.T) {
	w := newWorld(t, "mkdir $TOP/tmp $TOP/guests-tmp").start()
	w.cover(request{Covers: []gitguard.Cover{{Path: w.top + "/tmp", From: w.top + "/guests-tmp"}}})
	w.guest(`git clone -q $TOP/lib a/clone; git init -q b; git worktree add -q tree; git worktree add -q $TOP/tmp/scratch
		for dir in a/clone b tree; do git -C $dir commit -qm work --allow-empty; done
		git -C b config user.name Sam; git -C b remote add origin $TOP/lib; git -C b fetch -q
		git -C a/clone submodule -q add $TOP/lib sub; git -C a/clone worktree add -q ../tree2`)
	w.quiet()
	w.guest("git worktree remove tree; rm -rf a b")
	w.quiet()
}

func TestFirstRepositoryOfAWorkspace(t *testing.T) {
	w := newWorld(t, "rm -rf .git").start()
	w.guest("git init -q; git add .; git commit -qm first")
	w.quiet()
	w.guest("git config core.fsmonitor 'touch ran'")
	w.setAside(".git/config")
	w.host("git status -s; ! test -e ran")
}

func TestConfigLosesOnlyWhatIsNotInert(t *testing.T) {
	w := newWorld(t, "").start()
	w.guest("git clone -q $TOP/lib clone")
	before := w.host("git -C clone config --local --list")
	for _, setting := range []string{
		"core.fsmonitor true", "core.hooksPath hooks", "core.worktree $TOP", "include.path ../more", "alias.st status",
		"filter.x.clean cat", "remote.origin.uploadpack true", "submodule.x.update '!true'", "credential.helper store",
	} {
		w.guest("git config -f clone/.git/config " + setting)
		w.setAside("clone/.git/config")
		if after := w.host("git -C clone config --local --list"); after != before {
			t.Errorf("after %s, the config is\n%s\nwant\n%s", setting, after, before)
		}
	}
	w.host("grep -rq fsmonitor $TOP/keep")
}

func TestNewWorktreeKeepsItsRepository(t *testing.T) {
	w := newWorld(t, "").start()
	w.guest("git worktree add -q tree; echo $TOP/lib/.git >.git/worktrees/tree/commondir")
	w.setAside(".git/worktrees/tree/commondir")
	if common := w.host("git -C tree rev-parse --git-common-dir"); common != w.ws+"/.git" {
		t.Errorf("the worktree belongs to %s", common)
	}
}

func TestKeepOnAnotherFileSystem(t *testing.T) {
	w := newWorld(t, "")
	keep, err := os.MkdirTemp("/dev/shm", "keep") //nolint:usetesting // It must not share a file system with t.TempDir.
	w.must(err)
	t.Cleanup(func() { w.must(os.RemoveAll(keep)) })
	w.keep = keep
	w.start().guest("mkdir -p x/sub; echo kept >x/sub/file; mkfifo x/pipe; ln -s $TOP/lib x/link; mv x src/.git")
	w.setAside("src/.git")
	w.must(w.guard.Close())
	w.host("test \"$(ls -A src)\" = file; grep -q kept " + keep + "/*/sub/file; test -L " + keep + "/*/link; test -d $TOP/lib/src")
}

func TestFolderWithoutWriteAccess(t *testing.T) {
	w := newWorld(t, "").start()
	w.guest("mkdir -p $TOP/new/.git; echo .. >$TOP/new/.git/commondir; chmod 555 $TOP/new/.git; mv $TOP/new .")
	w.setAside("new/.git/commondir")
}

func TestCloseCatchesUp(t *testing.T) {
	w := newWorld(t, "mkdir $(seq 2000)").start()
	w.guest("mkdir -p 999/a/b/.git/hooks; echo true >999/a/b/.git/hooks/x; mkdir new; echo gitdir: ../.git/modules/none >new/.git")
	w.must(w.guard.Close())
	w.host("! test -e 999/a/b/.git/hooks/x && ! test -e new/.git")
	if reports := w.reported(); len(reports) != 2 || strings.Contains(reports[0], "\n") {
		t.Errorf("reports: %q", reports)
	}
}

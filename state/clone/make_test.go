//go:build unix

package clone

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestCheckSourceSaysTheFix(t *testing.T) {
	f := newFixture(t)
	f.must(CheckSource(f.Workspace))
	f.host(`git worktree add -q ~/side; rm -r .git/worktrees`)
	for dir, want := range map[string]string{
		filepath.Join(f.top, "side"):      "git worktree repair",
		filepath.Join(f.Workspace, "dir"): "lies inside " + f.Workspace, f.top: "git init", filepath.Join(f.top, "gone"): "no such file",
	} {
		if err := CheckSource(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", dir, err, want)
		}
	}
}

func TestLeftOutWritesNothing(t *testing.T) {
	f := newFixture(t)
	for _, step := range []struct {
		script string
		want   bool
	}{
		{"touch -t 200101010000 a; touch ignored", false}, {"git config status.showUntrackedFiles no; touch new", true}, {"rm new; echo 2 >a", true},
	} {
		f.host(step.script)
		before := fingerprint(f.Workspace)
		if got, err := LeftOut(t.Context(), f.Workspace, f.Environ); err != nil || got != step.want {
			t.Errorf("after %s: %v, %v", step.script, got, err)
		}
		f.equal(fingerprint(f.Workspace), before)
	}
}

func TestMakeTakesOnlyWhatIsCommitted(t *testing.T) {
	f := newFixture(t)
	f.host(`git branch other; git tag -am v1 v1; git remote set-head origin main; commit b
		git switch -qc dropped; commit SECRET1; git update-ref refs/remotes/sandbox-x/main HEAD; commit SECRET2; git switch -q main; git branch -qD dropped
		echo SECRET3 >a; git stash -q; git gc -q; echo SECRET4 >a; git add a; echo SECRET5 >.env; echo '#SECRET6' >.git/hooks/pre-commit
		printf '[user]\nemail=work@example.org\n' >~/work.inc; git config --global "includeIf.gitdir:$WORKSPACE/.path" '~/work.inc'
		mkdir -p ~/template/hooks; printf '#!/bin/sh\ntouch ~/ran' >~/template/hooks/post-index-change; chmod +x ~/template/hooks/*
		git config --global init.templateDir ~/template; git config --global core.hooksPath ~/template/hooks`)
	before := fingerprint(f.Workspace)
	// As under a git hook.
	c := f.Clone
	c.Environ = append([]string{"GIT_DIR=" + f.top + "/origin.git", "GIT_INDEX_FILE=" + f.top + "/ran"}, c.Environ...)
	f.must(c.Make(t.Context()))
	f.equal(fingerprint(f.Workspace), before)
	f.equal(f.guest(`test ! -e ~/ran; find . -type f -links +1; ls .git/hooks; git fsck --strict; git status -sb; git config --local user.email
		git for-each-ref --format='%(refname) %(symref)'; git cat-file --batch-all-objects --batch | grep -a SECRET || :; grep -rl -e SECRET -e "$WORKSPACE" . || :`),
		`## main...origin/main [ahead 1]
work@example.org
refs/heads/main 
refs/heads/other 
refs/remotes/origin/HEAD refs/remotes/origin/main
refs/remotes/origin/main 
refs/tags/v1`)
	f.equal(f.guest(`git pull -q --ff-only; git push -q; git -C ~/origin.git log -1 --format=%s`), "b")
}

func TestOriginHasNoCredential(t *testing.T) {
	for i, c := range []struct{ script, want string }{
		{`git remote set-url origin https://ann:pw@example.org/r.git; git remote set-url --push origin ssh://git:pw@example.org:22/r.git`,
			"https://example.org/r.git\nssh://git@example.org:22/r.git"},
		{`git remote set-url origin 'https://token@example.org/r.git?private_token=x'`, "https://example.org/r.git"},
		{`git remote set-url origin gh:r.git; git config --global url.https://a:p@ss@example.org/.insteadOf gh:`, "https://example.org/r.git"},
		{`git remote set-url origin git@example.org:r.git`, "git@example.org:r.git"},
		{`git remote set-url origin "$WORKSPACE/.git"`, ""},
		{`git remote remove origin`, ""},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			f := newFixture(t)
			f.host(c.script)
			f.must(f.Make(t.Context()))
			f.equal(f.guest(`git config --local --get-regexp 'url$' | cut -d' ' -f2`), c.want)
		})
	}
}

func TestKindsOfCheckout(t *testing.T) {
	// Each script leaves a checkout in ~/other.
	const served = `commit b; git push -q; git -C ~/origin.git config uploadpack.allowFilter true; git -C ~/origin.git config uploadpack.allowAnySHA1InWant true; cd; `
	for name, c := range map[string]struct{ script, want string }{
		"empty":            {`git init -q -b trunk ~/other`, "trunk"},
		"detached":         {`git clone -q . ~/other; cd ~/other; git switch -q --detach; commit b`, "a b dir link"},
		"worktree":         {`git worktree add -q -b side ~/other; cd ~/other; commit b`, "side a b dir link"},
		"borrowing":        {`git clone -q --shared . ~/other`, "main a dir link"},
		"sha256":           {`git init -q --object-format=sha256 ~/other; cd ~/other; commit b`, "main b"},
		"shallow":          {served + `git clone -q --depth 1 "file://$HOME/origin.git" other`, "main a b dir link"},
		"blobless":         {served + `git clone -q --filter=blob:none --sparse "file://$HOME/origin.git" other; rm -rf origin.git`, "main a b link"},
		"treeless":         {served + `git clone -q --filter=tree:0 "file://$HOME/origin.git" other; rm -rf origin.git`, "main a b dir link"},
		"submodule":        {`git init -q ~/outer; cd ~/outer; git submodule -q add ~/origin.git sub; ln -s outer/sub ~/other`, "main a dir link"},
		"with a submodule": {`git clone -q . ~/other; cd ~/other; git submodule -q add ~/origin.git sub; commit b`, "main a b dir link sub"},
		"autocrlf":         {`git clone -q -c core.autocrlf=true . ~/other`, "main a dir link"},
		"converted":        {`git clone -q . ~/other; cd ~/other; echo '* text eol=crlf ident' >.gitattributes; git add .; commit '$Id$'`, "main $Id$ a dir link"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.host(c.script)
			f.Workspace = f.host("cd ~/other; pwd -P")
			f.start()
			f.equal(f.guest(`git status -s; git fsck 2>/dev/null; echo $(git branch --show-current; ls)`), c.want)
			f.wantWork()
			f.guest(`git switch -qc fix; commit new`)
			f.wantWork("1 commit ('fix')")
			f.rescue(f.Workspace)
			f.wantWork()
		})
	}
}

func TestLargeFiles(t *testing.T) {
	f := newFixture(t)
	f.needs("git-lfs")
	f.host(`git lfs install; git lfs track '*.bin'; git add .; commit had.bin; commit lacked.bin; rm "$(grep -rlx lacked.bin .git/lfs)"`)
	f.start()
	f.wantWork()
	f.equal(f.guest(`git status -s; cat had.bin; head -c 7 lacked.bin`), "had.bin\nversion")
	f.guest(`commit new.bin`)
	f.host(`git fetch -q sandbox-dev`)
	f.wantWork("1 Git LFS file")
	f.rescue(f.Workspace)
	f.wantWork()
	f.equal(f.host(`git cat-file --filters sandbox-dev/main:new.bin`), "new.bin")
}

func TestMakeIsWholeOrAbsent(t *testing.T) {
	f := newFixture(t)
	f.host(`mkdir -p "${TREE%/*}/.tree.partial-1/tree/.git"`)
	for wait := time.Millisecond; !f.Exists(); wait += wait / 2 {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		err := f.Make(ctx)
		cancel()
		if f.Exists() != (err == nil) || wait > time.Minute {
			t.Fatalf("Exists is %v after %v", f.Exists(), err)
		}
	}
	f.equal(f.guest(`git status -s; git fsck; ls -A ..; rm -rf .git`), "tree")
	// What a guest has damaged is never made anew over its files.
	f.must(f.Make(t.Context()))
	f.guest(`test ! -e .git; test -e a`)
}

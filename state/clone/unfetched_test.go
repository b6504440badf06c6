//go:build unix

package clone

import (
	"os"
	"strings"
	"testing"
)

const (
	withSubmodule = `git submodule -q add ~/origin.git sub; commit b; git push -q origin HEAD:side; `
	conflicting   = `git switch -qc side; echo 2 >a; git commit -qam 2; git switch -q main; echo 3 >a; git commit -qam 3; git push -q origin main:x side; `
)

// Each script leaves the word PRECIOUS somewhere. The printed commands must bring it to the host, and leave nothing to report.
func TestWorkIsFoundAndRescued(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"branch":           {`git switch -qc fix; commit b; commit PRECIOUS; git switch -q main`, "2 commits ('fix')"},
		"tag":              {`git switch -q --detach; commit PRECIOUS; git tag -am v v; git switch -q main`, "1 commit ('refs/tags/v')"},
		"detached":         {`commit b; git switch -q --detach; commit PRECIOUS`, "2 commits ('main', 'HEAD')"},
		"other remote":     {`commit PRECIOUS; git update-ref refs/remotes/fork/main HEAD`, "1 commit ('main')"},
		"replaced":         {`commit PRECIOUS; git replace HEAD HEAD~`, "1 commit ('main')"},
		"stashes":          {`echo PRECIOUS >a; git stash -q; echo 2 >a; git stash -q`, "2 stashes"},
		"staged":           {`echo PRECIOUS >a; git add a; echo a >a`, "1 edited file ('a')"},
		"unstaged":         {`echo PRECIOUS >a; rm dir/file; ln -sf b link; chmod +x .gitignore`, "4 edited files ('.gitignore', 'a', 'dir/file', …)"},
		"folder to pipe":   {`echo PRECIOUS >a; rm -r dir; mkfifo dir`, "2 edited files ('a', 'dir/file')"},
		"split index":      {`git update-index --split-index; echo PRECIOUS >a`, "1 edited file ('a')"},
		"assumed":          {`git update-index --assume-unchanged a; echo PRECIOUS >a`, "1 edited file ('a')"},
		"skipped":          {`git update-index --skip-worktree a; echo PRECIOUS >a`, "1 edited file ('a')"},
		"intended":         {`echo PRECIOUS >b; git add -N b`, "1 edited file ('b')"},
		"staged, unborn":   {`git switch -q --orphan new; echo PRECIOUS >b; git add b; echo 2 >b`, "1 edited file ('b')"},
		"outside the cone": {`git sparse-checkout init --cone; mkdir dir; echo PRECIOUS >dir/file`, "1 edited file ('dir/file')"},
		"orphan":           {`git switch -q --orphan new; echo PRECIOUS >b`, "1 untracked file ('b')"},
		"conflict":         {conflicting + `git rebase side || echo PRECIOUS >a`, "1 edited file ('a')"},
		"autostash":        {conflicting + `echo PRECIOUS >dir/file; git rebase --autostash side || git reset -q --hard`, "1 stash"},
		"untracked":        {`echo 2 >a; echo PRECIOUS >':(top)b'; touch ignored`, "1 edited file ('a')\n1 untracked file (':(top)b')"},
		"worktree": {`git worktree add -q --detach ignored; cd ignored; commit b; echo PRECIOUS >c`,
			"1 commit ('HEAD')\n1 untracked file in 'ignored' ('c')"},
		"worktree elsewhere": {`git worktree add -q --detach ~/tmp; cd ~/tmp; commit PRECIOUS`, "1 commit ('HEAD')"},
		"nested":             {`git init -q ignored/new; cd ignored/new; commit PRECIOUS`, "1 commit in 'ignored/new' ('main')"},
		"nested, no commit":  {`git init -q new; echo PRECIOUS >new/b`, "1 untracked file in 'new' ('b')"},
		"submodule edit":     {withSubmodule + `echo PRECIOUS >sub/a`, "1 edited file in 'sub' ('a')"},
		"submodule commit":   {withSubmodule + `cd sub; commit PRECIOUS`, "1 commit in '.git/modules/sub' ('main')\n1 edited file ('sub')"},
		"submodule put away": {withSubmodule + `(cd sub; commit PRECIOUS); git submodule -q deinit -f sub`, "1 commit in '.git/modules/sub' ('main')"},
		"names for a shell": {`git switch -qc '$(touch${IFS}ran)'; commit b; git init -q "it's \$(touch ran)"; echo PRECIOUS >"it's \$(touch ran)/$(printf '\033\n.')"`,
			`1 untracked file in 'it'\''s $(touch ran)' ('??.')` + "\n1 commit ('$(touch${IFS}ran)')"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.start()
			f.guest(c.script)
			f.wantWork(c.want)
			f.rescue(f.Workspace)
			f.wantWork()
			f.must(f.Disconnect(t.Context()))
			f.host(`git grep -q PRECIOUS $(git rev-list --all); test ! -e ran; test -z "$(git tag)"`)
		})
	}
}

func TestNoFalseAlarm(t *testing.T) {
	for name, script := range map[string]string{
		"touched":        `touch a; git gc -q`,
		"pushed":         `git switch -qc fix; commit b; git push -q origin fix`,
		"on the host":    `cd "$WORKSPACE"; commit b; cd "$TREE"; git pull -q --ff-only "$WORKSPACE" main`,
		"ignored":        `mkdir -p ignored ~/.config/git; touch ignored/a ignored/.git b.swp c.tmp; echo '*.swp' >~/.config/git/ignore; echo '*.tmp' >>.git/info/exclude`,
		"line ends":      `git config core.autocrlf true; rm a; git checkout -q a`,
		"sparse":         `git sparse-checkout init --cone`,
		"submodule":      withSubmodule,
		"shallow clone":  `git tag v; git push -q origin v; git clone -q --depth 1 -b v "file://$HOME/origin.git" ignored`,
		"clean worktree": `git worktree add -q side; echo "gitdir: $WORKSPACE/.git/worktrees/side" >side/.git`,
		"pipe":           `mkfifo pipe`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.start()
			f.guest(script)
			f.wantWork()
		})
	}
}

func TestAnEditThatKeepsSizeAndTimeIsFound(t *testing.T) {
	f := newFixture(t)
	f.start()
	f.guest(`touch -t 200101010000 a; git status; echo b >a; touch -t 200101010000 a`)
	f.wantWork("1 edited file ('a')")
}

func TestDamageIsWorkAtRisk(t *testing.T) {
	for name, script := range map[string]string{
		"no .git":         `rm -rf .git`,
		".git file":       `rm -rf .git; echo "gitdir: $WORKSPACE/.git" >.git`,
		".git link":       `rm -rf .git; ln -s "$WORKSPACE/.git" .git`,
		"no objects":      `rm -rf .git/objects/pack`,
		"objects link":    `rm -rf .git/objects; ln -s "$WORKSPACE/.git/objects" .git/objects`,
		"no refs":         `rm -rf .git/refs`,
		"bad ref":         `echo junk >.git/refs/heads/fix`,
		"bad HEAD":        `echo junk >.git/HEAD`,
		"bad index":       `echo junk >.git/index`,
		"huge index":      `dd if=/dev/null of=.git/index bs=1048576 seek=600`,
		"HEAD pipe":       `rm .git/HEAD; mkfifo .git/HEAD`,
		"index pipe":      `rm .git/index; mkfifo .git/index`,
		"ref pipe":        `mkfifo .git/refs/heads/fix`,
		"ignore pipe":     `mkfifo dir/.gitignore; touch dir/new`,
		"worktree adrift": `git worktree add -q ignored; rm -r .git/worktrees`,
		"nested":          `git init -q ignored; echo junk >ignored/.git/HEAD`,
		"alternates":      `echo "$WORKSPACE/.git/objects" >.git/objects/info/alternates`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.start()
			f.guest(script)
			if got := f.unfetched(); len(got) != 1 || !strings.HasPrefix(got[0], "the clone cannot be read") {
				t.Fatalf("got %q", got)
			}
			f.rescue(f.top)
			f.equal(f.sh(f.top, `cat rescued-dev-files/a`), "a")
		})
	}
}

func TestRescueWithoutTheRemote(t *testing.T) {
	f := newFixture(t)
	f.start()
	f.guest(`commit b`)
	f.host(`git remote remove sandbox-dev`)
	f.rescue(f.Workspace)
	f.wantWork()

	f.must(os.RemoveAll(f.Workspace))
	f.guest(`touch c`)
	f.wantWork("1 commit ('main')", "1 untracked file ('c')")
	f.rescue(f.top)
	f.equal(f.sh(f.top, `test -e rescued-dev-files/c; git -C rescued-dev log --all --format=%s`), "b\na")
}

func TestRescueBesideTheHostsOwnSubmodule(t *testing.T) {
	f := newFixture(t)
	f.host(withSubmodule)
	f.start()
	f.guest(`git submodule -q update --init`)
	f.wantWork()
	f.guest(`(cd sub; commit c); git commit -qam c`)
	f.wantWork("1 commit in '.git/modules/sub' ('HEAD')", "1 commit ('main')")
	f.rescue(f.Workspace)
	f.wantWork()
}

func TestDescriptionsAreBounded(t *testing.T) {
	f := newFixture(t)
	f.start()
	f.guest(`long=$(printf '%0200d' 0); git init -q --template= 0; touch 0/$long; for i in $(seq 21); do cp -R 0 $i; done; mv 0 "$(printf 'line\nbreak and more')"`)
	described := f.unfetched()
	for _, line := range described {
		if len(line) > 1000 || strings.Contains(line, "\n") {
			t.Errorf("got %q", line)
		}
	}
	if len(described) != maxLines+1 || !strings.Contains(described[0], "cp -R") || !strings.HasPrefix(described[maxLines], "2 more") {
		t.Errorf("got %q", described)
	}
}

func TestAWorktreeIsFoundWhereverTheWorkspaceWas(t *testing.T) {
	f := newFixture(t)
	f.start()
	f.guest(`git worktree add -q side; touch side/b; echo "gitdir: $WORKSPACE/.git/worktrees/side" >side/.git`)
	for _, f.Workspace = range []string{f.Workspace + "-moved", ""} {
		f.wantWork("1 untracked file in 'side' ('b')")
	}
}

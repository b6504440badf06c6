//go:build unix

package clone

import (
	"strings"
	"testing"
)

// trap makes every setting and hook that can name a program leave a marker in the user's home.
const trap = `trap_repository() {
	git=$(git rev-parse --absolute-git-dir); mkdir -p "$git/hooks" "$git/info"
	echo '* filter=x diff=x merge=x' | tee .gitattributes >"$git/info/attributes"
	for hook in post-index-change reference-transaction pre-auto-gc post-checkout fsmonitor-watchman pre-receive; do cp ~/mark "$git/hooks/$hook"; done
	git config core.repositoryFormatVersion 1; git config extensions.partialClone lazy
	git config remote.lazy.promisor true; git config remote.lazy.url "$HOME/origin.git"; git config protocol.ext.allow always
	git config remote.ssh.promisor true; git config remote.ssh.url ssh://example.invalid/r
	for key in core.sshCommand remote.lazy.uploadpack filter.x.clean filter.x.smudge filter.x.process filter.lfs.clean diff.x.textconv diff.external \
		core.pager core.alternateRefsCommand uploadpack.packObjectsHook credential.helper gpg.program core.fsmonitor; do
		git config $key ~/mark
	done
}
printf '#!/bin/sh\necho "$0 $*" >>~/marker; exit 1\n' >~/mark; chmod +x ~/mark
`

func TestNothingOfTheGuestsRuns(t *testing.T) {
	f := newFixture(t)
	f.start()
	f.guest(trap + withSubmodule + `git init -q nested; git worktree add -q side
		for dir in sub nested .; do (cd $dir; commit c; echo 2 >c; git stash -q; echo 3 >c; touch d); done
		for dir in sub nested .; do (cd $dir; trap_repository); done; rm -f ~/marker`)
	if got := strings.Join(f.unfetched(), "\n"); strings.Contains(got, "cannot be read") || !strings.Contains(got, "edited file in 'sub'") {
		t.Errorf("got %s", got)
	}
	f.equal(f.host(`git fetch -q --all; git log -1 --format=%s sandbox-dev/main; test ! -e ~/marker`), "c")

	// An object that is missing is what makes git turn to a promisor remote.
	f.guest(`printf '%040d\n' 1 >.git/refs/heads/lazy`)
	_, _ = f.try(f.Workspace, `git fetch sandbox-dev; git fetch sandbox-dev $(printf '%040d' 2)`)
	f.unfetched()
	f.must(f.Disconnect(t.Context()))
	f.host(`test ! -e ~/marker`)

	// The traps do spring on a git that reads the guest's config.
	f.guest(`git status || :; test -e ~/marker`)
}

func TestFetchFollowsNoLinkOfTheGuests(t *testing.T) {
	for name, script := range map[string]string{
		".git":       `rm -rf .git; ln -s ~/private/.git .git`,
		"objects":    `rm -rf .git/objects; ln -s ~/private/.git/objects .git/objects`,
		"pack":       `ln -s ~/private/.git/objects/pack/* .git/objects/pack`,
		"alternates": `echo ~/private/.git/objects >.git/objects/info/alternates`,
		"pipe":       `mkfifo .git/refs/heads/pipe`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.start()
			f.guest(`git init -q ~/private; (cd ~/private; commit private; git gc -q; git rev-parse HEAD) >.git/refs/heads/main; ` + script)
			if output, err := f.try(f.Workspace, `git fetch sandbox-dev`); err == nil || !strings.Contains(output, "nothing is fetched") {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
}

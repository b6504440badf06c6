//go:build unix

package clone

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"acq/kits/tree"
)

func TestFetchSeesBranchesAndNoTags(t *testing.T) {
	f := newFixture(t)
	f.host(`git tag v1; git tag mine; git config fetch.prune true; git config fetch.pruneTags true; git push -q --tags`)
	f.start()
	f.guest(`git switch -qc fix; commit b; git tag -f v1; git tag -am planted planted; git tag -d mine; git gc -q; commit c`)
	f.equal(f.host(`git fetch -q --all; git fetch -qf --tags sandbox-dev; git tag; git log -1 --format=%s v1; git log -1 --format=%s sandbox-dev/fix`), "mine\nv1\na\nc")
}

func TestPushWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.start()
	f.host(`commit b`)
	before := fingerprint(f.Tree)
	for to, want := range map[string]string{"sandbox-dev": "push to origin", `"$VIEW"`: "takes no push"} {
		if output, err := f.try(f.Workspace, "git push "+to+" main:new"); err == nil || !strings.Contains(output, want) {
			t.Errorf("push to %s: %v: %s", to, err, output)
		}
	}
	f.equal(fingerprint(f.Tree), before)
}

func TestConnectFollowsChanges(t *testing.T) {
	f := newFixture(t)
	mend := func(sandbox string) {
		t.Helper()
		if f.Connected(sandbox) {
			t.Error("connected before Connect")
		}
		f.equal(f.connect(sandbox), "sandbox-"+sandbox)
		f.equal(f.connect(sandbox), "sandbox-"+sandbox)
		if !f.Connected(sandbox) {
			t.Error("not connected after Connect")
		}
	}
	f.must(f.Make(t.Context()))
	mend("dev")
	f.host(`git remote remove sandbox-dev`)
	mend("dev")
	f.guest(`commit b`)
	f.host(`git fetch -q sandbox-dev`)
	mend("web")
	f.equal(f.host(`git remote; git log -1 --format=%s sandbox-web/main`), "origin\nsandbox-web\nb")

	f.must(tree.Copy(f.Tree, f.Tree+"2"))
	f.Tree += "2"
	f.wantWork()
	mend("web")
	f.must(os.Rename(f.Workspace, f.Workspace+"2"))
	f.Workspace += "2"
	mend("web")
	f.guest(`commit c`)
	f.equal(f.host(`git fetch -q sandbox-web; git log -1 --format=%s sandbox-web/main`), "c")
}

func TestOthersRemotesAreLeftAlone(t *testing.T) {
	f := newFixture(t)
	f.host(`git remote add sandbox-dev ~/origin.git; git update-ref refs/remotes/sandbox-dev-2/main HEAD; git worktree add -q ~/side`)
	clones := make([]Clone, 4)
	var together errgroup.Group
	for i := range clones {
		clones[i] = Clone{[]string{f.Workspace, filepath.Join(f.top, "side")}[i%2], fmt.Sprint(f.Tree, i), fmt.Sprint(f.View, i), f.Environ}
		together.Go(func() error {
			_, err := clones[i].Connect(t.Context(), "dev")
			return err
		})
	}
	f.must(together.Wait())
	f.equal(f.host(`echo $(git remote)`), "origin sandbox-dev sandbox-dev-3 sandbox-dev-4 sandbox-dev-5 sandbox-dev-6")
	for _, c := range clones {
		if !c.Connected("dev") {
			t.Errorf("%s lost its remote", c.View)
		}
		f.must(c.Disconnect(t.Context()))
	}
	f.equal(f.host(`echo $(git remote); git remote get-url sandbox-dev`), "origin sandbox-dev\n"+f.top+"/origin.git")
}

func TestDisconnectKeepsFetchedCommits(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"first", "second"} {
		f.start()
		f.guest(`git switch -qc fix; commit ` + name)
		f.host(`git fetch -q sandbox-dev`)
		f.must(f.Disconnect(t.Context()))
		f.must(f.Disconnect(t.Context()))
		f.must(tree.Remove(f.Tree))
	}
	f.equal(f.host(`git remote; git reflog expire --all --expire=now; git gc -q --prune=now; git for-each-ref --format='%(subject)' refs/remotes | sort`),
		"origin\na\nfirst\nsecond")
	f.start()
	f.must(os.RemoveAll(f.Workspace))
	f.must(f.Disconnect(t.Context()))
}

func TestDisconnectAfterTheWorktreeWent(t *testing.T) {
	f := newFixture(t)
	main := f.Workspace
	f.Workspace = f.host(`git worktree add -q ~/side; echo ~/side`)
	f.start()
	f.sh(main, `git worktree remove ~/side`)
	f.must(f.Disconnect(t.Context()))
	f.equal(f.sh(main, `git remote`), "origin")
}

package clone

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"acq/kits/textfile"
	"acq/state/jsonfile"
)

const (
	remotePrefix = "sandbox-"
	// keptRefs is where fetched commits stay once their remote is gone.
	keptRefs = "refs/remotes/acq-kept/"
)

func trackingRefs(remote string) string { return "refs/remotes/" + remote + "/" }
func refspec(remote string) string      { return "+refs/heads/*:" + trackingRefs(remote) + "*" }

// Connect points View at Tree, and gives the workspace a remote for it: sandbox-NAME, or with a number if that is taken.
// It may be repeated. Under a new name it renames the remote, which keeps what was fetched.
func (c Clone) Connect(ctx context.Context, sandbox string) (remote string, err error) {
	if err := CheckSource(c.Workspace); err != nil {
		return "", err
	}
	err = editRemotes(ctx, userGit(c.Workspace, c.Environ), func(ctx context.Context, host checkout, user settings) error {
		if err := c.writeView(host.format); err != nil {
			return err
		}
		if remote, err = c.claim(ctx, host, user, sandbox); err != nil {
			return err
		}
		// The URL is first, since it marks the remote as this clone's.
		for _, s := range [][2]string{
			{"url", c.View}, {"uploadpack", c.uploadPack()}, {"tagopt", "--no-tags"}, {"prunetags", "false"},
			{"receivepack", `echo "acq: a sandbox's clone takes no push; push to origin, and pull in the sandbox" >&2; false`},
			{"fetch", refspec(remote)},
		} {
			if key := "remote." + remote + "." + s[0]; !slices.Contains(user[key], s[1]) {
				if _, err := host.run(ctx, "config", "--local", "--replace-all", key, s[1]); err != nil {
					return err
				}
			}
		}
		header := jsonfile.Header{FormatVersion: noteVersion}
		return jsonfile.Write(filepath.Join(c.View, noteFile), note{header, sandbox, remote, c.Workspace, filepath.Join(host.common, "config")})
	})
	if err != nil {
		return "", fmt.Errorf("adding a remote for the clone to %s: %w", c.Workspace, err)
	}
	return remote, nil
}

// editRemotes runs one edit of a repository at a time: sandboxes are applied in parallel, and git does not wait for its own locks.
func editRemotes(ctx context.Context, g git, edit func(context.Context, checkout, settings) error) error {
	ctx, cancel := limit(ctx, deadline)
	defer cancel()
	host, err := openCheckout(ctx, g)
	if err != nil {
		return err
	}
	lock := flock.New(host.common, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	// Where a folder cannot be locked, git's own lock still keeps the config whole.
	_, _ = lock.TryLockContext(ctx, 5*time.Millisecond)
	user, err := host.settings(ctx)
	if err != nil {
		return err
	}
	return edit(ctx, host, user)
}

// ownRemotes lists the remotes that acq made for this clone.
func (c Clone) ownRemotes(user settings) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(user)) {
		if name, found := strings.CutSuffix(key, ".url"); found && strings.HasPrefix(name, "remote."+remotePrefix) && user.get(key) == c.View {
			names = append(names, strings.TrimPrefix(name, "remote."))
		}
	}
	return names
}

// claim picks the remote's name, and renames the one that the clone has.
func (c Clone) claim(ctx context.Context, host checkout, user settings, sandbox string) (string, error) {
	own := c.ownRemotes(user)
	if last := c.note(); last.Sandbox == sandbox && slices.Contains(own, last.Remote) {
		return last.Remote, nil
	}
	for n := 1; ; n++ {
		name := remotePrefix + sandbox
		if n > 1 {
			name += fmt.Sprint("-", n)
		}
		if slices.Contains(own, name) {
			return name, nil
		}
		// A fetch would overwrite refs that are there without a remote.
		refs, err := host.refs(ctx, trackingRefs(name))
		if err != nil {
			return "", err
		}
		if len(refs) > 0 || slices.ContainsFunc(slices.Collect(maps.Keys(user)), func(key string) bool { return strings.HasPrefix(key, "remote."+name+".") }) {
			continue
		}
		if len(own) > 0 {
			_, err = host.run(ctx, "remote", "rename", own[0], name)
		}
		return name, err
	}
}

// Connected reports whether [Clone.Connect] has nothing to do, without starting a process.
func (c Clone) Connected(sandbox string) bool {
	last := c.note()
	if last.Sandbox != sandbox || last.Workspace != c.Workspace || !c.viewShowsTree() {
		return false
	}
	config, _ := textfile.Read(last.Config, textfile.MaxBytes)
	_, section, _ := strings.Cut(string(config), "[remote "+quoteValue(last.Remote)+"]")
	section, _, _ = strings.Cut(section, "\n[")
	url := escaper.Replace(c.View)
	return strings.Contains(section, refspec(last.Remote)) &&
		(strings.Contains(section, "url = "+url+"\n") || strings.Contains(section, `url = "`+url+`"`))
}

// Disconnect removes the remote, if its repository is still there. Fetched commits that nothing else holds stay, under acq-kept/.
// View and Tree are the caller's to remove.
func (c Clone) Disconnect(ctx context.Context) error {
	g := userGit(c.Workspace, c.Environ)
	if CheckSource(c.Workspace) != nil {
		// A worktree that was removed leaves its remote in the repository.
		config := c.note().Config
		if _, err := os.Stat(config); err != nil {
			return nil //nolint:nilerr // The remote went with the workspace.
		}
		g = userGit(filepath.Dir(config), c.Environ).with("GIT_DIR=.", "GIT_WORK_TREE=.")
	}
	err := editRemotes(ctx, g, func(ctx context.Context, host checkout, user settings) error {
		for _, remote := range c.ownRemotes(user) {
			if err := host.keepFetched(ctx, remote); err != nil {
				return err
			}
			if _, err := host.run(ctx, "remote", "remove", remote); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("removing the clone's remote from %s: %w", c.Workspace, err)
	}
	return nil
}

// keepFetched gives a lasting ref to each of a remote's branches that no branch, tag or lasting ref holds.
func (h checkout) keepFetched(ctx context.Context, remote string) error {
	fetched, fetchedErr := h.refs(ctx, trackingRefs(remote))
	lasting, lastingErr := h.refs(ctx, "refs/heads/", "refs/tags/", originRefs, keptRefs)
	alone, err := h.beyond(ctx, ids(fetched), ids(lasting))
	if err := cmp.Or(fetchedErr, lastingErr, err); err != nil {
		return err
	}
	var updates []string
	for _, r := range fetched {
		if _, found := alone[r.id]; found && r.target == "" {
			// The hash keeps this apart from what an earlier sandbox of the same name left.
			updates = append(updates, keptRefs+remote+"/"+r.id[:12]+"/"+strings.TrimPrefix(r.name, trackingRefs(remote))+" "+r.id)
		}
	}
	_, err = h.feed(ctx, lines("update ", updates), "update-ref", "--stdin")
	return err
}

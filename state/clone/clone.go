// Package clone keeps a sandbox's private clone of a workspace: it makes it, lets the host fetch from it, and finds the work that only it holds.
//
// A guest controls all of a clone. So once it is made, no git process is given its git folder:
// git reads its objects and refs through a repository whose config is acq's.
package clone

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"acq/kits/textfile"
	"acq/spec/hostpath"
)

// deadline bounds every operation but [Clone.Make].
const deadline = 2 * time.Minute

// A Clone is one sandbox's private clone of one workspace. Its paths are absolute.
type Clone struct {
	// Workspace is the user's checkout, and where the guest sees Tree. It may be gone.
	Workspace string
	// Tree is the clone. A copy of it serves as well.
	Tree string
	// View is the folder that the host's remote points at. Only acq writes it, and it stays put for the sandbox's life.
	View    string
	Environ []string
}

// CheckSource says why workspace cannot be cloned, without starting a process.
func CheckSource(workspace string) error {
	if _, err := os.Stat(workspace); err != nil {
		return fmt.Errorf(`mode = "clone" needs a git repository: %w`, err)
	}
	for dir := workspace; ; dir = filepath.Dir(dir) {
		gitDir := filepath.Join(dir, ".git")
		text, _ := textfile.Read(gitDir, textfile.MaxBytes)
		target, linked := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), "gitdir: ")
		if linked {
			gitDir = absolute(dir, target)
		}
		switch _, err := os.Stat(filepath.Join(gitDir, "HEAD")); {
		case err != nil && linked && dir == workspace:
			return fmt.Errorf(`the repository of %s is no longer at %q: if it has moved, run "git worktree repair" in it`, workspace, gitDir)
		case err == nil && dir == workspace:
			return nil
		case err == nil:
			return fmt.Errorf(`mode = "clone" needs a repository's top folder, and %s lies inside %s: use that path, or mode = "rw"`, workspace, dir)
		case dir == filepath.Dir(dir):
			return fmt.Errorf(`mode = "clone" needs a git repository, and %s is not one: run "git init" there and commit, or use mode = "rw"`, workspace)
		}
	}
}

// absolute resolves a path as git does from base, where ".." is base's real parent.
func absolute(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(hostpath.Real(base), path)
}

// LeftOut reports whether the checkout has uncommitted edits or untracked files, which a clone will lack. It writes nothing.
func LeftOut(ctx context.Context, workspace string, environ []string) (bool, error) {
	ctx, cancel := limit(ctx, deadline)
	defer cancel()
	status, err := userGit(workspace, environ).run(ctx, "status", "--porcelain", "--untracked-files=normal", "--no-renames")
	return status != "", err
}

// Exists reports whether [Clone.Make] has finished, whatever the guest did since.
func (c Clone) Exists() bool {
	info, err := os.Lstat(c.Tree)
	return err == nil && info.IsDir()
}

func limit(ctx context.Context, most time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, most, fmt.Errorf("it took more than %v", most))
}

// A checkout is the user's repository.
type checkout struct {
	git
	// own and common are its git folders, which differ in a linked worktree.
	own, common string
	format      string
}

func (c Clone) checkout(ctx context.Context) (checkout, error) {
	if err := CheckSource(c.Workspace); err != nil {
		return checkout{}, err
	}
	return openCheckout(ctx, userGit(c.Workspace, c.Environ))
}

func openCheckout(ctx context.Context, g git) (checkout, error) {
	output, err := g.run(ctx, "rev-parse", "--absolute-git-dir", "--git-common-dir", "--show-object-format")
	if err != nil {
		return checkout{}, fmt.Errorf("reading the repository in %s: %w", g.dir, err)
	}
	answer := split(output, "\n")
	if len(answer) != 3 || strings.HasPrefix(answer[2], "-") {
		return checkout{}, fmt.Errorf("cloning %q needs git 2.30 or later, and a path with no line break", g.dir)
	}
	return checkout{g, answer[0], absolute(g.dir, answer[1]), answer[2]}, nil
}

func (h checkout) objects() string { return filepath.Join(h.common, "objects") }

// held lists what keeps commits in the repository: HEAD and the refs.
func (h checkout) held(ctx context.Context) (tips []string, err error) {
	refs, err := h.refs(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range refs {
		// Background maintenance fetches into refs/prefetch, and drops it as freely.
		if !r.under("refs/prefetch/") && r.target == "" {
			tips = append(tips, r.id)
		}
	}
	head, err := h.commit(ctx, "HEAD")
	return append(tips, strings.Fields(head)...), err
}

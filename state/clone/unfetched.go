package clone

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Unfetched finds the work that would be lost with the clone. It changes nothing in Tree.
// A clone that cannot be read in time is such work; an error is the host's own, or the end of ctx.
func (c Clone) Unfetched(ctx context.Context) (Work, error) {
	work := Work{clone: c}
	if _, err := os.Lstat(c.Tree); os.IsNotExist(err) {
		return work, nil
	}
	limited, cancel := limit(ctx, deadline)
	defer cancel()
	scratch, err := os.MkdirTemp("", "acq-clone-")
	if err != nil {
		return Work{}, err
	}
	defer os.RemoveAll(scratch)
	in := inspection{clone: c, scratch: scratch}
	if err := in.askHost(limited, &work); err != nil {
		return Work{}, fmt.Errorf("looking for unfetched work: %w", err)
	}
	if work.findings, err = in.search(limited); err != nil {
		work.findings = append(work.findings, cannotRead(err))
	}
	work.submodules = in.survey != nil && len(in.stores) > 1
	if ctx.Err() != nil {
		return Work{}, context.Cause(ctx)
	}
	return work, nil
}

// An inspection is one search for unfetched work.
type inspection struct {
	*survey
	clone   Clone
	scratch string
	user    settings
	// The rest is empty if the workspace is gone.
	host      checkout
	hostTips  []string
	hostLarge string
}

func (in *inspection) askHost(ctx context.Context, work *Work) (err error) {
	work.viewed = in.clone.viewShowsTree()
	if in.host, err = in.clone.checkout(ctx); err != nil {
		work.orphan = true
		in.user, err = userGit(in.scratch, in.clone.Environ).settings(ctx)
		return err
	}
	if in.user, err = in.host.settings(ctx); err != nil {
		return err
	}
	if own := in.clone.ownRemotes(in.user); len(own) > 0 {
		work.remote = own[0]
	}
	in.hostLarge = in.host.largeStore(in.user)
	in.hostTips, err = in.host.held(ctx)
	return err
}

func (in *inspection) search(ctx context.Context) (found []finding, err error) {
	root, err := os.OpenRoot(in.clone.Tree)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if in.survey, err = in.clone.survey(ctx, root); err != nil {
		return nil, err
	}
	// An outer repository needs the HEADs of those within it, whose rescue must also come first.
	stores := slices.SortedFunc(maps.Values(in.stores), func(a, b *store) int { return deepestFirst(a.dir, b.dir) })
	for _, store := range stores {
		more, err := in.inspect(ctx, store)
		if found = append(found, more...); ctx.Err() != nil {
			return found, context.Cause(ctx)
		} else if err != nil {
			found = append(found, cannotRead(fmt.Errorf("%s: %w", store.dir, err)))
		}
	}
	if len(in.adrift) > 0 {
		return found, fmt.Errorf("%s leads to no repository in the clone", in.adrift[0])
	}
	return found, nil
}

func deepestFirst(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }

func cannotRead(cause error) finding {
	return finding{kind: unreadable, names: []string{cause.Error()}}
}

// A reader is a scratch repository with acq's config, which shows one of the guest's.
type reader struct {
	git
	*inspection
	gitDir, format string
	// core has the few switches that are taken from the guest's config.
	core settings
}

var (
	coreSwitch = pattern(`(?im)^\s*(autocrlf|filemode|symlinks|ignorecase|precomposeunicode|objectformat)\s*=\s*"?(\w+)`)
	objectID   = pattern(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

func (in *inspection) reader(store *store) (r reader, err error) {
	r = reader{inspection: in, format: "sha1", core: settings{"filemode": {"true"}, "symlinks": {"true"}, "autocrlf": {in.user.get("core.autocrlf")}}}
	if r.gitDir, err = os.MkdirTemp(in.scratch, ""); err != nil {
		return r, err
	}
	r.git = plainGit(r.gitDir, r.gitDir, in.clone.Environ)
	r.strict = true
	guestConfig, err := in.read(store.dir + "/config")
	for _, match := range coreSwitch().FindAllStringSubmatch(guestConfig, 100) {
		r.core[strings.ToLower(match[1])] = match[2:]
	}
	if r.core.get("objectformat") == "sha256" {
		r.format = "sha256"
	}
	config := readerConfig(r.format) +
		setting("core.autocrlf", fmt.Sprint(r.core.on("autocrlf") || r.core.get("autocrlf") == "input")) +
		setting("core.safecrlf", "false") + setting("core.ignoreCase", fmt.Sprint(r.core.on("ignorecase"))) +
		setting("core.excludesFile", in.user.userFile("core.excludesfile", "ignore", in.clone.Environ)) +
		setting("core.attributesFile", in.user.userFile("core.attributesfile", "attributes", in.clone.Environ))
	err = cmp.Or(err, r.write("config", config), r.write("HEAD", noBranch), os.Mkdir(filepath.Join(r.gitDir, "info"), 0o700))
	for _, name := range []string{"objects", "refs", "packed-refs"} {
		err = cmp.Or(err, os.Symlink(filepath.Join(in.clone.Tree, store.dir, name), filepath.Join(r.gitDir, name)))
	}
	for _, name := range []string{"shallow", "info/exclude", "info/attributes"} {
		err = cmp.Or(err, r.take(store.dir, name))
	}
	return r, err
}

func (r reader) write(name, text string) error {
	return os.WriteFile(filepath.Join(r.gitDir, name), []byte(text), 0o600)
}

// take copies a file from one of the guest's git folders, since git may touch what it reads.
func (r reader) take(dir, name string) error {
	_ = os.Remove(filepath.Join(r.gitDir, name))
	text, err := r.readAtMost(path.Join(dir, name), maxOutput)
	if err != nil || !r.has(path.Join(dir, name)) {
		return err
	}
	return r.write(name, text)
}

func (in *inspection) inspect(ctx context.Context, store *store) (found []finding, err error) {
	r, err := in.reader(store)
	if err != nil {
		return nil, err
	}
	refs, err := r.refs(ctx)
	if err != nil {
		return nil, err
	}
	heads, stashed, err := r.unlisted(store, refs)
	if err != nil {
		return nil, err
	}
	if found, err = r.history(ctx, store, append(refs, heads...), stashed); err != nil {
		return nil, err
	}
	for _, checkedOut := range slices.SortedFunc(slices.Values(store.workTrees), func(a, b *workTree) int { return deepestFirst(a.dir, b.dir) }) {
		more, failure := r.uncommitted(ctx, checkedOut)
		found, err = append(found, more...), cmp.Or(err, failure)
	}
	for i := range found {
		found[i].store, found[i].format = store.dir, r.format
		found[i].shallow = in.has(store.dir + "/shallow")
	}
	return found, err
}

// unlisted reads what no list of refs shows: each worktree's HEAD, and the stashes, with those of a rebase or merge in progress.
func (r reader) unlisted(store *store, refs []ref) (heads []ref, stashed []string, err error) {
	byName := map[string]string{}
	for _, listed := range refs {
		byName[listed.name] = listed.id
	}
	candidates := []string{byName["refs/stash"]}
	for _, dir := range store.heads {
		text, err := r.read(dir + "/HEAD")
		id := strings.TrimSpace(text)
		if branch, symbolic := strings.CutPrefix(id, "ref: "); symbolic && strings.HasPrefix(branch, "refs/") {
			id = byName[branch]
		} else if objectID().MatchString(id) {
			heads = append(heads, ref{name: "HEAD", id: id, peeled: id})
		} else {
			return nil, nil, cmp.Or(err, fmt.Errorf("%s/HEAD is missing or damaged", dir))
		}
		for _, checkedOut := range store.workTrees {
			if checkedOut.gitDir == dir {
				checkedOut.head = id
			}
		}
		for _, name := range []string{"rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"} {
			if text, err = r.read(dir + "/" + name); err != nil {
				return nil, nil, err
			}
			candidates = append(candidates, strings.TrimSpace(text))
		}
	}
	log, err := r.read(store.dir + "/logs/refs/stash")
	for line := range strings.Lines(log) {
		if field := strings.Fields(line); len(field) > 1 {
			candidates = append(candidates, field[1])
		}
	}
	slices.Sort(candidates)
	return heads, slices.DeleteFunc(slices.Compact(candidates), func(id string) bool { return !objectID().MatchString(id) }), err
}

// history finds the commits, stashes and large files that neither the host nor a remote has.
func (r reader) history(ctx context.Context, store *store, refs []ref, stashed []string) (found []finding, err error) {
	nested := store.dir != ".git"
	var tips []ref
	var pushed []string
	for _, listed := range refs {
		// A nested repository's commits are safe on any remote, and the clone's only on origin.
		if listed.under(originRefs) || nested && listed.under("refs/remotes/") {
			pushed = append(pushed, listed.id)
		} else if !listed.under("refs/remotes/", "refs/prefetch/") && listed.name != "refs/stash" {
			tips = append(tips, listed)
		}
	}
	if nested {
		// A shallow clone of a tag or a commit has no remote-tracking ref to say where it came from.
		boundary, _ := r.read(store.dir + "/shallow")
		pushed = append(pushed, slices.DeleteFunc(strings.Fields(boundary), func(id string) bool { return !objectID().MatchString(id) })...)
	}
	g, known := r.git, pushed
	if r.host.format == r.format {
		g, known = g.borrowing(r.host.objects()), slices.Concat(pushed, r.hostTips)
		// A shallow host lacks the parents of its oldest commits, which git mentions.
		g.strict = false
	}
	lacking, commitsErr := g.beyond(ctx, ids(tips), known)
	lackingStashes, stashesErr := g.beyond(ctx, stashed, known)
	large, largeErr := r.largeFiles(ctx, store, append(ids(tips), stashed...), pushed)
	if len(lacking) > 0 {
		found = append(found, commitsFinding(lacking, tips, nested))
	}
	if stashed = slices.DeleteFunc(stashed, func(id string) bool { return lackingStashes[id] == nil }); len(stashed) > 0 {
		found = append(found, finding{kind: stashes, count: len(stashed), ids: stashed})
	}
	if large > 0 {
		found = append(found, finding{kind: largeFiles, count: large})
	}
	return found, cmp.Or(commitsErr, stashesErr, largeErr)
}

// commitsFinding names the refs that hold the lacking commits, and picks those that a fetch of the branches would miss.
func commitsFinding(lacking map[string][]string, tips []ref, nested bool) finding {
	f := finding{kind: commits, count: len(lacking)}
	comesAlong := map[string]bool{}
	for _, parents := range lacking {
		for _, parent := range parents {
			comesAlong[parent] = true
		}
	}
	for _, tip := range tips {
		if _, found := lacking[tip.peeled]; found {
			f.names = append(f.names, strings.TrimPrefix(tip.name, "refs/heads/"))
			if tip.under("refs/heads/") && !nested {
				f.onBranch, comesAlong[tip.id] = true, true
			}
		}
	}
	f.ids = slices.DeleteFunc(slices.Sorted(maps.Keys(lacking)), func(id string) bool { return comesAlong[id] })
	return f
}

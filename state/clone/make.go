package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"acq/kits/program"
	"acq/kits/textfile"
	"acq/kits/tree"
	"acq/spec/hostpath"
	"acq/state/jsonfile"
)

const originRefs = "refs/remotes/origin/"

// Make clones the workspace's committed state into Tree, unless it exists. It uses no network.
// Tree appears whole or not at all.
func (c Clone) Make(ctx context.Context) error {
	if c.Exists() {
		return nil
	}
	ctx, cancel := limit(ctx, time.Hour)
	defer cancel()
	source, err := c.checkout(ctx)
	if err != nil {
		return err
	}
	parent, prefix := filepath.Dir(c.Tree), "."+filepath.Base(c.Tree)+".partial-"
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	// Each attempt has its own folder, since the git of one that was killed may still be writing.
	siblings, _ := os.ReadDir(parent)
	for _, sibling := range siblings {
		if strings.HasPrefix(sibling.Name(), prefix) {
			_ = tree.Remove(filepath.Join(parent, sibling.Name()))
		}
	}
	attempt, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return err
	}
	defer tree.Remove(attempt) //nolint:errcheck // The next attempt tries again.
	dir := filepath.Join(attempt, "tree")
	if err = c.build(ctx, source, dir); err == nil {
		err = tree.Sync(dir)
	}
	if err == nil {
		err = os.Rename(dir, c.Tree)
	}
	if err != nil {
		return fmt.Errorf("cloning %s: %w", c.Workspace, err)
	}
	return jsonfile.SyncDir(parent)
}

// A builder fills a new repository, which no guest has seen yet.
type builder struct {
	git
	gitDir string
	source checkout
	// user is what git's settings are in the checkout.
	user settings
}

func (c Clone) build(ctx context.Context, source checkout, dir string) (err error) {
	b := builder{gitDir: filepath.Join(dir, ".git"), source: source}
	b.git = plainGit(b.gitDir, dir, c.Environ)
	if b.user, err = source.settings(ctx); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	if _, err := b.run(ctx, "init", "--quiet", "--template=", "--object-format="+source.format); err != nil {
		return err
	}
	origin, err := c.origin(ctx, source, b.user)
	if err != nil {
		return err
	}
	patterns := []string{"refs/heads/", "refs/tags/"}
	if origin != "" {
		patterns = append(patterns, originRefs)
	}
	refs, refsErr := source.refs(ctx, patterns...)
	head, headErr := source.commit(ctx, "HEAD")
	branch, branchErr := source.run(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err := cmp.Or(refsErr, headErr, branchErr, b.copyFiles()); err != nil {
		return err
	}
	if err := b.copyObjects(ctx, append(ids(refs), strings.Fields(head)...)); err != nil {
		return err
	}
	if err := cmp.Or(b.writeRefs(refs, head, branch), b.configure(c.carried(b.user)+origin)); err != nil || head == "" {
		return err
	}
	return b.checkOut(ctx, b.user.userFile("core.attributesfile", "attributes", c.Environ))
}

func (b builder) write(name, text string) error {
	path := filepath.Join(b.gitDir, name)
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

// copyFiles copies what says where history ends, and which files are checked out, converted and ignored.
func (b builder) copyFiles() error {
	for name, dir := range map[string]string{
		"shallow": b.source.common, "info/exclude": b.source.common, "info/attributes": b.source.common, "info/sparse-checkout": b.source.own,
	} {
		text, err := textfile.Read(filepath.Join(dir, name), maxListBytes)
		if err == nil {
			err = b.write(name, string(text))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.MkdirAll(filepath.Join(b.gitDir, "hooks"), 0o755)
}

func (b builder) partial() bool {
	for key := range b.user {
		if key == "extensions.partialclone" || strings.HasSuffix(key, ".promisor") && b.user.on(key) {
			return true
		}
	}
	return false
}

// copyObjects packs only what tips reach: a copy of the object folder would bring stashes and dropped commits along.
// Stored deltas are reused and no new ones are sought, which makes this about as quick as such a copy.
func (b builder) copyObjects(ctx context.Context, tips []string) (err error) {
	if len(tips) == 0 {
		return nil
	}
	g, wanted := b.borrowing(b.source.objects()), lines("", tips)
	base := filepath.Join("objects", "pack", "pack")
	args := []string{"pack-objects", "--quiet", "--window=0", "--delta-base-offset", filepath.Join(b.gitDir, base)}
	if !b.partial() {
		_, err = g.feed(ctx, wanted, append(args, "--revs")...)
		return err
	}
	if wanted, err = g.feed(ctx, wanted, "rev-list", "--objects", "--missing=allow-any", "--stdin"); err != nil {
		return err
	}
	pack, err := g.feed(ctx, wanted, args...)
	if err != nil {
		return err
	}
	return b.write(base+"-"+strings.TrimSpace(pack)+".promisor", "")
}

// writeRefs writes one file for any number of refs.
func (b builder) writeRefs(refs []ref, head, branch string) (err error) {
	var packed strings.Builder
	for _, r := range refs {
		if r.target == "" {
			packed.WriteString(r.id + " " + r.name + "\n")
		} else if slices.ContainsFunc(refs, func(other ref) bool { return other.name == r.target }) {
			err = cmp.Or(err, b.write(r.name, "ref: "+r.target+"\n"))
		}
	}
	if head += "\n"; branch != "" {
		head = "ref: " + branch
	}
	return cmp.Or(err, b.write("packed-refs", packed.String()), b.write("HEAD", head))
}

func (b builder) configure(text string) error {
	initial, err := os.ReadFile(filepath.Join(b.gitDir, "config"))
	return cmp.Or(err, b.write("config", string(initial)+text))
}

func (b builder) checkOut(ctx context.Context, attributes string) error {
	g := b.with("GIT_CONFIG_PARAMETERS=" + program.Quote("core.attributesFile="+attributes) + " 'checkout.workers=0'")
	// Without the network, an object that a partial clone lacks is an error.
	if _, err := g.run(ctx, "read-tree", "--reset", "-u", "HEAD"); err != nil {
		if b.partial() {
			return fmt.Errorf(`%w; the repository is partial, so run "git archive HEAD >%s" in it to download what is missing`, err, os.DevNull)
		}
		return err
	}
	if b.user.get("filter.lfs.process") == "" && b.user.get("filter.lfs.smudge") == "" {
		return nil
	}
	return b.fillLargeFiles(ctx)
}

// carried is the config that a clone takes from the checkout: who commits, and how files are checked out.
func (c Clone) carried(user settings) string {
	var config strings.Builder
	overrides := map[string]string{"user.name": getenv(c.Environ, "GIT_AUTHOR_NAME"), "user.email": getenv(c.Environ, "GIT_AUTHOR_EMAIL")}
	fallbacks := map[string]string{"user.email": getenv(c.Environ, "EMAIL")}
	for key := range strings.FieldsSeq(`user.name user.email author.name author.email committer.name committer.email
		core.autocrlf core.eol core.sparsecheckout core.sparsecheckoutcone pull.rebase pull.ff push.default push.autosetupremote`) {
		if value := cmp.Or(overrides[key], user.get(key), fallbacks[key]); value != "" {
			config.WriteString(setting(key, value))
		}
	}
	// The guest's base config turns this off for the sake of a shared repository, whose config is read-only.
	return config.String() + setting("branch.autoSetupMerge", cmp.Or(user.get("branch.autosetupmerge"), "true"))
}

// origin is the config of the user's origin and of the branches that follow it, or "" if there is none.
func (c Clone) origin(ctx context.Context, source checkout, user settings) (string, error) {
	if user.get("remote.origin.url") == "" {
		return "", nil
	}
	// These are rewritten by url.BASE.insteadOf, which a guest lacks.
	fetch, fetchErr := source.run(ctx, "remote", "get-url", "--all", "origin")
	push, pushErr := source.run(ctx, "remote", "get-url", "--all", "--push", "origin")
	urls := c.shareable(source, fetch)
	if err := cmp.Or(fetchErr, pushErr); err != nil || len(urls) == 0 {
		return "", err
	}
	var config strings.Builder
	config.WriteString(setting("remote.origin.url", urls...))
	if push != fetch {
		config.WriteString(setting("remote.origin.pushurl", c.shareable(source, push)...))
	}
	for _, key := range []string{"fetch", "tagopt", "promisor", "partialclonefilter"} {
		config.WriteString(setting("remote.origin."+key, user["remote.origin."+key]...))
	}
	for _, key := range slices.Sorted(maps.Keys(user)) {
		if branch, found := strings.CutSuffix(key, ".remote"); found && strings.HasPrefix(branch, "branch.") && user.get(key) == "origin" {
			config.WriteString(setting(key, "origin") + setting(branch+".merge", user[branch+".merge"]...) + setting(branch+".rebase", user[branch+".rebase"]...))
		}
	}
	return config.String(), nil
}

var urlParts = pattern(`^(.*?://)(?:([^/]*)@)?([^?#]*)`)

// shareable takes the credentials out of a list of URLs, and drops those that name the checkout itself or a command.
func (c Clone) shareable(source checkout, list string) (urls []string) {
	for _, url := range split(list, "\n") {
		if part := urlParts().FindStringSubmatch(url); part != nil {
			// Over HTTP a token may stand in for the user's name, or in the query.
			if name, _, _ := strings.Cut(part[2], ":"); name != "" && strings.Contains(part[1], "ssh") {
				part[1] += name + "@"
			}
			url = part[1] + part[3]
		}
		path := absolute(c.Workspace, strings.TrimPrefix(url, "file://"))
		own := []string{hostpath.Real(c.Workspace), hostpath.Real(source.common), hostpath.Real(strings.TrimSuffix(source.common, ".git"))}
		if !strings.HasPrefix(url, "ext::") && !slices.Contains(own, hostpath.Real(filepath.Clean(path))) {
			urls = append(urls, url)
		}
	}
	return urls
}

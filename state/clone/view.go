package clone

import (
	"cmp"
	_ "embed"
	"os"
	"path/filepath"

	"acq/kits/program"
	"acq/state/jsonfile"
)

// The view is a bare repository with acq's config and no hooks. Its objects and refs are links that lead through treeLink.
const (
	treeLink   = "tree"
	noteFile   = "remote.json"
	serverFile = "upload-pack.sh"
	// noBranch is a HEAD that names nothing.
	noBranch = "ref: refs/heads/acq/none\n"
)

//go:embed upload-pack.sh
var server string

// A note says what the last finished Connect did.
type note struct {
	jsonfile.Header
	Sandbox   string `json:"sandbox"`
	Remote    string `json:"remote"`
	Workspace string `json:"workspace"`
	// Config is the file that holds the remote.
	Config string `json:"config"`
}

const noteVersion = 1

// note is empty if there is none to read, and Connect then writes it anew.
func (c Clone) note() (n note) {
	if jsonfile.Read(filepath.Join(c.View, noteFile), noteVersion, &n) != nil {
		return note{}
	}
	return n
}

func (c Clone) viewShowsTree() bool {
	target, _ := os.Readlink(filepath.Join(c.View, treeLink))
	return target == c.Tree
}

func (c Clone) uploadPack() string { return "sh " + program.Quote(filepath.Join(c.View, serverFile)) }

func (c Clone) writeView(format string) (err error) {
	config := readerConfig(format) + setting("core.bare", "true") +
		// Not even "git fetch --tags" may plant a tag.
		setting("uploadpack.hideRefs", "refs/tags") +
		// A detached HEAD or an older stash is fetched by its hash.
		setting("uploadpack.allowAnySHA1InWant", "true") +
		// A push would write through the links. This bad boolean stops it before it has received anything, which no hook could.
		setting("receive.denyDeletes", "a sandbox's clone takes no push") + setting("receive.hideRefs", "refs")
	for name, text := range map[string]string{"config": config, "HEAD": noBranch, serverFile: server} {
		err = cmp.Or(err, jsonfile.WriteBytes(filepath.Join(c.View, name), []byte(text)))
	}
	for _, name := range []string{"objects", "refs", "packed-refs", "shallow"} {
		err = cmp.Or(err, c.link(name, filepath.Join(treeLink, ".git", name)))
	}
	return cmp.Or(err, c.link(treeLink, c.Tree), jsonfile.SyncDir(c.View))
}

// link makes or replaces a link in the view, atomically.
func (c Clone) link(name, target string) error {
	next := filepath.Join(c.View, "next-link")
	_ = os.Remove(next)
	if err := os.Symlink(target, next); err != nil {
		return err
	}
	return os.Rename(next, filepath.Join(c.View, name))
}

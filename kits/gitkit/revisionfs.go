package gitkit

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// A node is a file, link or folder of a revision. It is its own [fs.FileInfo].
type node struct {
	name, id  string
	mode      fs.FileMode
	submodule bool
	from      *objects
	// object and children are set once the node is loaded.
	object   *object
	children map[string]*node
}

func (n *node) Name() string       { return n.name }
func (n *node) Size() int64        { return n.object.size }
func (n *node) Mode() fs.FileMode  { return n.mode }
func (n *node) ModTime() time.Time { return time.Time{} }
func (n *node) IsDir() bool        { return n.mode.IsDir() }
func (n *node) Sys() any           { return nil }

type openNode struct {
	*bytes.Reader
	node *node
}

func (f openNode) Stat() (fs.FileInfo, error) { return f.node, nil }
func (f openNode) Close() error               { return nil }

// Open implements [fs.FS]. A link opens as itself, and a folder cannot be listed.
func (r *Revision) Open(name string) (fs.File, error) {
	n, err := r.find(name)
	if err != nil {
		return nil, err
	}
	return openNode{bytes.NewReader(n.object.content), n}, nil
}

// Lstat implements [fs.ReadLinkFS].
func (r *Revision) Lstat(name string) (fs.FileInfo, error) { return fs.Stat(r, name) }

// ReadLink implements [fs.ReadLinkFS].
func (r *Revision) ReadLink(name string) (string, error) {
	n, err := r.find(name)
	if err != nil || n.mode != fs.ModeSymlink {
		return "", cmp.Or(err, fs.ErrInvalid)
	}
	return string(n.object.content), nil
}

func (r *Revision) find(name string) (*node, error) {
	n := r.root
	if name != "." {
		parent, err := r.find(path.Dir(name))
		if err != nil {
			return nil, err
		}
		if n = parent.children[path.Base(name)]; n == nil || !fs.ValidPath(name) {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
	}
	if n.object != nil {
		return n, nil
	}
	if n.submodule {
		// One that is not checked out, or lacks the commit, is as empty as in a clone without submodules.
		var err error
		if n.from, err = r.objects(filepath.Join(r.checkout, filepath.FromSlash(name))); err != nil || n.load() != nil {
			n.object = &object{}
		}
	} else if err := n.load(); err != nil {
		r.err = cmp.Or(r.err, fmt.Errorf("%s at commit %.12s cannot be read: %w; if this is a partial clone, clone it without --filter", name, r.Commit, err))
		return nil, r.err
	}
	return n, nil
}

// load reads the node's object. A folder's is a record "MODE NAME\0" and a raw ID for each child.
func (n *node) load() error {
	found, err := n.from.read(n.id)
	if err != nil {
		return err
	}
	n.object, n.children = &found, map[string]*node{}
	idSize := len(found.id) / 2
	for rest := found.content; n.IsDir() && len(rest) > 0; rest = rest[idSize:] {
		var header []byte
		if header, rest, _ = bytes.Cut(rest, []byte{0}); len(rest) < idSize {
			return fmt.Errorf("the tree %s is damaged", found.id)
		}
		mode, name, _ := strings.Cut(string(header), " ")
		child := &node{name: name, id: hex.EncodeToString(rest[:idSize]), from: n.from}
		switch strings.TrimLeft(mode, "0") {
		case "40000":
			child.mode = fs.ModeDir
		case "120000":
			child.mode = fs.ModeSymlink
		case "160000":
			child.mode, child.submodule, child.id = fs.ModeDir, true, child.id+"^{tree}"
		}
		n.children[name] = child
	}
	return nil
}

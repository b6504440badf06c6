//go:build linux

// Package unpack applies an image's layers to one folder. Every path is resolved in memory as the guest would
// resolve it, and the kernel is never asked to follow a link, so no layer can reach outside that folder.
package unpack

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"acq/kits"
)

// An Owner is the host's user and group that own every file.
type Owner struct{ UID, GID int }

// A Tree is a folder that is being filled. Nothing else may write to it.
type Tree struct {
	dir   *os.File
	owner *Owner
	root  *node
	// layer counts from 1.
	layer          int
	stored, stream budget
	entries        int
	// open is the folder that was last written to, which the next entry most likely shares.
	open   *node
	openFD int
}

// A node is what the tree holds under one name.
type node struct {
	parent *node
	name   string
	// layer is the last one that made it, or anything below it.
	layer int
	link  string
	// The rest is for a folder, which stays writable until [Tree.Finish].
	children map[string]*node
	mode     uint32
	modified time.Time
}

func (n *node) path() string {
	if n.parent == nil {
		return "."
	}
	if n.parent.parent == nil {
		return n.name
	}
	return n.parent.path() + "/" + n.name
}

// New makes the folder dir, for layers whose downloads add up to compressed. With no owner, the files are the caller's.
func New(dir string, compressed kits.Size, owner *Owner) (*Tree, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	return &Tree{
		dir: folder, owner: owner, stored: budgetFor(compressed), stream: budgetFor(compressed),
		root: &node{children: map[string]*node{}, mode: 0o755},
	}, nil
}

// Close releases the folder, finished or not.
func (t *Tree) Close() error {
	t.forgetOpen()
	return t.dir.Close()
}

func (t *Tree) forgetOpen() {
	if t.open != nil {
		unix.Close(t.openFD)
		t.open = nil
	}
}

// descriptor opens a folder. The result is good until the next call.
func (t *Tree) descriptor(folder *node) (int, error) {
	if t.open != folder {
		t.forgetOpen()
		fd, err := unix.Openat2(int(t.dir.Fd()), folder.path(), &unix.OpenHow{
			Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
		})
		if err != nil {
			return -1, err
		}
		t.open, t.openFD = folder, fd
	}
	return t.openFD, nil
}

// folder finds the folder at name, following links as the guest would. With create, it makes what is missing.
func (t *Tree) folder(name string, create bool) (at *node, err error) {
	const maxLinks = 40
	at = t.root
	for links := 0; name != ""; {
		var part string
		part, name, _ = strings.Cut(name, "/")
		switch next := at.children[part]; {
		case part == "" || part == ".":
		case part == "..":
			if at.parent != nil {
				at = at.parent
			}
		case next == nil && !create:
			return nil, unix.ENOENT
		case next == nil:
			if at, err = t.makeFolder(at, part); err != nil {
				return nil, err
			}
		case next.children != nil:
			at = next
		case next.link == "":
			return nil, unix.ENOTDIR
		default:
			if links++; links > maxLinks {
				return nil, unix.ELOOP
			}
			if path.IsAbs(next.link) {
				at = t.root
			}
			name = next.link + "/" + name
		}
	}
	return at, nil
}

// place replaces whatever is at a name with what create makes in the folder that it is given.
func (t *Tree) place(parent *node, name string, create func(dir int) error) (*node, error) {
	if t.entries++; t.entries > MaxEntries {
		return nil, fmt.Errorf("%w: it has more than %d files", ErrTooLarge, MaxEntries)
	}
	if err := errors.Join(t.stored.spend(blockSize), t.remove(parent.children[name])); err != nil {
		return nil, err
	}
	dir, err := t.descriptor(parent)
	if err == nil {
		err = create(dir)
	}
	if err != nil {
		return nil, err
	}
	made := &node{parent: parent, name: strings.Clone(name)}
	parent.children[made.name] = made
	t.touch(made)
	return made, nil
}

func (t *Tree) touch(n *node) {
	for ; n != nil && n.layer != t.layer; n = n.parent {
		n.layer = t.layer
	}
}

func (t *Tree) makeFolder(parent *node, name string) (*node, error) {
	made, err := t.place(parent, name, func(dir int) error { return unix.Mkdirat(dir, name, 0o700) })
	if err == nil {
		made.children, made.mode = map[string]*node{}, 0o755
	}
	return made, err
}

func (t *Tree) remove(n *node) error {
	if n == nil {
		return nil
	}
	t.forgetOpen()
	delete(n.parent.children, n.name)
	return os.RemoveAll(filepath.Join(t.dir.Name(), n.path()))
}

// hide removes what earlier layers put at and below n. A layer's whiteouts never apply to its own files.
func (t *Tree) hide(n *node) error {
	if n == nil || n.layer != t.layer {
		return t.remove(n)
	}
	for _, child := range n.children {
		if err := t.hide(child); err != nil {
			return err
		}
	}
	return nil
}

// Finish gives the folders their modes, and returns about how much of the disk the tree takes.
func (t *Tree) Finish() (kits.Size, error) { return t.stored.spent, t.finish(t.root) }

func (t *Tree) finish(folder *node) error {
	for _, child := range folder.children {
		if child.children != nil {
			if err := t.finish(child); err != nil {
				return err
			}
		}
	}
	if folder == t.root {
		folder.mode |= 0o700 // Or the host could not look into it.
	}
	fd, err := t.descriptor(folder)
	if err == nil {
		err = errors.Join(t.describe(fd, ".", folder.modified), unix.Fchmod(fd, folder.mode))
	}
	if err != nil {
		return fmt.Errorf("%q: %w", folder.path(), err)
	}
	return nil
}

// describe sets the owner and the time of a name in dir.
func (t *Tree) describe(dir int, name string, modified time.Time) error {
	if t.owner != nil {
		if err := unix.Fchownat(dir, name, t.owner.UID, t.owner.GID, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
	}
	if modified.IsZero() {
		return nil
	}
	moment := unix.Timespec{Sec: modified.Unix(), Nsec: int64(modified.Nanosecond())}
	return unix.UtimesNanoAt(dir, name, []unix.Timespec{moment, moment}, unix.AT_SYMLINK_NOFOLLOW)
}

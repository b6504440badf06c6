//go:build linux

package unpack

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	whiteout = ".wh."
	opaque   = whiteout + whiteout + ".opq"
	// keptBits leaves out the set-ID bits, which would be the user's own on the host.
	keptBits = 0o1777
)

// Apply reads a layer to its end, and lays it over the earlier ones. It is a tar: plain, or packed with gzip or zstd.
// After an error, a read of layer may still be under way.
func (t *Tree) Apply(layer io.Reader) error {
	t.layer++
	var head bytes.Buffer
	if _, err := io.CopyN(&head, layer, headSize); err != nil && err != io.EOF { //nolint:errorlint // A wrapped one is a download that was cut short.
		return err
	}
	before := *t
	weighed := sync.OnceValue(func() error { return weigh(head.Bytes(), before.stored, before.stream) })
	stream := decompress(io.MultiReader(bytes.NewReader(head.Bytes()), layer), &t.stream)
	defer stream.close()
	archive, buffer := tar.NewReader(stream), make([]byte, chunkSize)
	for {
		header, err := archive.Next()
		if err == io.EOF { //nolint:errorlint // As above.
			_, err = io.Copy(io.Discard, stream)
			return err
		}
		if err == nil && t.stored.spent-before.stored.spent > weighAfter {
			err = weighed()
		}
		if err != nil {
			return err
		}
		if err := t.apply(header, archive, buffer); err != nil {
			return fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
}

// split cleans an entry's name. An absolute one starts at the image's root.
func split(name string) (dir, base string, err error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	switch {
	case name == ".." || strings.HasPrefix(name, "../"):
		return "", "", errors.New("it leads outside the image")
	case len(name) >= unix.PathMax:
		return "", "", unix.ENAMETOOLONG
	}
	dir, base = path.Split(name)
	return dir, base, nil
}

func (t *Tree) apply(header *tar.Header, content io.Reader, buffer []byte) error {
	dir, name, err := split(header.Name)
	switch {
	case err != nil, header.Typeflag == tar.TypeXGlobalHeader, name == ".":
		return err
	case strings.HasPrefix(name, whiteout):
		return t.whiteOut(dir, name)
	}
	parent, err := t.folder(dir, true)
	if err != nil {
		return err
	}
	mode := uint32(header.Mode & keptBits)
	var create func(dir int) error
	switch header.Typeflag {
	case tar.TypeDir:
		folder := parent.children[name]
		if folder == nil || folder.children == nil {
			if folder, err = t.makeFolder(parent, name); err != nil {
				return err
			}
		}
		t.touch(folder)
		folder.mode, folder.modified = mode, header.ModTime
		return nil
	case tar.TypeLink:
		return t.link(parent, name, header.Linkname)
	case tar.TypeChar, tar.TypeBlock:
		return t.remove(parent.children[name]) // A guest has a /dev of its own, and can open no other device.
	case tar.TypeSymlink:
		create = func(dir int) error { return unix.Symlinkat(header.Linkname, dir, name) }
	case tar.TypeFifo:
		create = func(dir int) error {
			if err := unix.Mkfifoat(dir, name, 0o600); err != nil {
				return err
			}
			return unix.Fchmodat(dir, name, mode, 0)
		}
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		if err := t.stored.spend(furtherBlocks(header)); err != nil {
			return err
		}
		create = func(dir int) error { return writeFile(dir, name, mode, content, buffer) }
	default:
		return fmt.Errorf("it has the unknown type %q", header.Typeflag)
	}
	made, err := t.place(parent, name, func(dir int) error {
		if err := create(dir); err != nil {
			return err
		}
		return t.describe(dir, name, header.ModTime)
	})
	if err == nil && header.Typeflag == tar.TypeSymlink {
		made.link = strings.Clone(header.Linkname)
	}
	return err
}

func (t *Tree) whiteOut(dir, name string) error {
	// No link is followed: a layer that turns a folder into one may still list what the folder held.
	parent := t.root
	for part := range strings.SplitSeq(dir, "/") {
		if part != "" && parent != nil {
			parent = parent.children[part]
		}
	}
	if parent == nil || parent.children == nil {
		return nil
	}
	t.touch(parent)
	if name == opaque {
		return t.hide(parent)
	}
	return t.hide(parent.children[strings.TrimPrefix(name, whiteout)])
}

func (t *Tree) link(parent *node, name, target string) error {
	dir, base, err := split(target)
	var folder *node
	if err == nil {
		folder, err = t.folder(dir, false)
	}
	if err != nil || folder.children[base] == nil {
		return fmt.Errorf("it is a hard link to %.200q, which is not in the image", target)
	}
	source := folder.children[base]
	if source == parent.children[name] {
		t.touch(source)
		return nil
	}
	made, err := t.place(parent, name, func(dir int) error { return unix.Linkat(int(t.dir.Fd()), source.path(), dir, name, 0) })
	if err == nil {
		made.link = source.link
	}
	return err
}

func writeFile(dir int, name string, mode uint32, content io.Reader, buffer []byte) error {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, buffer) // Wrapped, or the file would bring a new buffer.
	return errors.Join(err, unix.Fchmod(fd, mode), file.Close())
}

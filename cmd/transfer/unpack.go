package transfer

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Unpack makes destination the file or the folder that a guest's archive holds.
// Whatever the archive says, nothing outside destination is read or written.
func Unpack(from io.Reader, destination string) error {
	archive := tar.NewReader(from)
	first, err := archive.Next()
	if err != nil {
		return fmt.Errorf("the sandbox sent no archive: %w", err)
	}
	if first.Typeflag != tar.TypeDir {
		return unpackFile(archive, first, destination)
	}
	// An earlier copy may have left a link of the guest's here.
	if info, err := os.Lstat(destination); err == nil && !info.IsDir() {
		return fmt.Errorf("%s exists and is not a folder", destination)
	}
	if err := os.Mkdir(destination, first.FileInfo().Mode().Perm()|0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	root, err := os.OpenRoot(destination)
	if err != nil {
		return err
	}
	defer root.Close()
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = unpackEntry(root, archive, header, path.Clean(header.Name))
		}
		if err != nil {
			return err
		}
	}
}

func unpackFile(archive *tar.Reader, header *tar.Header, destination string) error {
	dir, name := filepath.Split(destination)
	if !header.FileInfo().Mode().IsRegular() || header.Typeflag == tar.TypeLink || name == "" {
		return fmt.Errorf("cannot copy to %s: the source is not a regular file, or the folder does not exist", destination)
	}
	root, err := os.OpenRoot(filepath.Clean(dir))
	if err != nil {
		return err
	}
	defer root.Close()
	return unpackEntry(root, archive, header, name)
}

func unpackEntry(root *os.Root, content io.Reader, header *tar.Header, name string) error {
	mode := header.FileInfo().Mode()
	if mode.IsDir() {
		return root.MkdirAll(name, mode.Perm()|0o700)
	}
	// Made under another name first, so that a copy that fails leaves what was there.
	partial := path.Join(path.Dir(name), ".acq-"+rand.Text()[:10])
	var err error
	switch {
	case header.Typeflag == tar.TypeSymlink:
		err = root.Symlink(header.Linkname, partial)
	case header.Typeflag == tar.TypeLink:
		err = root.Link(header.Linkname, partial)
	case mode.IsRegular():
		if existing, err := root.Lstat(name); err == nil && existing.Mode().IsRegular() {
			mode = existing.Mode()
		}
		err = errors.Join(writeFile(root, partial, content, header.Size, mode.Perm()), root.Chtimes(partial, header.ModTime, header.ModTime))
	default:
		return nil
	}
	if err == nil {
		err = root.Rename(partial, name)
	}
	if err != nil {
		_ = root.Remove(partial)
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return nil
}

func writeFile(root *os.Root, name string, content io.Reader, size int64, mode fs.FileMode) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	// As a plain writer, since a file would copy in small pieces of its own.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, make([]byte, min(size, bufferSize-1)+1))
	return errors.Join(err, file.Close())
}

//go:build linux || darwin

package tree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Copy durably copies a file or folder to a path that does not exist, as [CopyNames] does.
func Copy(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return copyBetween(filepath.Dir(from), filepath.Dir(to), func(c *copier) error {
		return c.copy(filepath.Base(from), filepath.Base(to))
	})
}

// CopyNames durably copies those of names that exist in the folder from, and the folders above them, to the folder to.
// It keeps modes, times, links, holes, extended attributes and, for root, owners, and shares blocks where the file system can.
// It leaves out sockets, and reads nothing outside from, whatever is done there meanwhile.
func CopyNames(from, to string, names []string) error {
	return copyBetween(from, to, func(c *copier) (err error) {
		for _, name := range slices.Sorted(slices.Values(names)) {
			err = errors.Join(err, c.copyWithParents(name))
		}
		return err
	})
}

type copier struct {
	from, to *os.Root
	writers  errgroup.Group
	// linked has the copy of each file that has several names.
	linked map[[2]uint64]string
	// last holds what must wait until all is written, in reverse order.
	last []func() error
}

func copyBetween(from, to string, work func(*copier) error) (err error) {
	c := &copier{linked: map[[2]uint64]string{}}
	c.writers.SetLimit(4)
	if c.from, err = os.OpenRoot(from); err != nil {
		return err
	}
	defer c.from.Close()
	if c.to, err = os.OpenRoot(to); err != nil {
		return err
	}
	defer c.to.Close()
	err = errors.Join(work(c), c.writers.Wait())
	for _, finish := range slices.Backward(c.last) {
		err = errors.Join(err, finish())
	}
	if err == nil {
		err = flush(to)
	}
	if err != nil {
		return fmt.Errorf("copying from %s: %w", from, err)
	}
	return nil
}

func (c *copier) copyWithParents(name string) error {
	for end, char := range name + "/" {
		if char != '/' {
			continue
		}
		part := name[:end]
		info, err := c.from.Lstat(part)
		_, missing := c.to.Lstat(part)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case part == name && missing != nil:
			return c.copy(name, name)
		case !info.IsDir():
			return nil
		case missing != nil:
			if err := c.makeFolder(part, part, info); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *copier) copy(from, to string) error {
	info, err := c.from.Lstat(from)
	if err != nil {
		return err
	}
	if status := info.Sys().(*syscall.Stat_t); status.Nlink > 1 && !info.IsDir() && info.Mode().Type() != fs.ModeSocket {
		id := [2]uint64{uint64(status.Dev), status.Ino} //nolint:unconvert // It is narrower on macOS.
		if first, seen := c.linked[id]; seen {
			return c.to.Link(first, to)
		}
		c.linked[id] = to
	}
	switch info.Mode().Type() {
	case 0:
		return c.copyFile(from, to, info)
	case fs.ModeDir:
		return c.copyFolder(from, to, info)
	case fs.ModeSocket:
		return nil
	case fs.ModeSymlink:
		var target string
		if target, err = c.from.Readlink(from); err == nil {
			err = c.to.Symlink(target, to)
		}
	default:
		err = c.makeNode(to, info)
	}
	if err != nil {
		return err
	}
	return c.finish(to, info)
}

// unlock lets the owner read what a guest has closed to its owner, until the copy ends.
func (c *copier) unlock(name string, info fs.FileInfo, needed fs.FileMode) error {
	if info.Mode()&needed == needed || os.Geteuid() == 0 {
		return nil
	}
	c.last = append(c.last, func() error { return c.from.Chmod(name, info.Mode()) })
	return c.from.Chmod(name, info.Mode()|needed)
}

func (c *copier) makeFolder(from, to string, info fs.FileInfo) error {
	c.last = append(c.last, func() error { return c.finish(to, info) })
	return errors.Join(c.unlock(from, info, 0o500), c.to.Mkdir(to, 0o700))
}

func (c *copier) copyFolder(from, to string, info fs.FileInfo) error {
	if err := c.makeFolder(from, to, info); err != nil {
		return err
	}
	var names []string
	source, target, err := c.open(from, to, os.O_RDONLY)
	if err == nil {
		names, err = source.Readdirnames(-1)
		err = errors.Join(err, copyAttributes(source, target), source.Close(), target.Close())
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.copy(path.Join(from, names[i]), path.Join(to, names[i]))
	}
	return err
}

func (c *copier) open(from, to string, flags int) (source, target *os.File, err error) {
	// It may have become a pipe since it was looked at.
	if source, err = c.from.OpenFile(from, os.O_RDONLY|unix.O_NONBLOCK, 0); err != nil {
		return nil, nil, err
	}
	if target, err = c.to.OpenFile(to, flags, 0o600); err != nil {
		return nil, nil, errors.Join(err, source.Close())
	}
	return source, target, nil
}

func (c *copier) copyFile(from, to string, info fs.FileInfo) error {
	if err := c.unlock(from, info, 0o400); err != nil {
		return err
	}
	source, target, err := c.open(from, to, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	c.writers.Go(func() error {
		return errors.Join(copyContent(source, target, info.Size()), copyAttributes(source, target), source.Close(), target.Close(), c.finish(to, info))
	})
	return nil
}

// copyContent writes only the stretches that hold data.
func copyContent(source, target *os.File, size int64) error {
	if size == 0 || shareBlocks(source, target) {
		return nil
	}
	for end := int64(0); end < size; {
		start, err := source.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return target.Truncate(size)
		}
		if err == nil {
			end, err = source.Seek(start, unix.SEEK_HOLE)
		}
		if err == nil {
			err = copyStretch(source, target, start, end)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func copyThroughCache(source, target *os.File, start, end int64) error {
	_, fromErr := source.Seek(start, io.SeekStart)
	_, toErr := target.Seek(start, io.SeekStart)
	_, err := io.CopyN(target, source, end-start)
	return errors.Join(fromErr, toErr, err)
}

func (c *copier) finish(name string, info fs.FileInfo) (err error) {
	if status := info.Sys().(*syscall.Stat_t); os.Geteuid() == 0 {
		err = c.to.Lchown(name, int(status.Uid), int(status.Gid))
	}
	if info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	return errors.Join(err, c.to.Chtimes(name, info.ModTime(), info.ModTime()), c.to.Chmod(name, info.Mode()))
}

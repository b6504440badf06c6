//go:build linux || darwin

package tree

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"acq/kits"
)

// Copy durably copies a file or folder to a path that does not exist, as [CopyNames] does.
func Copy(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return copyBetween(filepath.Dir(from), filepath.Dir(to), func(c *copier) error {
		return c.copy(c.top, filepath.Base(from), filepath.Base(to))
	})
}

// CopyNames durably copies those of names that exist in the folder from, and the folders above them, to the folder to.
// It keeps modes, times, links, holes, extended attributes and, for root, owners, and shares blocks where the file system can.
// It leaves out sockets, and reads nothing outside from, whatever is done there meanwhile.
func CopyNames(from, to string, names []string) error {
	return copyBetween(from, to, func(c *copier) (err error) {
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		for i, name := range names {
			if err == nil && !slices.ContainsFunc(names[:i], func(outer string) bool { return kits.Within(name, outer) }) {
				err = c.copyWithParents(name)
			}
		}
		return err
	})
}

// A place is a folder of the source and its copy, open, with their paths from the top.
type place struct {
	from, to         *os.Root
	fromPath, toPath string
}

type copier struct {
	top  place
	crew *crew

	mutex sync.Mutex
	// linked has the copy of each file that has several names.
	linked map[[2]uint64]string
	// links and then last, in reverse order, wait until all is written.
	links, last []func() error
}

func copyBetween(from, to string, work func(*copier) error) (err error) {
	c := &copier{crew: newCrew(runtime.GOMAXPROCS(0) + 1), linked: map[[2]uint64]string{}}
	if c.top.from, err = os.OpenRoot(from); err != nil {
		return err
	}
	defer c.top.from.Close()
	if c.top.to, err = os.OpenRoot(to); err != nil {
		return err
	}
	defer c.top.to.Close()
	err = errors.Join(work(c), c.crew.Wait())
	slices.Reverse(c.last)
	for _, finish := range append(c.links, c.last...) {
		err = cmp.Or(err, finish())
	}
	if err == nil {
		err = flush(to)
	}
	if err != nil {
		return fmt.Errorf("copying from %s: %w", from, err)
	}
	return nil
}

func (c *copier) later(work func() error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.last = append(c.last, work)
}

func (c *copier) copyWithParents(name string) error {
	for end, char := range name + "/" {
		if char != '/' {
			continue
		}
		part := name[:end]
		info, err := c.top.from.Lstat(part)
		_, missing := c.top.to.Lstat(part)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case part == name && missing != nil:
			return c.copy(c.top, name, name)
		case !info.IsDir():
			return nil
		case missing != nil:
			if err := c.makeFolder(c.top, part, part, info); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *copier) copy(at place, from, to string) error {
	info, err := at.from.Lstat(from)
	if err != nil || info.Mode().Type() == fs.ModeSocket || c.isLink(path.Join(at.toPath, to), info) {
		return err
	}
	switch info.Mode().Type() {
	case 0:
		err = c.copyFile(at, from, to, info)
	case fs.ModeDir:
		return c.copyFolder(at, from, to, info)
	case fs.ModeSymlink:
		var target string
		if target, err = at.from.Readlink(from); err == nil {
			err = at.to.Symlink(target, to)
		}
	default:
		err = makeNode(at.to, to, info)
	}
	if err != nil {
		return err
	}
	return finish(at.to, to, info)
}

// isLink reports whether a file is being copied under another name, and will be given this one too.
func (c *copier) isLink(name string, info fs.FileInfo) bool {
	status := info.Sys().(*syscall.Stat_t)
	if status.Nlink < 2 || info.IsDir() {
		return false
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	id := [2]uint64{uint64(status.Dev), status.Ino} //nolint:unconvert // It is narrower on macOS.
	first, seen := c.linked[id]
	if seen {
		c.links = append(c.links, func() error { return c.top.to.Link(first, name) })
	} else {
		c.linked[id] = name
	}
	return seen
}

// unlock lets the owner read what a guest has closed to its owner, until the copy ends.
func (c *copier) unlock(at place, name string, info fs.FileInfo, needed fs.FileMode) error {
	if info.Mode()&needed == needed || os.Geteuid() == 0 {
		return nil
	}
	c.later(func() error { return c.top.from.Chmod(path.Join(at.fromPath, name), info.Mode()) })
	return at.from.Chmod(name, info.Mode()|needed)
}

func (c *copier) makeFolder(at place, from, to string, info fs.FileInfo) error {
	c.later(func() error { return finish(c.top.to, path.Join(at.toPath, to), info) })
	return errors.Join(c.unlock(at, from, info, 0o500), at.to.Mkdir(to, 0o700))
}

func (c *copier) copyFolder(at place, from, to string, info fs.FileInfo) error {
	if err := c.makeFolder(at, from, to, info); err != nil {
		return err
	}
	source, target, err := at.open(from, to, os.O_RDONLY)
	if err != nil {
		return err
	}
	names, err := source.Readdirnames(-1)
	if err = errors.Join(err, copyAttributes(source, target), source.Close(), target.Close()); err != nil {
		return err
	}
	return share(c.crew, names, func(batch []string) (err error) {
		inner := place{fromPath: path.Join(at.fromPath, from), toPath: path.Join(at.toPath, to)}
		if inner.from, err = c.top.from.OpenRoot(inner.fromPath); err != nil {
			return err
		}
		defer inner.from.Close()
		if inner.to, err = c.top.to.OpenRoot(inner.toPath); err != nil {
			return err
		}
		defer inner.to.Close()
		for i := 0; i < len(batch) && err == nil; i++ {
			err = c.copy(inner, batch[i], batch[i])
		}
		return err
	})
}

func (at place) open(from, to string, flags int) (source, target *os.File, err error) {
	// It may have become a pipe since it was looked at.
	if source, err = at.from.OpenFile(from, os.O_RDONLY|unix.O_NONBLOCK, 0); err != nil {
		return nil, nil, err
	}
	if target, err = at.to.OpenFile(to, flags|unix.O_NONBLOCK, 0o600); err != nil {
		return nil, nil, errors.Join(err, source.Close())
	}
	return source, target, nil
}

func (c *copier) copyFile(at place, from, to string, info fs.FileInfo) error {
	if err := c.unlock(at, from, info, 0o400); err != nil {
		return err
	}
	source, target, err := at.open(from, to, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	return errors.Join(copyContent(source, target, info), copyAttributes(source, target), source.Close(), target.Close())
}

// copyContent writes only the stretches that hold data.
func copyContent(source, target *os.File, info fs.FileInfo) error {
	size := info.Size()
	if size == 0 || shareBlocks(source, target) {
		return nil
	}
	if sizeOnDisk(info) >= size && size < 1<<20 {
		_, err := io.CopyN(target, source, size)
		return err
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

func finish(root *os.Root, name string, info fs.FileInfo) (err error) {
	if status := info.Sys().(*syscall.Stat_t); os.Geteuid() == 0 {
		err = root.Lchown(name, int(status.Uid), int(status.Gid))
	}
	if info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	return errors.Join(err, root.Chtimes(name, info.ModTime(), info.ModTime()), root.Chmod(name, info.Mode()))
}

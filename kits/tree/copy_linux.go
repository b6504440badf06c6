package tree

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

func shareBlocks(source, target *os.File) bool {
	return unix.IoctlFileClone(int(target.Fd()), int(source.Fd())) == nil
}

// copyStretch writes a large stretch straight from the source's cache to the disk, where it must go anyway.
func copyStretch(source, target *os.File, start, end int64) error {
	const piece = 4 << 20
	whole := start + (end-start)/piece*piece
	fd := int(target.Fd())
	if whole == start || start%int64(os.Getpagesize()) != 0 || unix.Fallocate(fd, 0, start, end-start) != nil {
		return copyThroughCache(source, target, start, end)
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_DIRECT); err != nil {
		return copyThroughCache(source, target, start, end)
	}
	var pieces errgroup.Group
	pieces.SetLimit(4)
	for at := start; at < whole; at += piece {
		pieces.Go(func() error {
			// Only the kernel reads the mapping, so a source that shrinks is an error and not a fault.
			data, err := unix.Mmap(int(source.Fd()), at, piece, unix.PROT_READ, unix.MAP_SHARED|unix.MAP_POPULATE)
			if err != nil {
				return err
			}
			_, err = target.WriteAt(data, at)
			return errors.Join(err, unix.Munmap(data))
		})
	}
	err := pieces.Wait()
	_, flagErr := unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0)
	return errors.Join(err, flagErr, copyThroughCache(source, target, whole, end))
}

// copyAttributes leaves out the attributes with which an overlay ties a file to one mount.
func copyAttributes(source, target *os.File) error {
	size, err := unix.Flistxattr(int(source.Fd()), nil)
	if size <= 0 || err != nil {
		return nil //nolint:nilerr // The file system has none.
	}
	const largest = 64 << 10
	names, value := make([]byte, largest), make([]byte, largest)
	size, err = unix.Flistxattr(int(source.Fd()), names)
	for name := range strings.SplitSeq(string(names[:max(size, 0)]), "\x00") {
		wanted := strings.HasPrefix(name, "user.") || strings.HasPrefix(name, "system.posix_acl")
		if err != nil || !wanted || strings.HasPrefix(name, "user.overlay.") && name != "user.overlay.opaque" {
			continue
		}
		if size, err = unix.Fgetxattr(int(source.Fd()), name, value); err == nil {
			err = unix.Fsetxattr(int(target.Fd()), name, value[:size], 0)
		}
	}
	return err
}

// makeNode makes a pipe, or the device with which an overlay marks a deleted file. A guest can make no other.
func makeNode(root *os.Root, name string, info fs.FileInfo) error {
	dir, err := root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	return os.NewSyscallError("mknod", unix.Mknodat(int(dir.Fd()), path.Base(name), info.Sys().(*syscall.Stat_t).Mode, 0))
}

// flush is one call for any number of files, which a sync of each would take minutes for.
func flush(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(folder.Fd())), folder.Close())
}

//go:build linux || darwin

package gitguard

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// The guest can swap any folder for a link at any moment, so nothing here follows one.

// inFolder calls do with a folder that can be entered, though perhaps not listed.
func inFolder(path string, do func(dir *os.File) error) error {
	dir, err := openFolder(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return do(dir)
}

// inParent calls do with the folder that holds path, and its name there.
func inParent(path string, do func(dir int, name string) error) error {
	return inFolder(filepath.Dir(path), func(dir *os.File) error { return do(int(dir.Fd()), filepath.Base(path)) })
}

// isGone reports whether an error means that a path leads to nothing, without a link.
func isGone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENAMETOOLONG)
}

// A fileID includes the time of birth where inode numbers are soon used again.
type fileID struct {
	device, inode uint64
	birth         int64
}

// A node is a file of any kind. The zero node is one that is not there.
type node struct {
	id                fileID
	kind, permissions uint16
	// born is changed where the file system keeps no time of birth.
	born, changed int64
}

func (n node) exists() bool { return n.kind != 0 }
func (n node) isDir() bool  { return n.kind == unix.S_IFDIR }
func (n node) isLink() bool { return n.kind == unix.S_IFLNK }

// lstat takes what cannot be reached as absent: the host's git cannot reach it either.
func lstat(path string) (n node) {
	_ = inParent(path, func(dir int, name string) error {
		n = statAt(dir, name)
		return nil
	})
	return n
}

const maxFile = 4 << 20

// readFile reads a regular file of a sane size, and never waits on a pipe.
func readFile(path string) (string, error) {
	file, err := open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", errors.Join(err, errors.New("not a regular file"))
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(data) > maxFile {
		return "", errors.New("too big")
	}
	return string(data), err
}

// readLine reads a file in which git keeps one path.
func readLine(path string) (string, error) {
	text, err := readFile(path)
	return strings.TrimRight(text, "\r\n"), err
}

func readNames(path string) ([]string, error) {
	dir, err := open(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(-1)
}

// createFile fails if something has taken the path.
func createFile(path, text string) error {
	return inParent(path, func(dir int, name string) error {
		fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
		if err != nil {
			return &os.PathError{Op: "create", Path: path, Err: err}
		}
		file := os.NewFile(uintptr(fd), path)
		_, err = file.WriteString(text)
		return errors.Join(err, inheritOwner(dir, fd), file.Close())
	})
}

func createFolder(path string) error {
	return inParent(path, func(dir int, name string) error {
		if err := unix.Mkdirat(dir, name, 0o755); err != nil {
			return err
		}
		fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return inheritOwner(dir, fd)
	})
}

// inheritOwner keeps what root makes in another user's repository usable by that user.
func inheritOwner(dir, fd int) error {
	var parent, child unix.Stat_t
	if err := errors.Join(unix.Fstat(dir, &parent), unix.Fstat(fd, &child)); err != nil || child.Uid != 0 || parent.Uid == 0 {
		return err
	}
	return unix.Fchown(fd, int(parent.Uid), int(parent.Gid))
}

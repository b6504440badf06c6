//go:build linux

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

func open(path string, flags uint64) (*os.File, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// inParent calls do with the folder that holds path, and its name there.
func inParent(path string, do func(dir int, name string) error) error {
	parent, err := open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer parent.Close()
	return do(int(parent.Fd()), filepath.Base(path))
}

// isGone reports whether an error means that a path leads to nothing, without a link.
func isGone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENAMETOOLONG)
}

// A fileID includes the time of birth, since inode numbers are soon used again.
type fileID struct {
	device, inode uint64
	birth         int64
}

// A node is a file of any kind. The zero node is one that is not there.
type node struct {
	id   fileID
	kind uint16
	// born is changed where the file system keeps no time of birth.
	born, changed int64
}

func (n node) exists() bool { return n.kind != 0 }
func (n node) isDir() bool  { return n.kind == unix.S_IFDIR }
func (n node) isLink() bool { return n.kind == unix.S_IFLNK }

func inspect(path string) (node, error) {
	file, err := open(path, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return node{}, err
	}
	defer file.Close()
	var status unix.Statx_t
	if err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &status); err != nil {
		return node{}, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	nanoseconds := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	n := node{id: fileID{device: unix.Mkdev(status.Dev_major, status.Dev_minor), inode: status.Ino}, kind: status.Mode & unix.S_IFMT}
	n.born, n.changed = nanoseconds(status.Ctime), nanoseconds(status.Ctime)
	if status.Mask&unix.STATX_BTIME != 0 {
		n.born = nanoseconds(status.Btime)
		n.id.birth = n.born
	}
	return n, nil
}

// lstat takes what cannot be reached as absent: the host's git cannot reach it either.
func lstat(path string) node {
	n, _ := inspect(path)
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
		return errors.Join(err, file.Close(), inheritOwner(dir, name))
	})
}

func createFolder(path string) error {
	return inParent(path, func(dir int, name string) error {
		if err := unix.Mkdirat(dir, name, 0o755); err != nil {
			return err
		}
		return inheritOwner(dir, name)
	})
}

// inheritOwner keeps what root makes in another user's repository usable by that user.
func inheritOwner(dir int, name string) error {
	var parent, child unix.Stat_t
	fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := errors.Join(unix.Fstat(dir, &parent), unix.Fstat(fd, &child)); err != nil || child.Uid != 0 || parent.Uid == 0 {
		return err
	}
	return unix.Fchownat(fd, "", int(parent.Uid), int(parent.Gid), unix.AT_EMPTY_PATH)
}

// resolve returns where path leads for the host's git, and the links on the way. Its end need not exist.
func resolve(path string) (target string, links []string) {
	const maxLinks = 40
	target = "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		target = filepath.Join(target, name)
		if link, err := os.Readlink(target); err == nil && len(links) < maxLinks {
			links = append(links, target)
			target, rest = "/", from(filepath.Dir(target), link)+"/"+rest
		}
	}
	return target, links
}

//go:build !portable

package gitguard

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const foldsNames = false

func fold(name string) string { return name }

func open(path string, flags int) (*os.File, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func openFolder(path string) (*os.File, error) { return open(path, searchOnly) }

// pathOf leads to an open folder wherever it has moved.
func pathOf(dir *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(dir.Fd())) }

package tree

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// shareBlocks is false, since macOS clones only to a path, and not to an open file.
func shareBlocks(_, _ *os.File) bool { return false }

func copyStretch(source, target *os.File, start, end int64) error {
	return copyThroughCache(source, target, start, end)
}

func copyAttributes(source, target *os.File) error {
	const largest = 64 << 10
	names, value := make([]byte, largest), make([]byte, largest)
	size, err := unix.Flistxattr(int(source.Fd()), names)
	for name := range strings.SplitSeq(string(names[:max(size, 0)]), "\x00") {
		if err != nil || !strings.HasPrefix(name, "user.") {
			continue
		}
		if size, err = unix.Fgetxattr(int(source.Fd()), name, value); err == nil {
			err = unix.Fsetxattr(int(target.Fd()), name, value[:size], 0)
		}
	}
	return err
}

func makeNode(root *os.Root, name string, _ fs.FileInfo) error {
	return os.NewSyscallError("mkfifo", unix.Mkfifo(filepath.Join(root.Name(), name), 0o600))
}

func flush(string) error { return unix.Sync() }

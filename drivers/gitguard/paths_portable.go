//go:build darwin || (linux && portable)

package gitguard

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const foldsNames = true

// fold drops what macOS may ignore in a name: case, the composition of accents and, on HFS+, invisible characters.
func fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(name)
	}
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	return norm.NFD.String(cases.Fold().String(norm.NFD.String(visible)))
}

func open(path string, flags int) (*os.File, error) {
	return walk(path, func(dir int, name string) (int, error) { return openAt(dir, name, flags) })
}

func openFolder(path string) (*os.File, error) { return walk(path, enter) }

// walk enters the folders of an absolute path one by one, and has last open the final name.
func walk(path string, last func(dir int, name string) (int, error)) (*os.File, error) {
	if !filepath.IsAbs(path) {
		return nil, &os.PathError{Op: "open", Path: path, Err: unix.ENOENT}
	}
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(names) == 0 {
		names = []string{"."}
	}
	fd, err := enter(unix.AT_FDCWD, "/")
	for i := 0; err == nil && i < len(names); i++ {
		step, dir := enter, fd
		if i == len(names)-1 {
			step = last
		}
		fd, err = step(dir, names[i])
		unix.Close(dir)
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// enter tries the plain way first, since older releases of macOS know no other.
func enter(dir int, name string) (int, error) {
	fd, err := openAt(dir, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, os.ErrPermission) {
		return openAt(dir, name, searchOnly)
	}
	return fd, err
}

func openAt(dir int, name string, flags int) (int, error) {
	for {
		if fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// pathOf leads to an open folder unless it has moved.
func pathOf(dir *os.File) string { return dir.Name() }

//go:build linux || darwin

package gitguard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Where case is ignored, the file system itself finds CommonDir when the guard asks for commondir.
// That leaves the names that the guard reads from a folder or a file, and compares with its own.

// gitNames are those that the guard spells out in paths that it compares.
var gitNames = []string{".git", "modules", "worktrees", "hooks", "objects", "info", "alternates", "config", "config.worktree", "commondir", "gitdir"}

// samePath reports whether two paths differ at most in a way that their file system ignores.
func samePath(a, b string) bool { return a == b || fold(a) == fold(b) && sameFile(a, b) }

func sameFile(a, b string) bool {
	first, err := os.Lstat(a)
	if err != nil {
		return false
	}
	second, err := os.Lstat(b)
	return err == nil && os.SameFile(first, second)
}

// spell returns the guard's own spelling of a path that ends in a share or in one of git's names.
// It asks the file system, since some on macOS do heed case, and a firmlink gives a share a second path.
func (s shares) spell(path string) string {
	if !foldsNames {
		return path
	}
	if _, isShare := s[path]; isShare {
		return path
	}
	name := fold(filepath.Base(path))
	for share := range s {
		if fold(filepath.Base(share)) == name && sameFile(share, path) {
			return share
		}
	}
	if slices.Contains(gitNames, name) {
		if lower := filepath.Join(filepath.Dir(path), name); samePath(lower, path) {
			return lower
		}
	}
	return path
}

// resolve returns where path leads for the host's git, and the links on the way. Its end need not exist.
func (s shares) resolve(path string) (target string, links []string) {
	const maxLinks = 40
	target = "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		target = s.spell(filepath.Join(target, name))
		if link, err := os.Readlink(target); err == nil && len(links) < maxLinks {
			links = append(links, target)
			target, rest = "/", from(filepath.Dir(target), link)+"/"+rest
		}
	}
	return target, links
}

package hostpath

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// A Tree stands in for the host's files: it holds those below Root, and knows of no others.
// What is resolved in it is the same on every machine.
type Tree struct {
	Root  string
	Files fs.FS
}

// Name returns the name in Files of an absolute, clean path. Git's own folder is not part of a tree.
func (t Tree) Name(path string) (name string, holds bool) {
	relative, err := filepath.Rel(t.Root, path)
	name = filepath.ToSlash(relative)
	return name, err == nil && Within(path, t.Root) && !InGitDir(name)
}

// InGitDir reports whether a path leads through a folder named .git.
func InGitDir(path string) bool {
	return slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(path)), "/"), ".git")
}

// Real resolves the tree's symbolic links in an absolute path, also those whose target does not exist.
func (t Tree) Real(path string) string {
	const maxLinks = 40
	split := func(path string) []string {
		return strings.Split(filepath.ToSlash(path[len(filepath.VolumeName(path)):]), "/")
	}
	top := filepath.VolumeName(path) + string(filepath.Separator)
	resolved, links := top, 0
	for rest := split(path); len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		var target string
		if name, holds := t.Name(next); holds && links < maxLinks {
			target, _ = fs.ReadLink(t.Files, name) // What is not a link has none.
		}
		if target == "" {
			resolved = next
			continue
		}
		if links++; strings.HasPrefix(filepath.ToSlash(target), "/") || filepath.IsAbs(target) {
			resolved = top
		}
		rest = append(split(target), rest...)
	}
	return resolved
}

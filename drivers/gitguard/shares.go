//go:build linux || darwin

package gitguard

import (
	"iter"
	"path/filepath"
	"strings"

	"acq/spec"
)

// shares maps each mount point of the guest to whether its writes there reach the host.
type shares map[string]bool

func sharesOf(workspaces []spec.Workspace) shares {
	all := shares{}
	for _, workspace := range workspaces {
		for _, path := range []string{workspace.Path, workspace.GitDir} {
			if path != "" {
				all[path] = all[path] || workspace.Mode != spec.ReadOnly
			}
		}
	}
	for _, workspace := range workspaces {
		for _, private := range workspace.Private {
			all[filepath.Join(workspace.Path, private)] = false
		}
	}
	return all
}

// writable reports whether the guest could change the host's path, if it had no cover.
func (s shares) writable(path string) bool {
	if writable, ok := s[path]; ok {
		return writable
	}
	for parent := range ancestors(path) {
		if writable, ok := s[parent]; ok {
			return writable
		}
	}
	return false
}

// ancestors yields the folders above a clean path, nearest first.
func ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for parent := filepath.Dir(path); parent != path && yield(parent); parent = filepath.Dir(path) {
			path = parent
		}
	}
}

func within(path, dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }

// from returns the path that a file in dir means. It is not cleaned, since ".." after a link is not lexical.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

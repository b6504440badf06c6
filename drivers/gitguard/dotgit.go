//go:build linux || darwin

package gitguard

import (
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// gitFolder guards a .git that is a folder.
func (s *sweep) gitFolder(path string, entry node) {
	dir := filepath.Dir(path)
	if entry.born >= s.since && s.covered[entry.id] == nil && s.shadows(dir) && s.setAside(path, "would hide the repository around it") {
		return
	}
	if r := s.repository(path, nil); r != nil && r.isCovered() {
		s.checkout(dir, r)
	}
}

// shadows reports whether a .git in dir would take over files that an outer repository had when the guest started.
// A clone never does: it needs a new or empty folder.
func (s *sweep) shadows(dir string) bool {
	if s.checkouts[dir] || lstat(dir).born >= s.since || enclosingGit(dir) == "" {
		return false
	}
	names, _ := readNames(dir)
	return slices.ContainsFunc(names, func(name string) bool {
		n := lstat(filepath.Join(dir, name))
		return n.exists() && n.born < s.since
	})
}

// A pointer is the content of a .git file.
type pointer struct {
	// named is the path of the git folder, not yet resolved, or "" if git would not accept the file.
	named string
	// empty is also how the file looks while git writes it.
	empty bool
}

func readPointer(path string) pointer {
	line, err := readLine(path)
	if named, ok := strings.CutPrefix(line, "gitdir: "); ok {
		return pointer{named: from(filepath.Dir(path), named)}
	}
	return pointer{empty: err == nil && line == ""}
}

// leadsTo reports whether the .git file at path names gitDir, or is being written.
func (s *sweep) leadsTo(path, gitDir string) bool {
	p := readPointer(path)
	target, _ := s.shares.resolve(p.named)
	return p.empty || samePath(target, gitDir)
}

// backPointer returns the .git file that a linked worktree's git folder names as its own, or "".
func (s *sweep) backPointer(gitDir string) string {
	line, _ := readLine(filepath.Join(gitDir, "gitdir"))
	if line == "" {
		return ""
	}
	path, _ := s.shares.resolve(from(gitDir, line))
	return path
}

// trustedPointer guards a .git file or link that is the host's, and reports whether path is one.
func (s *sweep) trustedPointer(path string) bool {
	entry := lstat(path)
	if !entry.exists() {
		return true
	}
	if !s.pointers[entry.id] && entry.changed >= s.since && s.shares.writable(path) {
		return false
	}
	s.pointers[entry.id] = true
	s.cover(path, true)
	named := readPointer(path).named
	if entry.isLink() {
		named = path
	}
	if named == "" {
		return true
	}
	target := s.follow(named)
	var common *repository
	if parent := filepath.Dir(target); filepath.Base(parent) == "worktrees" && lstat(filepath.Join(target, "commondir")).exists() {
		common = s.repository(filepath.Dir(parent), nil)
	}
	// Only what has been a git folder is treated as one: the file may be left from a guest.
	if s.visited[target] != nil || s.look(filepath.Join(target, "HEAD")).exists() {
		if r := s.repository(target, common); r != nil && r.isCovered() {
			s.checkout(filepath.Dir(path), r)
		}
	}
	return true
}

// newPointer lets a new .git file stay if it names a git folder that is guarded, or that the guest cannot write.
func (s *sweep) newPointer(path string) {
	entry, p := lstat(path), readPointer(path)
	if p.empty {
		return
	}
	target, links := s.shares.resolve(p.named)
	r := s.visited[target]
	switch {
	case p.named == "" || len(links) > 0: // git writes real paths, and a link may lead elsewhere later.
	case r != nil && filepath.Base(target) == ".git" && s.shadows(filepath.Dir(path)):
	case r != nil:
		delete(s.doubts, entry.id)
		if r.isCovered() && r.isCheckedOutAt(filepath.Dir(path)) {
			s.pointers[entry.id] = true
			s.trustedPointer(path)
		}
		return
	case !s.shares.writable(target) && (samePath(s.backPointer(target), path) || isModule(target)), s.isBeingMade(target, entry):
		return
	}
	// git rewrites the file in place, so one reading may be torn. A change brings another sweep.
	if readPointer(path) == p {
		s.setAside(path, "would lead git to another repository")
	}
}

// isModule reports whether path lies where some repository keeps its submodules' git folders.
func isModule(path string) bool {
	for parent := range ancestors(path) {
		if filepath.Base(parent) == "modules" && lstat(filepath.Join(parent, "../HEAD")).exists() {
			return true
		}
	}
	return false
}

func (r *repository) isCheckedOutAt(dir string) bool {
	for _, setting := range r.settings {
		if setting.Key() == "core.worktree" && samePath(filepath.Clean(from(r.path, setting.Value)), dir) {
			return true
		}
	}
	return false
}

// isBeingMade gives git a moment: it writes a submodule's .git file before the folder that the file names.
func (s *sweep) isBeingMade(target string, entry node) bool {
	// The folder may also have been deleted just before the file, or lie where the search has yet to reach.
	expected := s.shares.writable(target) && (!s.look(target).exists() || len(s.watcher.survey)+len(s.watcher.arrivals) > 0)
	for parent := range ancestors(target) {
		if r, ok := s.visited[parent]; ok {
			expected = expected || within(target, r.file("modules")) || within(target, r.file("worktrees"))
			break
		}
	}
	if !expected || s.closing {
		return false
	}
	if _, ok := s.doubts[entry.id]; !ok {
		s.doubts[entry.id] = time.Now()
	}
	s.sweepLater()
	return time.Since(s.doubts[entry.id]) < 2*grace
}

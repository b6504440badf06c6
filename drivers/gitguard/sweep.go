//go:build linux || darwin

package gitguard

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
)

// A sweep goes through every repository once. Events only say when one is due, so a missed or merged event loses nothing.
type sweep struct {
	*Guard
	// covers maps each path to whether it is read-only.
	covers map[string]bool
	// watched holds the folders that were looked at, and whether each is there.
	watched map[string]bool
	visited map[string]*repository
	err     error
}

func (g *Guard) sweep() {
	s := &sweep{Guard: g, covers: map[string]bool{}, watched: map[string]bool{}, visited: map[string]*repository{}}
	g.watcher.stale = false
	g.watcher.beginSweep()
	g.userFiles.settings = nil
	for _, path := range g.user.Files() {
		s.include(g.userFiles, path, 0)
	}
	for _, path := range g.roots {
		s.repository(path, nil)
	}
	// Folders come first, since a file is judged by the folder that it names.
	var files []string
	for _, path := range slices.Sorted(maps.Keys(g.watcher.found)) {
		switch entry := s.look(path); {
		case entry.isDir():
			s.gitFolder(path, entry)
		case entry.exists():
			files = append(files, path)
		default:
			delete(g.watcher.found, path)
			g.watcher.lost(path)
		}
	}
	for _, path := range slices.DeleteFunc(files, s.trustedPointer) {
		s.newPointer(path)
	}
	if len(s.covers) > 0 && !g.closing {
		var covers []Cover
		for _, path := range slices.Sorted(maps.Keys(s.covers)) {
			covers = append(covers, Cover{Path: path, ReadOnly: s.covers[path]})
		}
		if err := g.mount(covers); err != nil {
			s.fail(fmt.Errorf("making git's hooks and config read-only: %w", err))
		}
	}
	g.fault = s.err
}

// fail keeps the first fault. A path that has gone meanwhile is none: its event brings another sweep.
func (s *sweep) fail(err error) {
	if s.err == nil && !isGone(err) {
		s.err = err
	}
}

// watch reports whether a folder is there, and watches it, or else the place where it would appear.
func (s *sweep) watch(dir string) bool {
	there, done := s.watched[dir]
	if !done && s.shares.writable(dir) {
		s.notice(dir)
		err := inFolder(dir, s.watcher.guard)
		s.fail(err)
		there = err == nil
		s.watched[dir] = there
	}
	return there
}

// notice has any later change to path, or to a folder above it, bring a sweep.
func (s *sweep) notice(path string) {
	s.watcher.expect(path)
	s.watch(filepath.Dir(path))
}

func (s *sweep) look(path string) node {
	s.notice(path)
	return lstat(path)
}

// list returns the paths in a folder, and has any later change there bring a sweep.
func (s *sweep) list(dir string) []string {
	if !s.watch(dir) {
		return nil
	}
	s.watcher.expectIn(dir)
	paths, err := readNames(dir)
	s.fail(err)
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

// cover asks for a mount, and pins the folders through which git reaches it, up to a checkout's top.
func (s *sweep) cover(path string, readOnly bool) {
	if !s.shares.writable(path) {
		return
	}
	if _, isShare := s.shares[path]; isShare && !readOnly {
		return
	}
	s.covers[path] = s.covers[path] || readOnly
	if parent := filepath.Dir(path); !s.watcher.found[filepath.Join(parent, ".git")] {
		s.cover(parent, false)
	}
}

// follow resolves a path that the user chose, and covers the links on the way.
func (s *sweep) follow(path string) string {
	target, links := s.shares.resolve(path)
	for _, link := range links {
		s.notice(link)
		s.cover(link, true)
	}
	return target
}

// setAside moves a path out of the workspace, and reports whether it did.
func (s *sweep) setAside(path, why string) bool {
	if !s.shares.writable(path) {
		return false
	}
	kept, err := s.keeper.take(path)
	if err != nil {
		s.fail(fmt.Errorf("%q %s, and cannot be set aside: %w", path, why, err))
		return false
	}
	// The guest chose these names, so they are quoted.
	s.report(fmt.Sprintf("set aside %q, which %s; it is kept as %q", path, why, kept))
	return true
}

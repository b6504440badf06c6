//go:build linux || darwin

package gitguard

import (
	"path/filepath"
	"slices"
	"time"

	"acq/drivers/gitguard/gitconfig"
)

// A repository is a git folder: a checkout's, a submodule's or a linked worktree's.
type repository struct {
	path string
	// common is set for a linked worktree.
	common *repository
	// settings come from the files that the guest cannot have written.
	settings []gitconfig.Setting
	// claims is nil while the repository has no covers. Its keys are relative to path.
	claims map[string]*claim
}

func (r *repository) isCovered() bool         { return r.claims != nil }
func (r *repository) file(name string) string { return filepath.Join(r.path, name) }

// A claim says whether what is at a path is the host's.
type claim struct {
	trusted bool
	// missing is when a trusted path was found gone. Only the host can have removed it.
	missing time.Time
}

// repository guards the git folder at path, and those inside it. It returns nil if there is none.
func (s *sweep) repository(path string, common *repository) *repository {
	if r, ok := s.visited[path]; ok {
		return r
	}
	folder := s.look(path)
	if !folder.isDir() {
		return nil
	}
	r := s.covered[folder.id]
	if r == nil {
		r = &repository{}
	}
	r.path, r.common, r.settings = path, common, nil
	s.visited[path] = r
	adopted := !r.isCovered() && (folder.born < s.since || !s.shares.writable(path) || s.isSettled(r))
	if adopted {
		r.claims, s.covered[folder.id] = map[string]*claim{}, r
	}
	if r.isCovered() {
		// A worktree that the guest cannot see looks deleted to its git, which would prune it.
		elsewhere := common != nil && s.isElsewhere(r)
		s.cover(path, elsewhere)
		if elsewhere && !adopted {
			return r
		}
	}
	s.config(r, r.file("config"), 0)
	s.config(r, r.file("config.worktree"), 0)
	s.protect(r, r.file("commondir"), func(path string) { s.vetCommonDir(r, path) })
	if common != nil {
		s.protect(r, r.file("gitdir"), func(string) {})
		// These count only once commondir is gone.
		s.vetHooks(r.file("hooks"))
	} else {
		s.hooks(r, r.file("hooks"), s.vetHooks)
		s.alternates(r, adopted)
		for _, worktree := range s.folders(r.file("worktrees")) {
			s.repository(worktree, r)
		}
	}
	s.modules(r.file("modules"))
	return r
}

// isSettled reports whether a new git folder is a submodule's or a host-only worktree's, and is checked out.
// Until then a guest may be the one who is writing its config. Other new ones stay the guest's, to change and remove.
func (s *sweep) isSettled(r *repository) bool {
	if filepath.Base(r.path) == ".git" || r.common != nil && !s.isElsewhere(r) || !s.look(r.file("index")).exists() {
		return false
	}
	for parent := range ancestors(r.path) {
		if outer, ok := s.visited[parent]; ok {
			return outer.isCovered()
		}
	}
	return false
}

// isElsewhere reports whether a linked worktree is checked out on the host, where the guest cannot write.
func (s *sweep) isElsewhere(r *repository) bool {
	s.notice(r.file("gitdir"))
	path := s.backPointer(r.path)
	return !s.shares.writable(path) && s.leadsTo(path, r.path)
}

func (s *sweep) folders(dir string) []string {
	s.vetLink(dir)
	return slices.DeleteFunc(s.list(dir), func(path string) bool { return !s.vetLink(path).isDir() })
}

// modules finds submodules' git folders, which lie deeper when their names hold slashes.
func (s *sweep) modules(dir string) {
	for _, path := range s.folders(dir) {
		if s.covered[lstat(path).id] != nil || s.look(filepath.Join(path, "HEAD")).exists() {
			s.repository(path, nil)
		} else {
			s.modules(path)
		}
	}
}

// alternates is left alone in a new repository, where a clone with a reference writes it.
func (s *sweep) alternates(r *repository, adopted bool) {
	if !r.isCovered() {
		return
	}
	info := s.follow(r.file("objects/info"))
	if s.look(info).isDir() {
		s.cover(info, false)
	}
	s.protect(r, filepath.Join(info, "alternates"), func(path string) {
		if !adopted {
			s.setAside(path, "would make git read objects from another folder")
		}
	})
}

func (r *repository) key(path string) string {
	key, _ := filepath.Rel(r.path, path)
	return key
}

// protect covers the host's file at path and returns where it leads. Any other is left to vet, and the result is "".
// What has passed vet when a repository is first covered counts as the host's from then on. What comes later never does,
// since its writer may still have it open.
func (s *sweep) protect(r *repository, path string, vet func(path string)) string {
	n := s.look(path)
	c, known := r.claims[r.key(path)]
	if !known {
		c = &claim{}
	}
	if n.exists() && !c.trusted && s.shares.writable(path) && (known || !r.isCovered() || n.isDir() || n.changed >= s.since) {
		vet(path)
		n = lstat(path)
	}
	if !r.isCovered() {
		return ""
	}
	if !known {
		c.trusted, r.claims[r.key(path)] = n.exists(), c
	}
	switch {
	case !c.trusted && (s.shares.writable(path) || !n.exists()):
	case n.exists():
		c.missing = time.Time{}
		target := s.follow(path)
		if s.look(target).exists() {
			s.cover(target, true)
		}
		return target
	case c.missing.IsZero():
		c.missing = time.Now()
		s.sweepLater()
	case time.Since(c.missing) < grace:
		s.sweepLater()
	default:
		*c = claim{}
	}
	return ""
}

// hooks covers a folder of hooks. One that is missing is made, so that only the host can fill it.
func (s *sweep) hooks(r *repository, path string, vet func(path string)) {
	target := s.protect(r, path, vet)
	switch c := r.claims[r.key(path)]; {
	case c == nil || s.closing:
	case target != "" && target != path:
		s.hooks(r, target, func(string) {})
	case !c.trusted && s.shares.writable(path):
		s.makeFolder(path)
		if lstat(path).isDir() {
			c.trusted = true
			s.cover(path, true)
		}
	}
}

func (s *sweep) makeFolder(path string) {
	if lstat(path).exists() || !s.shares.writable(path) {
		return
	}
	s.makeFolder(filepath.Dir(path))
	// Where the user cannot make it, neither can the guest.
	if createFolder(path) == nil {
		s.made = append(s.made, path)
	}
}

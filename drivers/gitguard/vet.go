//go:build linux || darwin

package gitguard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"acq/drivers/gitguard/gitconfig"
)

// sampleSuffix ends the name of a hook that git does not run.
const sampleSuffix = ".sample"

// inertKeys are the settings that init, clone, worktree, submodule and sparse-checkout write,
// and common ones that neither run a program nor name a file.
const inertKeys = `core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.symlinks
	core.ignorecase core.precomposeunicode core.autocrlf core.eol core.safecrlf core.sharedrepository core.longpaths
	core.quotepath core.sparsecheckout core.sparsecheckoutcone core.untrackedcache core.compression
	extensions.objectformat extensions.worktreeconfig extensions.partialclone extensions.relativeworktrees
	remote.*.url remote.*.pushurl remote.*.fetch remote.*.push remote.*.mirror remote.*.tagopt remote.*.prune
	remote.*.promisor remote.*.partialclonefilter remote.*.gh-resolved remote.pushdefault
	submodule.active submodule.*.url submodule.*.active submodule.*.branch submodule.*.ignore
	submodule.alternatelocation submodule.alternateerrorstrategy
	commit.gpgsign tag.gpgsign init.defaultbranch merge.conflictstyle merge.ff fetch.prune
	receive.denycurrentbranch receive.denynonfastforwards maintenance.auto gc.auto gc.autodetach
	lfs.repositoryformatversion lfs.*.access lfs.*.locksverify`

const inertSections = "advice author branch color committer index pull push rerere user"

// isInert reports whether the host's git may obey a setting that the guest could have written.
func (s *sweep) isInert(r *repository, setting gitconfig.Setting) bool {
	switch setting.Key() {
	case "core.worktree":
		target, links := s.shares.resolve(from(r.path, setting.Value))
		if !s.shares.writable(target) {
			return len(links) == 0 && s.leadsTo(filepath.Join(target, ".git"), r.path)
		}
		return len(links) == 0 && !strings.Contains(fold(target)+"/", "/.git/")
	case "submodule.*.update":
		return !strings.HasPrefix(setting.Value, "!")
	case "extensions.refstorage":
		return !strings.Contains(setting.Value, ":")
	}
	return slices.Contains(strings.Fields(inertKeys), setting.Key()) ||
		slices.Contains(strings.Fields(inertSections), setting.Section) ||
		// A new worktree starts with a copy of its parent's own settings.
		r.common != nil && slices.Contains(r.common.settings, setting)
}

// vetConfig sets aside a config file that holds more than inert settings, and leaves those in its place.
func (s *sweep) vetConfig(r *repository, path string) {
	text, err := readFile(path)
	if isGone(err) && !lstat(path).isLink() {
		return
	}
	settings, syntaxErr := gitconfig.Parse(text)
	why := ""
	if err != nil || syntaxErr != nil {
		why = "is not a plain config file"
	}
	settings = slices.DeleteFunc(settings, func(setting gitconfig.Setting) bool {
		inert := s.isInert(r, setting)
		if !inert {
			why = fmt.Sprintf("sets %.80q for the host's git", setting.Key())
		}
		return !inert
	})
	if why != "" && s.setAside(path, why) && len(settings) > 0 {
		s.restore(path, gitconfig.Format(settings))
	}
}

// restore writes a harmless file in place of one that was set aside. If the path is taken again, the next sweep sees to it.
func (s *sweep) restore(path, text string) {
	if err := createFile(path, text); err != nil && !lstat(path).exists() {
		s.fail(err)
	}
}

// vetLink sets path aside if it is a new link, and returns what was there.
func (s *sweep) vetLink(path string) node {
	n := s.look(path)
	if n.isLink() && n.changed >= s.since {
		s.setAside(path, "would lead git to files that are not guarded")
	}
	return n
}

func (s *sweep) vetHooks(dir string) {
	s.vetLink(dir)
	for _, path := range s.list(dir) {
		if !strings.HasSuffix(fold(path), sampleSuffix) && lstat(path).changed >= s.since && !s.isHostsHook(path) {
			s.setAside(path, "the host's git would run")
		}
	}
}

// isHostsHook reports whether a new hook is a copy of one that is covered, as templates and git-lfs give to a new clone.
func (s *sweep) isHostsHook(path string) bool {
	text, err := readFile(path)
	if err != nil || text == "" {
		return err == nil // A copy starts empty.
	}
	for _, r := range s.visited {
		if c := r.claims["hooks"]; c != nil && c.trusted {
			if known, _ := readFile(r.file("hooks/" + filepath.Base(path))); known == text {
				return true
			}
		}
	}
	return false
}

// vetCommonDir lets only a linked worktree have a commondir, and only one that names its own repository.
func (s *sweep) vetCommonDir(r *repository, path string) {
	const why = "would make git take its config and hooks from another folder"
	if r.common == nil {
		s.setAside(path, why)
		return
	}
	// git creates the file and then writes it, and refuses an empty one.
	line, err := readLine(path)
	if err == nil && (line == "" || line == "../.." || samePath(line, r.common.path)) {
		return
	}
	if s.setAside(path, why) {
		s.restore(path, "../..\n")
	}
}

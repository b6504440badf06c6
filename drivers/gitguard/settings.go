//go:build linux || darwin

package gitguard

import (
	"path/filepath"
	"slices"

	"acq/drivers/gitguard/gitconfig"
)

// maxIncludeDepth is git's own limit.
const maxIncludeDepth = 10

// config guards a config file and those that it includes, under any condition.
func (s *sweep) config(r *repository, path string, depth int) {
	s.settingsOf(r, path, s.protect(r, path, func(path string) { s.vetConfig(r, path) }), depth)
}

// include guards a file that the host's settings name. If it is there when it is first named, it is the host's choice.
func (s *sweep) include(r *repository, named string, depth int) {
	path, links := s.shares.resolve(named)
	// The name has a claim of its own, or else a new link could choose a file that then counts as first named.
	name := "name of " + r.key(named)
	if r.claims[name] == nil {
		r.claims[name] = &claim{trusted: lstat(path).exists()}
	}
	for _, link := range links {
		if !r.claims[name].trusted {
			s.vetLink(link)
		}
	}
	path = s.follow(named)
	if r.claims[r.key(path)] == nil {
		r.claims[r.key(path)] = &claim{trusted: r.claims[name].trusted && s.look(path).exists()}
	}
	s.settingsOf(r, named, s.protect(r, path, func(path string) { s.vetConfig(r, path) }), depth)
}

// settingsOf takes in the trusted file that is known as named, and lies at path.
func (s *sweep) settingsOf(r *repository, named, path string, depth int) {
	if path == "" || depth > maxIncludeDepth {
		return
	}
	// A file that git cannot read stops it, and so needs no more than its cover.
	text, _ := readFile(path)
	settings, _ := gitconfig.Parse(text)
	for _, setting := range settings {
		if slices.Contains([]string{"include.path", "includeif.*.path"}, setting.Key()) {
			if included := s.user.Expand(setting.Value); included != "" {
				dir, _ := filepath.Split(named)
				s.include(r, from(dir, included), depth+1)
			}
		} else if setting.Section != "branch" {
			r.settings = append(r.settings, setting)
		}
	}
}

// checkout guards the hooks that core.hooksPath gives the checkout at dir.
func (s *sweep) checkout(dir string, r *repository) {
	s.checkouts[dir] = true
	settings := slices.Concat(s.userFiles.settings, r.settings)
	if r.common != nil {
		settings = append(settings, r.common.settings...)
	}
	for _, setting := range settings {
		if setting.Key() != "core.hookspath" {
			continue
		}
		// A cover on the checkout itself would leave the guest nothing to write.
		if path := s.follow(from(dir, s.user.Expand(setting.Value))); !within(fold(dir), fold(path)) {
			s.hooks(r, path, func(string) {})
		}
	}
}

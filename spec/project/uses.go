package project

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"acq/kits/gitkit"
	"acq/spec"
	"acq/spec/lockfile"
	"acq/spec/npm"
)

// Uses is what a project's files name, for deciding what nothing needs.
type Uses struct {
	// Images are pinned ones, as NAME@DIGEST. Cached are paths in acq's cache.
	Images, Cached []string

	// names also has the label and "-" for a block whose for_each is not known.
	names []string
	// unreadable says that it may declare anything.
	unreadable bool
}

// Survey fetches nothing, and needs no variable.
func Survey(o Options) (uses Uses) {
	l, err := newLoader(o, nil)
	if err != nil {
		return Uses{unreadable: !errors.Is(err, os.ErrNotExist)}
	}
	l.offline = true
	files, err := l.parse()
	if err == nil {
		l.declare(files...)
		l.readTiers()
		instances := l.instances()
		for _, i := range instances {
			if uses.names = append(uses.names, i.name); i.placeholder {
				uses.names = append(uses.names, i.name+"-")
			}
		}
		for _, move := range l.moves(instances) {
			uses.names = append(uses.names, move.From)
		}
	}
	uses.unreadable = l.problems.Len() > 0 || err != nil && !errors.Is(err, ErrNotFound)
	p, store := &pinner{loader: l}, gitkit.Store{CacheDir: o.CacheDir}
	p.open()
	for _, lock := range []lockfile.Lock{p.before, p.local} {
		for key, pin := range lock.Kits {
			remote, _ := l.parseRemote(key) // No kit can use an entry that is not a source.
			uses.Cached = append(uses.Cached, store.CachePath(remote.Source, pin))
		}
		for name, pin := range lock.Agents {
			if agent, _ := spec.AgentNamed(name); agent.NPM != nil {
				uses.Cached = append(uses.Cached, npm.CachePaths(l.packageOf(agent, pin))...)
			}
		}
		for image, digest := range lock.Images {
			uses.Images = append(uses.Images, spec.Machine{Image: image, ImageDigest: string(digest)}.ImageRef())
		}
	}
	return uses
}

// Declares reports whether the project has a block for a sandbox, or may have.
func (u Uses) Declares(sandbox string) bool {
	return u.unreadable || slices.ContainsFunc(u.names, func(name string) bool {
		return name == sandbox || strings.HasSuffix(name, "-") && strings.HasPrefix(sandbox, name)
	})
}

// A CacheEntry is a file or folder in acq's cache.
type CacheEntry struct{ Kind, Name, Path string }

// Unused lists what the cache holds beside the paths in used. A fetch that may still be running is left out.
func Unused(cacheDir string, used []string) (unused []CacheEntry) {
	for _, kind := range []string{"kit", "agent"} {
		dir := filepath.Join(cacheDir, kind+"s")
		entries, _ := os.ReadDir(dir) // A cache need not exist.
		for _, entry := range entries {
			info, err := entry.Info()
			path := filepath.Join(dir, entry.Name())
			if err == nil && !slices.Contains(used, path) && (!entry.IsDir() || time.Since(info.ModTime()) > time.Hour) {
				unused = append(unused, CacheEntry{kind, entry.Name()[:min(len(entry.Name()), 24)], path})
			}
		}
	}
	return unused
}

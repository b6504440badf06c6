package gitkit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"acq/kits"
	"acq/kits/textfile"
)

// A Pin fixes what a source stands for.
type Pin struct {
	Commit string
	// Hash is the "h1:" hash of the kit's folder.
	Hash string
}

// A Store gives the files of git kits. It fetches each revision once, and must be closed.
type Store struct {
	// CacheDir is acq's cache; the store keeps to a folder of its own below it.
	CacheDir string
	Environ  []string
	// Progress, unless it is nil, is called before a fetch.
	Progress func(string)

	revisions map[[2]string]revision
}

type revision struct {
	repository
	commit string
	err    error
}

// Close removes the scratch repositories.
func (s *Store) Close() {
	for _, fetched := range s.revisions {
		// One that stays behind wastes only space in the cache.
		_ = os.RemoveAll(fetched.dir)
	}
	s.revisions = nil
}

// Cached returns a pinned kit if the cache holds it intact. It runs nothing.
func (s *Store) Cached(pin Pin) (fs.FS, bool) {
	packed, err := textfile.Read(s.archivePath(pin), 2*kits.MaxBytes)
	if err != nil {
		return nil, false
	}
	files, hash, err := open(packed)
	return files, err == nil && hash == pin.Hash
}

// Get returns a pinned kit, from the cache if it can, once its content matches the pin.
func (s *Store) Get(ctx context.Context, source Source, pin Pin) (fs.FS, error) {
	if files, ok := s.Cached(pin); ok {
		return files, nil
	}
	files, found, err := s.fetch(ctx, source, pin.Commit)
	if err == nil && found != pin {
		return nil, fmt.Errorf("the content of commit %.12s has the hash %s, and is pinned as %s; find out which was altered, then restore the pin or move it with acq lock --upgrade",
			pin.Commit, found.Hash, pin.Hash)
	}
	return files, err
}

// Resolve returns the kit that the source's ref names now, and its pin.
func (s *Store) Resolve(ctx context.Context, source Source) (fs.FS, Pin, error) {
	return s.fetch(ctx, source, source.Ref)
}

func (s *Store) fetch(ctx context.Context, source Source, ref string) (fs.FS, Pin, error) {
	key := [2]string{source.URL, ref}
	fetched, ok := s.revisions[key]
	if !ok {
		if s.Progress != nil {
			s.Progress(fmt.Sprintf("Fetching %s at %s", source.URL, ref))
		}
		fetched.err = s.download(ctx, &fetched, source.URL, ref)
		if s.revisions == nil {
			s.revisions = map[[2]string]revision{}
		}
		s.revisions[key] = fetched
	}
	if fetched.err != nil {
		return nil, Pin{}, fetched.err
	}
	tree := fetched.commit + ":"
	if source.Dir != "." {
		tree += source.Dir
	}
	if kind, _ := fetched.run(ctx, "cat-file", "-t", tree); kind != "tree" && ctx.Err() == nil {
		return nil, Pin{}, fmt.Errorf("the repository has no folder %q at %s", source.Dir, ref)
	}
	packed, err := fetched.archive(ctx, tree)
	if err != nil {
		return nil, Pin{}, err
	}
	files, hash, err := open(packed)
	if err != nil {
		return nil, Pin{}, err
	}
	pin := Pin{Commit: fetched.commit, Hash: hash}
	return files, pin, atomicwriter.WriteFile(s.archivePath(pin), packed, 0o600)
}

func (s *Store) download(ctx context.Context, into *revision, url, ref string) (err error) {
	if !filepath.IsAbs(s.CacheDir) {
		return errors.New("the cache folder is not known; set HOME or XDG_CACHE_HOME")
	}
	if err := os.MkdirAll(s.dir(), 0o700); err != nil {
		return err
	}
	if into.dir, err = os.MkdirTemp(s.dir(), "fetch-"); err != nil {
		return err
	}
	into.environ = environment(s.Environ)
	if _, err := into.run(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	_, err = into.run(ctx, "fetch", "--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--", url, ref)
	if err != nil {
		return fmt.Errorf("%w; check the address and the ref (a commit needs its whole ID), and that git can read the repository without asking for a password", err)
	}
	into.commit, err = into.run(ctx, "rev-parse", "--verify", "FETCH_HEAD^{commit}")
	return err
}

func (s *Store) dir() string { return filepath.Join(s.CacheDir, "kits") }

// archivePath covers the commit too, so that a pin whose commit alone was edited is not answered from the cache.
func (s *Store) archivePath(pin Pin) string {
	return filepath.Join(s.dir(), string(kits.DigestOf([]byte(pin.Commit+" "+pin.Hash)))+".zip")
}

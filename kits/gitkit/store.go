package gitkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"
	"golang.org/x/sync/errgroup"

	"acq/kits"
	"acq/kits/textfile"
)

// A fetch mostly waits for a server, and packing a kit takes a processor and the kit's size in memory.
const (
	parallelFetches = 16
	parallelPacks   = 4
)

// A Pin fixes what a source stands for.
type Pin struct {
	Commit string
	// Hash is the "h1:" hash of the kit's folder.
	Hash string
}

// A Store gives the files of git kits.
type Store struct {
	// CacheDir is acq's cache; the store keeps to a folder of its own below it. If it is empty, nothing is kept.
	CacheDir string
	Environ  []string
	// Strict passes over the copies of an earlier acq, which did not record their repository and folder.
	Strict bool
	// Progress, unless it is nil, is called before a fetch, from any goroutine.
	Progress func(string)
}

// A Request asks for one kit, and takes the answer.
type Request struct {
	Source Source
	// Pin is what the content must match. A zero one asks for what the source's ref names now, and is filled.
	Pin   Pin
	Files fs.FS
	Err   error
}

func (r *Request) ref() string { return cmp.Or(r.Pin.Commit, r.Source.Ref) }

// Cached returns a pinned kit if the cache holds it intact. It runs nothing.
func (s Store) Cached(source Source, pin Pin) (fs.FS, bool) {
	if s.CacheDir == "" || pin == (Pin{}) {
		return nil, false
	}
	packed, err := textfile.Read(s.CachePath(source, pin), 2*kits.MaxBytes)
	if err != nil {
		return nil, false
	}
	files, hash, err := open(packed)
	return files, err == nil && hash == pin.Hash
}

// Get answers requests, from the cache where it can. It fetches each repository once, and all at the same time.
func (s Store) Get(ctx context.Context, requests ...*Request) {
	byURL := map[string][]*Request{}
	for _, request := range requests {
		if files, ok := s.Cached(request.Source, request.Pin); ok {
			request.Files = files
		} else {
			byURL[request.Source.URL] = append(byURL[request.Source.URL], request)
		}
	}
	var fetches errgroup.Group
	fetches.SetLimit(parallelFetches)
	packing := make(chan struct{}, parallelPacks)
	for url, requests := range byURL {
		fetches.Go(func() error {
			s.fetch(ctx, url, requests, packing)
			return nil
		})
	}
	_ = fetches.Wait() // Each request has its own error.
}

// fetch answers the requests for one repository. A place in packing is held while a kit is packed.
func (s Store) fetch(ctx context.Context, url string, requests []*Request, packing chan struct{}) {
	local := map[string]string{}
	for i, request := range requests {
		local[request.ref()] = fmt.Sprintf("refs/fetched/%d", i)
	}
	refs := slices.Sorted(maps.Keys(local))
	s.say("Fetching %s at %s", url, strings.Join(refs, ", "))
	scratch, err := s.scratch(ctx)
	defer os.RemoveAll(scratch.dir)
	download := func(refs ...string) error {
		args := []string{"fetch", "--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--", url}
		for _, ref := range refs {
			args = append(args, ref+":"+local[ref])
		}
		_, err := scratch.run(ctx, args...)
		return err
	}
	failures := map[string]error{}
	if err == nil {
		err = download(refs...)
	}
	for _, ref := range refs {
		// One ref that is gone fails the whole fetch, and only it is to be blamed.
		if failures[ref] = err; len(refs) > 1 && isRefusedRef(err) {
			failures[ref] = download(ref)
		}
	}
	var packs errgroup.Group
	for _, request := range requests {
		if err := failures[request.ref()]; err != nil {
			request.Err = request.explain(err)
			continue
		}
		packing <- struct{}{}
		packs.Go(func() error {
			request.Err = s.pack(ctx, scratch, local[request.ref()], request)
			<-packing
			return nil
		})
	}
	_ = packs.Wait() // Each request has its own error.
}

func isRefusedRef(err error) bool {
	return err != nil && slices.ContainsFunc([]string{"remote ref", "not our ref", "unadvertised object"}, func(words string) bool {
		return strings.Contains(err.Error(), words)
	})
}

func (r *Request) explain(err error) error {
	const access = "that git can read the repository without asking for a password"
	switch {
	case r.Pin.Commit == "":
		return fmt.Errorf("%w; check the address and the ref (a commit needs its whole ID), and %s", err, access)
	case isRefusedRef(err):
		return fmt.Errorf("the pinned commit %.12s can no longer be fetched (%w); restore it in the repository, or move the pin with acq lock --upgrade", r.Pin.Commit, err)
	}
	return fmt.Errorf("the pinned commit %.12s is not in the cache, and %w; check the network, and %s", r.Pin.Commit, err, access)
}

func (s Store) pack(ctx context.Context, scratch repository, ref string, request *Request) error {
	commit, err := scratch.run(ctx, "rev-parse", "--verify", ref+"^{commit}")
	if err != nil {
		return err
	}
	tree := commit + ":"
	if request.Source.Dir != "." {
		tree += request.Source.Dir
	}
	packed, err := scratch.archive(ctx, tree)
	if err != nil {
		if kind, _ := scratch.run(ctx, "cat-file", "-t", tree); kind != "tree" && ctx.Err() == nil {
			return fmt.Errorf("the repository has no folder %q at %s", request.Source.Dir, request.ref())
		}
		return err
	}
	files, hash, err := open(packed)
	if err != nil {
		return err
	}
	found := Pin{Commit: commit, Hash: hash}
	if request.Pin != (Pin{}) && found != request.Pin {
		return fmt.Errorf("the content of commit %.12s has the hash %s, and is pinned as %s; find out which was altered, then restore the pin or move it with acq lock --upgrade",
			request.Pin.Commit, found.Hash, request.Pin.Hash)
	}
	request.Files, request.Pin = files, found
	if s.CacheDir != "" {
		// A CI runner's home may be read-only.
		if err := atomicwriter.WriteFile(s.archivePath(request.Source, found), packed, 0o600); err != nil {
			s.say("%s is not cached, and will be fetched again: %v", request.Source, err)
		}
	}
	return nil
}

// scratch makes an empty repository in the cache, or else in the temporary folder.
func (s Store) scratch(ctx context.Context) (repository, error) {
	r, err := repository{environ: environment(s.Environ)}, errors.ErrUnsupported
	if s.CacheDir != "" && os.MkdirAll(s.dir(), 0o700) == nil {
		r.dir, err = os.MkdirTemp(s.dir(), "fetch-")
	}
	if err != nil {
		r.dir, err = os.MkdirTemp("", "acq-fetch-")
	}
	if err == nil {
		_, err = r.run(ctx, "init", "--quiet", "--bare", "--template=")
	}
	return r, err
}

func (s Store) say(format string, args ...any) {
	if s.Progress != nil {
		s.Progress(fmt.Sprintf(format, args...))
	}
}

func (s Store) dir() string { return filepath.Join(s.CacheDir, "kits") }

package project

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"acq/kits"
	"acq/kits/gitkit"
	"acq/kits/hybrid"
	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/expr"
	"acq/spec/hostpath"
)

// A recorder notes which files are opened.
type recorder struct {
	fs.FS
	opened func(name string)
}

func (r recorder) Open(name string) (fs.File, error) {
	r.opened(name)
	return r.FS.Open(name)
}

func (r recorder) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(r.FS, name) }
func (r recorder) ReadLink(name string) (string, error)   { return fs.ReadLink(r.FS, name) }
func (r recorder) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(r.FS, name) }

// sources returns the host's files whose content a kit takes, and where each is named.
func (l *loader) sources(k *kit) map[string]hcl.Range {
	found := map[string]hcl.Range{}
	for _, block := range k.block.Of("file") {
		source := k.scope.Get(block, "source")
		if path, ok := expr.Parse(source, l.host.path); ok {
			found[path] = source.At
		}
	}
	if k.folder != "" {
		folder, name, err := os.DirFS(k.folder), ".", error(nil)
		if l.review != nil {
			folder, name, err = l.host.locate(k.folder)
		}
		if err == nil {
			folder, err = fs.Sub(folder, name)
		}
		if err == nil {
			found[filepath.Join(k.folder, hybrid.SpecName)] = k.source.At
			note := func(name string) { found[filepath.Join(k.folder, filepath.FromSlash(name))] = k.source.At }
			_, _ = hybrid.Read(recorder{folder, note}, kits.Contents{}) // Its errors have been reported.
		}
	}
	return found
}

func (k *kit) needsRead(path string, at hcl.Range) spec.Grant {
	k.reads[path] = at
	return spec.Grant{Kind: spec.GrantRead, Subject: path}
}

// guardClones asks for a grant where a kit would bring into a clone what git ignores, since a clone keeps that out.
func (l *loader) guardClones(instances []instance) {
	// A reading that has no kits or contents is after names or pins alone.
	if l.review != nil || len(l.kits) == 0 || l.contents == nil {
		return
	}
	sources := map[*kit]map[string]hcl.Range{}
	var paths []string
	for _, i := range instances {
		if !slices.ContainsFunc(i.block.Of("workspace"), func(block *blocks.Block) bool {
			mode, _ := i.scope.Get(block, "mode").Text()
			return mode == string(spec.Cloned)
		}) {
			continue
		}
		for _, k := range l.listedKits(i) {
			if sources[k] == nil {
				sources[k] = l.sources(k)
				paths = slices.AppendSeq(paths, maps.Keys(sources[k]))
			}
		}
	}
	// What is outside the project needs a grant anyway.
	paths = slices.DeleteFunc(sortedSet(paths), l.host.outside)
	worktree := gitkit.Worktree{Top: gitkit.Checkout(l.host.dir), Environ: l.options.Environ}
	if worktree.Top == "" {
		return
	}
	ignored, err := worktree.Ignored(context.Background(), paths)
	slices.Sort(ignored)
	for k, named := range sources {
		for path, at := range named {
			// If git cannot say, the user is asked.
			if _, found := slices.BinarySearch(ignored, path); !l.host.outside(path) && (found || err != nil || hostpath.InGitDir(l.host.display(path))) {
				k.grants = append(k.grants, k.needsRead(path, at))
			}
		}
	}
}

// ReadUntracked counts as a read each file of the repository that a kit takes and no diff shows.
// An earlier revision holds only what was tracked, so tracks is not asked about one.
func (r *Reviewed) ReadUntracked(tracks func(path string) (bool, error)) error {
	l, reads := r.loader, map[*kit][]spec.Grant{}
	if l.review.past {
		tracks = func(path string) (bool, error) { return !l.host.unseen(path), nil }
	}
	for at := range r.Sandboxes {
		sandbox := &r.Sandboxes[at]
		for _, k := range l.listedKits(l.declared[sandbox.Name]) {
			if _, known := reads[k]; !known {
				reads[k] = nil
				for path, place := range l.sources(k) {
					if _, holds := l.review.tree.Name(path); !holds {
						continue
					} else if tracked, err := tracks(path); err != nil {
						return err
					} else if !tracked {
						reads[k] = append(reads[k], k.needsRead(path, place))
					}
				}
			}
			sandbox.Grants = append(sandbox.Grants, reads[k]...)
		}
		sandbox.Grants = spec.SortGrants(sandbox.Grants)
	}
	return nil
}

package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"acq/kits"
	"acq/kits/catalog"
	"acq/kits/gitkit"
	"acq/kits/hybrid"
	"acq/kits/netrule"
	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/diag"
	"acq/spec/expr"
)

// A kit is a kit block and what has been read of it.
type kit struct {
	kits.Kit
	block *blocks.Block
	scope expr.Scope

	// source is the attribute. For a git kit, remote is its meaning; for a local one, folder.
	source expr.Value
	remote remote
	folder string

	// ownName and tier are from its spec.yaml.
	ownName string
	tier    spec.Tier
	// notes and grants go to each sandbox that lists the kit.
	notes  []string
	grants []spec.Grant
	// reads says where each path outside the project is named, and ruleLines is filled when a place is looked for.
	reads     map[string]hcl.Range
	ruleLines map[netrule.Rule]int
}

// A remote is a git kit's source.
type remote struct {
	gitkit.Source
	// published is set for a catalog: source, and is its text.
	published string
}

// String is the kit's key in the lockfile. A published kit's has no commit, so that upgrading acq moves no pin.
func (r remote) String() string { return cmp.Or(r.published, r.Source.String()) }

func (l *loader) parseRemote(source string) (r remote, err error) {
	if strings.HasPrefix(source, catalog.Prefix) {
		r.published = source
		r.Source, err = catalog.Source(source, l.options.CatalogCommit)
	} else {
		r.Source, err = gitkit.ParseSource(source)
	}
	return r, err
}

// declareKits works out where each kit comes from, and reads nothing.
func (l *loader) declareKits() {
	l.kits = map[string]*kit{}
	for _, block := range l.root.Of("kit") {
		k := &kit{Kit: kits.Kit{Name: block.Label}, block: block, scope: l.scope.In(block.String()), reads: map[string]hcl.Range{}}
		l.kits[k.Name] = k
		k.source = k.scope.Get(block, "source")
		if text, ok := k.source.Text(); ok {
			k.source.Fail(l.locate(k, text))
		}
	}
}

func (l *loader) locate(k *kit, source string) (err error) {
	switch {
	case len(k.block.Attributes) > 1 || len(k.block.Children) > 0:
		return errors.New("a kit with a source has nothing else in its block; put what you add in a second kit, and list that one after it")
	case strings.HasPrefix(source, gitkit.Prefix), strings.HasPrefix(source, catalog.Prefix):
		k.remote, err = l.parseRemote(source)
	case strings.Contains(source, "://") || strings.HasPrefix(source, "git@"):
		err = errors.New(`a remote kit's source starts with git+https:// or git+ssh://, as in "git+https://example.org/team/kits.git#ref=v2&dir=node"`)
	default:
		var folder string
		if folder, err = l.host.folder(source); err == nil {
			k.folder = folder
		}
	}
	return err
}

// readKits reads the inline and local kits. Git kits wait for their pins.
func (l *loader) readKits() {
	l.declareKits()
	for _, label := range l.root.Labels("kit") {
		switch k := l.kits[label]; {
		case k.source.Raw.IsNull():
			l.readInline(k)
		case k.folder != "":
			l.readLocal(k)
		}
	}
}

func (l *loader) readLocal(k *kit) {
	l.noteRead(k, k.folder, k.source.At)
	if l.review == nil {
		if root, err := os.OpenRoot(k.folder); !k.source.Fail(err) {
			defer root.Close()
			l.readFolder(k, root.FS(), l.specFile(k))
		}
	} else if name, holds := l.review.tree.Name(k.folder); !holds || l.review.past && l.host.unseen(filepath.Join(k.folder, hybrid.SpecName)) {
		l.review.warn(k.source.At, "Kit not checked", "The repository does not hold the folder of kit.%s, so its hosts are not known.", k.Name)
	} else if folder, err := fs.Sub(l.review.tree.Files, name); !k.source.Fail(err) {
		l.readFolder(k, folder, l.specFile(k))
	}
}

func (l *loader) specFile(k *kit) string { return l.host.display(k.folder) + "/" + hybrid.SpecName }

// readFolder fills a kit from its spec.yaml, which errors call filename.
func (l *loader) readFolder(k *kit, folder fs.FS, filename string) {
	manifest, err := l.folders.get(k.folder+k.remote.String(), func() (hybrid.Manifest, error) { return hybrid.Read(folder, l.contents) })
	if invalid, ok := errors.AsType[*hybrid.Error](err); ok {
		l.problems.AddSource(filename, invalid.Source)
		for _, p := range invalid.Problems {
			at := hcl.Pos{Line: p.Line, Column: p.Column}
			summary := "Invalid kit"
			if p.Field != "" {
				summary += " field " + p.Field
			}
			k.scope.Errorf(hcl.Range{Filename: filename, Start: at}, summary, "%s", diag.Sentence(p.Err))
		}
	} else if !k.source.Fail(err) {
		k.ownName, k.tier = manifest.Kit.Name, spec.Tier(manifest.Tier)
		manifest.Kit.Name, manifest.Kit.Origin = k.Name, k.Origin
		k.Kit = manifest.Kit
		for _, note := range manifest.Notes {
			k.notes = append(k.notes, fmt.Sprintf("kit.%s: %s", k.Name, note))
		}
	}
}

// noteRead asks for a grant if the kit takes content from outside the project.
func (l *loader) noteRead(k *kit, path string, at hcl.Range) {
	if _, _, err := l.host.locate(path); err != nil || l.host.outside(path) {
		k.grants = append(k.grants, spec.Grant{Kind: spec.GrantRead, Subject: path})
		k.reads[path] = at
	}
}

// mergedKits is a list of kits, with each shadowed file replaced.
type mergedKits struct {
	kits  []kits.Kit
	notes []string
	err   error
}

func (l *loader) mergeKits(listed []*kit) mergedKits {
	key := keyOf(listed)
	var plain []kits.Kit
	for _, k := range listed {
		plain = append(plain, k.Kit)
	}
	merged, ok := l.merged[key]
	if !ok {
		merged.kits, merged.notes, merged.err = kits.MergeFiles(plain)
		l.merged[key] = merged
	}
	return merged
}

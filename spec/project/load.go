package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"acq/kits"
	"acq/kits/hybrid"
	"acq/kits/textfile"
	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/diag"
	"acq/spec/expr"
	"acq/spec/hclfile"
	"acq/spec/lockfile"
)

// A loader is one reading of a project. It carries on after an error, so that all are reported at once.
type loader struct {
	options Options
	// offline skips fetches, and lets a variable be without a value.
	offline bool
	// review is nil unless the project is read from a tree.
	review   *review
	problems *diag.List
	host     *host
	contents kits.Contents

	root  *blocks.Block
	scope expr.Scope

	kits    map[string]*kit
	tiers   map[string]*tier
	secrets map[string]spec.Secret
	// merged remembers each list of kits, which many sandboxes tend to share.
	merged map[string]mergedKits
	// What several blocks name is read once: a kit's folder, an inline kit's source, and a step's triggers.
	folders  memo[hybrid.Manifest]
	files    memo[kits.Digest]
	triggers memo[kits.Digest]
	// declared are the sandboxes by name, and entries the lockfile's.
	declared map[string]instance
	entries  lockfile.Places
}

// A memo remembers outcomes by key. Its zero value is empty.
type memo[T any] map[string]func() (T, error)

func (m *memo[T]) get(key string, read func() (T, error)) (T, error) {
	if *m == nil {
		*m = memo[T]{}
	}
	if (*m)[key] == nil {
		(*m)[key] = sync.OnceValues(read)
	}
	return (*m)[key]()
}

func load(ctx context.Context, o Options, offline bool) (*Project, error) {
	l, err := newLoader(o, nil)
	if err != nil {
		return nil, err
	}
	l.offline = offline
	return l.load(ctx)
}

func newLoader(o Options, r *review) (*loader, error) {
	dir, err := realDir(o.Dir)
	if err != nil {
		return nil, err
	}
	return &loader{
		options: o, review: r, problems: &diag.List{}, host: newHost(dir, o, r),
		contents: kits.Contents{}, merged: map[string]mergedKits{}, declared: map[string]instance{},
	}, nil
}

func (l *loader) load(ctx context.Context) (*Project, error) {
	files, err := l.parse()
	if err != nil {
		return nil, err
	}

	l.declare(files...)
	l.readTiers()
	l.readSecrets()
	l.readKits()
	instances := l.instances()
	moves := l.moves(instances)

	needed := l.needs(instances)
	shared := needed
	if len(files) > 1 {
		shared = l.sharedNeeds()
	}
	project := &Project{Dir: l.host.dir, Moves: moves, Contents: l.contents}
	pins := l.pin(ctx, project, shared, needed)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}

	if !l.withinLimit(instances) {
		return nil, l.problems
	}
	hostPorts := map[uint16]string{}
	for _, instance := range instances {
		sandbox := l.sandbox(instance, pins)
		if len(files) > 1 {
			sandbox.Grants = append(sandbox.Grants, spec.Grant{Kind: spec.GrantLocalFile, Subject: string(kits.DigestOf(files[1].Text))})
		}
		sandbox.Grants = spec.SortGrants(sandbox.Grants)
		if !instance.placeholder {
			l.declared[instance.name] = instance
			instance.claimHostPorts(sandbox, hostPorts)
			project.Sandboxes = append(project.Sandboxes, sandbox)
		}
	}
	if err := l.problems.Err(); err != nil {
		return nil, err
	}
	slices.SortFunc(project.Sandboxes, func(a, b spec.Sandbox) int { return strings.Compare(a.Name, b.Name) })
	return project, nil
}

// parse returns sandbox.hcl and, if it is in use, sandbox.local.hcl.
func (l *loader) parse() ([]hclfile.File, error) {
	var files []hclfile.File
	var versions diag.List
	for _, name := range []string{FileName, LocalFileName} {
		if name == LocalFileName && l.options.IgnoreLocal {
			break
		}
		raw, found := l.readFile(name)
		if !found && name == FileName {
			return nil, fmt.Errorf("%w in %s", ErrNotFound, l.host.dir)
		} else if found {
			file := hclfile.Parse(name, raw, l.problems)
			versions.AddSource(name, file.Text)
			checkVersion(file.Body, l.options.Version, &versions)
			files = append(files, file)
			if l.review != nil && !l.review.past && l.problems.Len() == 0 {
				l.review.checkFormat(file, raw)
			}
		}
	}
	// A file for a newer acq may have any other error, and upgrading fixes them all.
	if err := versions.Err(); err != nil {
		return nil, err
	}
	return files, l.problems.Err()
}

// readFile reads one of the project's own files. One that cannot be read is an error, and never counts as absent.
func (l *loader) readFile(name string) (raw []byte, found bool) {
	if l.options.Files != nil {
		raw = l.options.Files[name]
		return raw, len(raw) > 0
	}
	folder, base, err := l.host.locate(filepath.Join(l.host.dir, name))
	if err == nil {
		raw, err = textfile.ReadFS(folder, base, textfile.MaxBytes)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false
	}
	if err != nil {
		l.problems.Addf(hcl.Range{Filename: name}, "Unreadable file", "%s", diag.Sentence(err))
	}
	return raw, true
}

// declare checks the files' shape, and evaluates the names that expressions can use.
func (l *loader) declare(files ...hclfile.File) {
	var bodies []*hclsyntax.Body
	for _, file := range files {
		bodies = append(bodies, file.Body)
	}
	l.root = blocks.Read(schema(), l.problems, bodies...)
	l.scope = expr.NewScope(l.problems)
	for _, block := range l.root.Children {
		if block.Type != "locals" && block.Type != "moved" {
			l.scope.Fail(block.At, "Invalid name", checkName(block.Type, block.Label))
		}
	}
	l.bindNames()
}

// sharedNeeds returns the pins that sandbox.hcl needs by itself, since the lockfile never depends on
// sandbox.local.hcl. Errors are left to the reading of both files.
func (l *loader) sharedNeeds() needs {
	alone := &loader{options: l.options, offline: true, problems: &diag.List{}, host: l.host}
	raw, _ := alone.readFile(FileName)
	alone.declare(hclfile.Parse(FileName, raw, alone.problems))
	alone.readTiers()
	alone.declareKits()
	return alone.needs(alone.instances())
}

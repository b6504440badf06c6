// Package project reads a project's sandbox.hcl, kits and lockfile into the wanted sandboxes.
package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"acq/kits"
	"acq/kits/netrule"
	"acq/spec"
	"acq/spec/diag"
	"acq/spec/hclfile"
	"acq/spec/lockfile"
)

// The files of a project.
const (
	FileName      = "sandbox.hcl"
	LockFileName  = "sandbox.lock.hcl"
	LocalFileName = "sandbox.local.hcl"
)

// ErrNotFound means that there is no project.
var ErrNotFound = errors.New("no " + FileName + " found")

// Diagnostics holds every error in a project's files. A pointer to it is the error.
type Diagnostics = diag.List

// Options says which project to read, and how.
type Options struct {
	// Dir is the project's folder. Version is acq's own, such as "0.1.0".
	Dir, Version string
	// Vars are from --var, and outrank ACQ_VAR_* in Environ. Git runs with Environ too.
	Vars           map[string]string
	Environ        []string
	Home, CacheDir string
	// Reserved lists acq's own folders, which nothing in the file may expose.
	Reserved []string
	// Locked makes a missing pin an error. Upgrade moves the pins that UpgradeOnly names, or all.
	Locked, Upgrade bool
	UpgradeOnly     []string
	// Prune drops the pins that nothing uses.
	Prune bool
	// IgnoreLocal reads the project as if it had no sandbox.local.hcl.
	IgnoreLocal bool
	// LocalPins is [Project.LocalPins] from an earlier load.
	LocalPins []byte
	// Files, unless it is nil, stands in for the project's own files, by name.
	Files map[string][]byte
	// CatalogCommit, unless it is empty, is what a catalog: source is pinned to in place of acq's own choice.
	CatalogCommit string
	// HasImage, unless it is nil, reports whether a backend's cache holds an image. Several goroutines may call it.
	HasImage func(ctx context.Context, image string) bool
	// ProviderPins, unless it is nil, lists where the user lets providers' keys go. It is called only for a provider kit.
	ProviderPins func() ([]spec.Secret, error)
	// Progress, unless it is nil, is called before a fetch.
	Progress func(string)
}

// A Project is what its files ask for. Its sandboxes share lists, so treat them as read-only.
type Project struct {
	// Dir is the real path of the project's folder.
	Dir string
	// Sandboxes are sorted by name.
	Sandboxes []spec.Sandbox
	// Moves are sorted by old name. Each leads straight to the end of its chain.
	Moves    []spec.Move
	Contents kits.Contents
	// LockChanges has a line for each change that WriteLock would make.
	LockChanges []string
	// LocalPins pins what sandbox.local.hcl adds. The caller keeps it.
	LocalPins []byte

	lock        []byte
	lockChanges []lockfile.Change
}

// Find returns the real path of the nearest folder, from start upward, that has a sandbox.hcl.
func Find(start string) (dir string, err error) {
	if start, err = realDir(start); err != nil {
		return "", err
	}
	for dir = start; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, FileName)); err == nil {
			return dir, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if filepath.Dir(dir) == dir {
			return "", fmt.Errorf("%w in %s or a folder above it", ErrNotFound, start)
		}
	}
}

func realDir(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// Load reads a project, and fetches the kits that the cache lacks. It never writes in the project.
func Load(ctx context.Context, o Options) (*Project, error) { return load(ctx, o, false) }

// Validate checks all that [Load] does, except what needs a fetch or a variable that has no value.
func Validate(ctx context.Context, o Options) error {
	_, err := load(ctx, o, true)
	return err
}

// WriteLock replaces the lockfile, if it has changes.
func (p *Project) WriteLock() error {
	if len(p.LockChanges) == 0 {
		return nil
	}
	if err := atomicwriter.WriteFile(filepath.Join(p.Dir, LockFileName), p.lock, 0o644); err != nil {
		return fmt.Errorf("writing %s: %w", LockFileName, err)
	}
	return nil
}

// Lock returns the lockfile that WriteLock would write, or nil.
func (p *Project) Lock() []byte { return p.lock }

// Format returns a file in the canonical layout.
func Format(filename string, src []byte) ([]byte, error) { return hclfile.Format(filename, src) }

// AllowHosts adds rules to a sandbox's allow list in the text of sandbox.hcl, keeping its comments and layout.
func AllowHosts(src []byte, sandbox string, rules []netrule.Rule) ([]byte, error) {
	return hclfile.AllowHosts(FileName, src, sandbox, rules)
}

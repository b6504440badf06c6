package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"acq/kits"
	"acq/kits/textfile"
	"acq/spec"
	"acq/spec/hostpath"
)

// A host resolves the paths that a project names, each one once.
type host struct {
	dir, home  string
	reserved   []string
	workspaces map[string]resolvedWorkspace
	// review, unless it is nil, has the tree that stands in for the host's files.
	review *review
}

type resolvedWorkspace struct {
	spec.Workspace
	err error
}

func newHost(dir string, o Options, r *review) *host {
	h := &host{dir: dir, home: o.Home, review: r, workspaces: map[string]resolvedWorkspace{}}
	for _, folder := range o.Reserved {
		if absolute, err := filepath.Abs(folder); err == nil && folder != "" {
			h.reserved = append(h.reserved, h.real(absolute))
		}
	}
	return h
}

func (h *host) real(path string) string {
	if h.review != nil {
		return h.review.tree.Real(path)
	}
	return hostpath.Real(path)
}

var errBeyondTree = errors.New("it leads out of the repository's files, and a check reads no others")

// locate says how to read an absolute path.
func (h *host) locate(path string) (folder fs.FS, name string, err error) {
	if h.review == nil {
		return os.DirFS(filepath.Dir(path)), filepath.Base(path), nil
	}
	name, holds := h.review.tree.Name(h.real(path))
	if !holds {
		return nil, "", errBeyondTree
	}
	return h.review.tree.Files, name, nil
}

func (h *host) stat(path string) (fs.FileInfo, error) {
	if h.review == nil {
		return os.Stat(path)
	}
	folder, name, err := h.locate(path)
	if err != nil {
		return nil, err
	}
	return fs.Stat(folder, name)
}

// unseen reports whether a review must do without a path: the machine that applies the file may well have it.
func (h *host) unseen(path string) bool {
	if h.review == nil {
		return false
	}
	_, err := h.stat(path)
	return errors.Is(err, errBeyondTree) || err != nil && (h.review.past || h.outside(path))
}

// verbatim undoes, in path.project, the Unicode normalisation that HCL applies to every string.
func (h *host) verbatim(text string) string {
	dir := filepath.ToSlash(h.dir)
	return strings.ReplaceAll(text, cty.NormalizeString(dir), dir)
}

// spelled gives an absolute path's accents the form that they have on the disk.
func (h *host) spelled(path string) string {
	return filepath.FromSlash(textfile.Spelled(filepath.ToSlash(path), func(path string) (fs.FileInfo, error) {
		return h.stat(filepath.FromSlash(path))
	}))
}

// guestDir is [kits.GuestDir] for a path that may lead into the project's folder.
func (h *host) guestDir(text string) (string, error) {
	path, err := kits.GuestDir(text)
	if path = h.verbatim(path); err == nil && !h.outside(path) {
		path = filepath.ToSlash(h.spelled(path))
	}
	return path, err
}

// path returns the real path of what the file names, which need not exist.
func (h *host) path(text string) (string, error) {
	path, err := hostpath.Expand(h.verbatim(text), h.dir, h.home)
	if err != nil {
		return "", err
	}
	path = h.real(h.spelled(path))
	return path, h.checkReserved(path)
}

func (h *host) checkReserved(path string) error {
	for _, folder := range h.reserved {
		if hostpath.Within(path, folder) || hostpath.Within(folder, path) {
			return fmt.Errorf("%s overlaps acq's own folder %s, which no sandbox may see; name a path apart from it", path, folder)
		}
	}
	return nil
}

// folder is path for a folder that must exist.
func (h *host) folder(text string) (string, error) {
	path, err := h.path(text)
	if err != nil || h.unseen(path) {
		return path, err
	}
	switch info, err := h.stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("the folder %s does not exist; create it, or correct the path, which starts at the folder of %s", path, FileName)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is not a folder", path)
	}
	return path, nil
}

func (h *host) workspace(text string) (spec.Workspace, error) {
	found, ok := h.workspaces[text]
	if !ok {
		found.Mode = spec.ReadWrite
		if found.Path, found.err = h.folder(text); found.err == nil && h.review == nil {
			if found.GitDir = hostpath.GitDir(found.Path); found.GitDir != "" {
				found.err = h.checkReserved(found.GitDir)
			}
		}
		h.workspaces[text] = found
	}
	return found.Workspace, found.err
}

func (h *host) outside(path string) bool { return !hostpath.Within(path, h.dir) }

// display shortens a path in the project for a message.
func (h *host) display(path string) string {
	if relative, err := filepath.Rel(h.dir, path); err == nil && !h.outside(path) {
		return filepath.ToSlash(relative)
	}
	return path
}

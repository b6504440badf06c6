package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"acq/spec"
	"acq/spec/hostpath"
)

// A host resolves the paths that a project names, each one once.
type host struct {
	dir, home  string
	reserved   []string
	workspaces map[string]resolvedWorkspace
}

type resolvedWorkspace struct {
	spec.Workspace
	err error
}

func newHost(dir string, o Options) *host {
	h := &host{dir: dir, home: o.Home, workspaces: map[string]resolvedWorkspace{}}
	for _, folder := range o.Reserved {
		if absolute, err := filepath.Abs(folder); err == nil && folder != "" {
			h.reserved = append(h.reserved, hostpath.Real(absolute))
		}
	}
	return h
}

// verbatim undoes, in path.project, the Unicode normalisation that HCL applies to every string.
func (h *host) verbatim(text string) string {
	dir := filepath.ToSlash(h.dir)
	return strings.ReplaceAll(text, cty.NormalizeString(dir), dir)
}

// path returns the real path of what the file names, which need not exist.
func (h *host) path(text string) (string, error) {
	path, err := hostpath.Expand(h.verbatim(text), h.dir, h.home)
	if err != nil {
		return "", err
	}
	path = hostpath.Real(path)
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
	if err != nil {
		return "", err
	}
	switch info, err := os.Stat(path); {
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
		if found.Path, found.err = h.folder(text); found.err == nil {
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

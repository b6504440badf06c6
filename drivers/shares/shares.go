//go:build linux || darwin

// Package shares is the host's side of a guest's workspaces and storage, whichever driver mounts them.
package shares

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"acq/drivers"
	"acq/kits"
	"acq/spec"
)

// A Folder of the host's, Source, appears in the guest at Path. The two differ only for a clone, and for kits' read-only files.
type Folder struct {
	Source, Path string
	ReadOnly     bool
}

// Folders lists each workspace, and each git folder that none of them already holds.
func Folders(workspaces []spec.Workspace) (folders []Folder) {
	for _, workspace := range workspaces {
		folders = append(folders, Folder{workspace.Source(), workspace.Path, workspace.Mode == spec.ReadOnly || workspace.Mode == spec.Served})
	}
	for _, workspace := range workspaces {
		if workspace.GitDir == "" || slices.ContainsFunc(folders, func(f Folder) bool { return kits.Within(workspace.GitDir, f.Source) }) {
			continue
		}
		written := slices.ContainsFunc(workspaces, func(w spec.Workspace) bool { return w.GitDir == workspace.GitDir && w.Mode != spec.ReadOnly })
		folders = append(folders, Folder{workspace.GitDir, workspace.GitDir, !written})
	}
	return folders
}

// CheckSources refuses a folder that is gone, or that has become a link since it was approved.
func CheckSources(folders []Folder) error {
	for _, folder := range folders {
		resolved, err := filepath.EvalSymlinks(folder.Source)
		if err != nil {
			return fmt.Errorf("the workspace %s: %w", folder.Path, err)
		}
		if resolved != folder.Source {
			return fmt.Errorf("%s has become a symbolic link, or lies behind one, since it was approved", folder.Source)
		}
	}
	return nil
}

// StorageKey names the storage of a volume, given its path.
func StorageKey(name string) string { return string(kits.DigestOf([]byte(name))[:20]) }

// Private is a folder of a workspace of which the guest has its own copy.
type Private struct {
	Workspace string `json:"workspace"`
	Relative  string `json:"relative"`
	// Key names its storage, by its place in the project, so that the copy is found after the project has moved.
	Key string `json:"key"`
}

// PrivateFolders lists those of a configuration.
func PrivateFolders(config drivers.Config) (folders []Private) {
	for _, workspace := range config.Machine.Workspaces {
		for _, relative := range workspace.Private {
			place, _ := filepath.Rel(config.Owner.Project, path.Join(workspace.Path, relative)) // Both are absolute.
			if workspace.Place != "" {
				place = path.Join(workspace.Place, relative)
			}
			folders = append(folders, Private{workspace.Path, relative, StorageKey(place)})
		}
	}
	return folders
}

// Path is where the guest sees the folder.
func (folder Private) Path() string { return path.Join(folder.Workspace, folder.Relative) }

// MakeMountPoints makes on the host those of the folders that are missing there.
func MakeMountPoints(folders []Private) error {
	for _, folder := range folders {
		if err := folder.makeMountPoint(); err != nil {
			return fmt.Errorf("the private folder %s: %w", folder.Path(), err)
		}
	}
	return nil
}

func (folder Private) makeMountPoint() error {
	root, err := os.OpenRoot(folder.Workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	workspace, err := root.Stat(".")
	if err != nil {
		return err
	}
	var dir string
	for name := range strings.SplitSeq(folder.Relative, "/") {
		dir = path.Join(dir, name)
		if info, err := root.Lstat(dir); err == nil {
			if !info.IsDir() {
				return fmt.Errorf("%s is a file or a link on the host; remove it, or take it out of `private`", dir)
			}
			continue
		}
		if err := errors.Join(root.Mkdir(dir, 0o700), root.Chmod(dir, workspace.Mode().Perm())); err != nil {
			return err
		}
		if owner := workspace.Sys().(*syscall.Stat_t); os.Geteuid() == 0 {
			if err := root.Lchown(dir, int(owner.Uid), int(owner.Gid)); err != nil {
				return err
			}
		}
	}
	return nil
}

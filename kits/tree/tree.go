// Package tree walks, copies and removes folders that a guest can write, whose names need not be UTF-8 as [io/fs] demands.
package tree

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"acq/kits"
)

// Walk visits all that lies below root, each folder before its content. It follows no link.
func Walk(root *os.Root, visit func(name string, entry fs.DirEntry) error) error {
	return walk(root, ".", visit)
}

func walk(root *os.Root, dir string, visit func(string, fs.DirEntry) error) error {
	folder, err := root.Open(dir)
	if err != nil {
		return err
	}
	entries, err := folder.ReadDir(-1)
	folder.Close()
	for i := 0; i < len(entries) && err == nil; i++ {
		name := path.Join(dir, entries[i].Name())
		if err = visit(name, entries[i]); err == nil && entries[i].IsDir() {
			err = walk(root, name, visit)
		}
	}
	return err
}

// Remove is [os.RemoveAll] that also removes read-only folders, such as Go's module cache.
func Remove(dir string) error {
	if root, err := os.OpenRoot(filepath.Dir(dir)); err == nil {
		hands := newCrew(16)
		removeFiles(hands, root, filepath.Base(dir))
		_ = errors.Join(hands.Wait(), root.Close())
	}
	if os.RemoveAll(dir) == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// What stays in the way fails the removal below.
	_ = Walk(root, func(name string, entry fs.DirEntry) error {
		if entry.IsDir() {
			return root.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// removeFiles is a head start, since on some disks each removal waits for its blocks to be discarded. It leaves what it cannot remove.
func removeFiles(hands *crew, root *os.Root, dir string) {
	if info, err := root.Lstat(dir); err != nil || !info.IsDir() {
		return
	}
	folder, err := root.Open(dir)
	if err != nil {
		return
	}
	names, _ := folder.Readdirnames(-1)
	folder.Close()
	_ = share(hands, names, func(batch []string) error {
		inner, err := root.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer inner.Close()
		for _, name := range batch {
			if inner.Remove(name) != nil {
				removeFiles(hands, root, path.Join(dir, name))
				_ = inner.Remove(name) // A folder is empty now, unless another hand is still at work in it.
			}
		}
		return nil
	})
}

// Size adds up the disk that files and folders take. What cannot be read counts as nothing.
func Size(paths ...string) (total kits.Size) {
	for _, top := range paths {
		_ = filepath.WalkDir(top, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil {
				if info, err := entry.Info(); err == nil {
					total += kits.Size(sizeOnDisk(info))
				}
			}
			return nil
		})
	}
	return total
}

//go:build linux

package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"acq/drivers"
	"acq/drivers/supervisor"
	"acq/kits"
	"acq/kits/tree"
	"acq/spec"
)

// diskParts hold a guest's writes, and name the image below them. The rest of a disk is an overlay's scratch space.
var diskParts = []string{"root", "upper", "image"}

func (d *driver) Snapshot(_ context.Context, ref drivers.Ref, snapshot drivers.Snapshot) error {
	found, err := d.store.Read(ref)
	if err == nil {
		err = d.store.RemoveSnapshot(snapshot.ID)
	}
	if err != nil {
		return err
	}
	dir := d.store.SnapshotDir(snapshot.ID)
	if err := copyDisk(found.Dir.File("disk"), filepath.Join(dir, "disk"), diskParts); err != nil {
		return err
	}
	return copyIfThere(d.store.StorageDir(found.Owner.Storage), filepath.Join(dir, "storage"))
}

func (d *driver) RemoveSnapshot(_ context.Context, id string) error {
	return d.store.RemoveSnapshot(id)
}

func (d *driver) Size(_ context.Context, holdings drivers.Holdings) kits.Size {
	return d.store.Size(holdings)
}

// fillDisk gives a new instance what it is to start with.
func (d *driver) fillDisk(dir supervisor.Dir, config drivers.Config) error {
	if id := config.Snapshot.ID; id != "" {
		snapshot := d.store.SnapshotDir(id)
		if err := errors.Join(d.store.RemoveStorage(config.Owner.Storage), copyDisk(filepath.Join(snapshot, "disk"), dir.File("disk"), diskParts)); err != nil {
			return err
		}
		return copyIfThere(filepath.Join(snapshot, "storage"), d.store.StorageDir(config.Owner.Storage))
	}
	if len(config.Keep) == 0 {
		return nil
	}
	old, err := d.store.Read(config.From)
	if err != nil {
		return err
	}
	image, err := d.imageOf(context.Background(), old.Dir, drivers.Config{Machine: old.Machine})
	if err != nil {
		return err
	}
	layers := []string{old.Dir.File("disk/root"), old.Dir.File("disk/upper")}
	if image.Root != "" {
		layers[1] = image.Root
	}
	defer func(start time.Time) {
		if time.Since(start) > slowCopy {
			d.heirs.Store(old.Name, dir)
		}
	}(time.Now())
	var names, imageLinks []string
	for _, path := range slices.Concat(config.Keep, spec.MovedHistoryPaths(image.Env)) {
		for _, reached := range withLinks(path, layers) {
			names = append(names, "root"+reached, "upper"+reached)
			if _, err := os.Readlink(image.Root + reached); image.Root != "" && err == nil {
				imageLinks = append(imageLinks, reached[1:])
			}
		}
	}
	if err := copyDisk(old.Dir.File("disk"), dir.File("disk"), names); err != nil || len(imageLinks) == 0 {
		return err
	}
	// The new image may lack these.
	return copyDisk(image.Root, dir.File("disk/root"), imageLinks)
}

// withLinks returns each link on the way to a guest's path, and then what the path leads to.
// layers are the host's folders that make up the stopped guest's root, the uppermost first.
func withLinks(rest string, layers []string) (paths []string) {
	const mostLinks = 40
	at := "/"
	for rest != "" && len(paths) < mostLinks {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(at, name)
		target := ""
		for _, layer := range layers {
			if _, err := os.Lstat(layer + next); err == nil {
				target, _ = os.Readlink(layer + next)
				break
			}
		}
		if target == "" {
			at = next
			continue
		}
		if paths, rest = append(paths, next), target+"/"+rest; filepath.IsAbs(target) {
			at = "/"
		}
	}
	if rest == "" && at != "/" {
		paths = append(paths, at)
	}
	return paths
}

func copyDisk(from, to string, names []string) error {
	if err := errors.Join(os.MkdirAll(to, 0o700), os.Chmod(to, 0o755)); err != nil {
		return err
	}
	return tree.CopyNames(from, to, names)
}

func copyIfThere(from, to string) error {
	if _, err := os.Lstat(from); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return tree.Copy(from, to)
}

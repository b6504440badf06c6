//go:build linux || darwin

package msb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"acq/drivers"
	"acq/drivers/clitool"
	"acq/kits"
	"acq/kits/tree"
)

// volumeFile is a named disk's content, in its folder.
const volumeFile = "disk.raw"

// diskName is msb's name for one of a storage's volumes or private folders.
func diskName(storage, key string) string { return "acq-" + storage + "-" + key }

// disks lists the named disks that a storage may have. Each is noted before msb makes it.
func (d *driver) disks(storage string) (names []string) {
	notes, _ := os.ReadDir(d.store.StorageDir(storage))
	for _, note := range notes {
		if strings.HasPrefix(note.Name(), diskName(storage, "")) {
			names = append(names, note.Name())
		}
	}
	return names
}

func (d *driver) noteDisk(storage, name string, size kits.Size) error {
	dir := d.store.StorageDir(storage)
	return errors.Join(os.MkdirAll(dir, 0o700), atomicwriter.WriteFile(filepath.Join(dir, name), fmt.Append(nil, int64(size)), 0o600))
}

// fixDiskSizes notes the disks that are new. One that exists keeps its size, since msb refuses another.
func (d *driver) fixDiskSizes(config drivers.Config, mounts []mount) error {
	for i, m := range mounts {
		if !m.disk {
			continue
		}
		text, _ := os.ReadFile(filepath.Join(d.store.StorageDir(config.Owner.Storage), m.source))
		if size, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			mounts[i].size = kits.Size(size)
		} else if err := d.noteDisk(config.Owner.Storage, m.source, m.size); err != nil {
			return err
		}
	}
	return nil
}

// copyDisks copies a storage's disks to a folder, each under its key. That includes those which source no longer mounts.
func (d *driver) copyDisks(storage string, source inspection, to string) error {
	mounted := map[string]bool{}
	names := d.disks(storage)
	for _, m := range source.Config.Mounts {
		if m.Type == "Named" {
			mounted[m.Name], names = true, append(names, m.Name)
		}
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, name := range sortedSet(names) {
		file := filepath.Join(d.msb.volumeDir(name), volumeFile)
		if _, err := os.Lstat(file); errors.Is(err, os.ErrNotExist) && !mounted[name] {
			continue
		}
		if err := tree.Copy(file, filepath.Join(to, strings.TrimPrefix(name, diskName(storage, "")))); err != nil {
			return err
		}
	}
	return nil
}

// fillStorage makes a storage, which no instance uses, hold what [driver.copyDisks] has put in a folder.
func (d *driver) fillStorage(ctx context.Context, msb tool, storage, from string) error {
	copies, err := os.ReadDir(from)
	if err == nil {
		err = d.removeStorage(ctx, msb, storage)
	}
	for i := 0; i < len(copies) && err == nil; i++ {
		err = d.fillDisk(ctx, msb, storage, filepath.Join(from, copies[i].Name()))
	}
	return err
}

func (d *driver) fillDisk(ctx context.Context, msb tool, storage, from string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	name, size := diskName(storage, filepath.Base(from)), kits.Size(info.Size())
	if err := d.noteDisk(storage, name, size); err != nil {
		return err
	}
	if _, err := msb.run(ctx, bootTimeout, nil, "volume", "create", name, "--kind", "disk", "--size", fmt.Sprintf("%dM", mebibytes(size))); err != nil {
		return err
	}
	file := filepath.Join(msb.volumeDir(name), volumeFile)
	if err := errors.Join(os.Chmod(filepath.Dir(file), 0o700), os.Remove(file)); err != nil {
		return err
	}
	return tree.Copy(from, file)
}

func (d *driver) RemoveStorage(ctx context.Context, storage string) error {
	if len(d.disks(storage)) == 0 {
		return d.store.RemoveStorage(storage)
	}
	if err := d.ready(); err != nil {
		return err
	}
	return d.removeStorage(ctx, d.msb, storage)
}

func (d *driver) removeStorage(ctx context.Context, msb tool, storage string) error {
	for _, name := range d.disks(storage) {
		err := msb.Do(ctx, "volume", "rm", name)
		if clitool.Says(err, "volume not found") {
			err = tree.Remove(msb.volumeDir(name)) // What an msb that was cut off has left.
		}
		if err != nil {
			return err
		}
	}
	return d.store.RemoveStorage(storage)
}

func (d *driver) Size(_ context.Context, holdings drivers.Holdings) kits.Size {
	msb, _ := findTool(d.Options) // Its home is known even if it is not installed.
	var dirs []string
	if holdings.Instance != "" {
		dirs = append(dirs, msb.sandboxDir(holdings.Instance))
	}
	for _, name := range d.disks(holdings.Storage) {
		dirs = append(dirs, msb.volumeDir(name))
	}
	return d.store.Size(holdings) + tree.Size(dirs...)
}

//go:build linux

package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"acq/drivers"
	"acq/drivers/images"
	"acq/drivers/images/unpack"
	"acq/drivers/supervisor"
)

// imageRecord, in an instance's or a snapshot's folder, says which OCI image lies under its disk.
// It is a link whose target is the image's exact name, so it is never half written. No guest sees it.
const imageRecord = "disk/image"

func isOCI(image string) bool { return image != "" && image != drivers.HostImage }

func (d *driver) images() images.Store {
	store := images.Store{Dir: filepath.Join(d.Dir, "images"), Environ: d.Environ}
	if account := guestAccount(); account.standsIn {
		store.Owner = &unpack.Owner{UID: account.uid, GID: account.gid}
	}
	return store
}

func quietly(string) {}

func (d *driver) Pull(ctx context.Context, image string, progress func(string)) error {
	if !isOCI(image) {
		return nil
	}
	return d.images().Use(ctx, image, progress, func(found images.Image) error { return checkImage(image, found) })
}

func (d *driver) HasImage(_ context.Context, image string) bool {
	return isOCI(image) && d.images().Has(image)
}

// recordImage ties a new instance to its image, unless its disk came with one.
func (d *driver) recordImage(ctx context.Context, dir supervisor.Dir, config drivers.Config) error {
	image, record := config.Machine.ImageRef(), dir.File(imageRecord)
	if _, err := os.Lstat(record); err == nil || !isOCI(image) {
		return nil
	}
	return d.images().Use(ctx, image, quietly, func(found images.Image) error {
		if err := errors.Join(checkImage(image, found), os.MkdirAll(filepath.Dir(record), 0o700)); err != nil {
			return err
		}
		return errors.Join(os.Chmod(filepath.Dir(record), 0o755), os.Symlink(found.Exact, record))
	})
}

// imageOf returns the image that an instance was made from, and pulls it again if it is gone. The host's is the zero value.
func (d *driver) imageOf(ctx context.Context, dir supervisor.Dir, config drivers.Config) (image images.Image, err error) {
	exact, err := os.Readlink(dir.File(imageRecord))
	switch {
	case err == nil:
		err = d.images().Use(ctx, exact, quietly, func(found images.Image) error {
			image = found
			return nil
		})
		return image, err
	case errors.Is(err, os.ErrNotExist) && !isOCI(config.Machine.Image):
		return image, nil
	}
	return image, fmt.Errorf("the record of this instance's image is lost (%w); replace the sandbox", err)
}

// neededImages lists the images under the disks of all instances and snapshots.
func (d *driver) neededImages() (needed []string, err error) {
	if _, err := d.store.All(); err != nil {
		return nil, err
	}
	for _, parent := range []string{filepath.Dir(string(d.store.InstanceDir("any"))), filepath.Dir(d.store.SnapshotDir("any"))} {
		entries, err := os.ReadDir(parent)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if exact, err := os.Readlink(filepath.Join(parent, entry.Name(), imageRecord)); err == nil {
				needed = append(needed, exact)
			} else if entry.IsDir() && !errors.Is(err, os.ErrNotExist) {
				return nil, err
			}
		}
	}
	return needed, nil
}

func (d *driver) UnusedImages(_ context.Context, spare []string) ([]drivers.StoredImage, error) {
	needed, err := d.neededImages()
	if err != nil {
		return nil, nil //nolint:nilerr // What cannot be read may need any image, and is for its project to report.
	}
	return d.images().Unused(append(needed, spare...))
}

func (d *driver) RemoveImage(_ context.Context, id string) error {
	return d.images().Remove(id, d.neededImages)
}

//go:build linux

package images

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"acq/drivers"
	"acq/kits/tree"
	"acq/spec/registry"
)

func isID(id string) bool {
	_, err := v1.NewHash(digestOf(id))
	return err == nil
}

func (s Store) ids(images []string) (ids []string) {
	for _, image := range images {
		if reference, err := registry.Reference(image); err == nil {
			ids = append(ids, s.find(reference))
		}
	}
	return ids
}

// Unused lists the images that are not among needed, and what interrupted pulls have left.
func (s Store) Unused(needed []string) (unused []drivers.StoredImage, err error) {
	entries, err := os.ReadDir(s.Dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	spared := s.ids(needed)
	for _, entry := range entries {
		id, dir := entry.Name(), filepath.Join(s.Dir, entry.Name())
		if !isID(id) {
			continue
		}
		lock, err := tryLock(dir, unix.LOCK_SH)
		if err != nil {
			continue // It is being pulled or removed.
		}
		switch image, err := s.read(id); {
		case errors.Is(err, os.ErrNotExist):
			unused = append(unused, drivers.StoredImage{ID: id, Name: "an interrupted pull of " + digestOf(id), Size: tree.Size(dir)})
		case err == nil && !slices.Contains(spared, id):
			unused = append(unused, drivers.StoredImage{ID: id, Name: image.Name, Size: image.Size})
		}
		lock.Close()
	}
	return unused, nil
}

// Remove deletes what [Store.Unused] listed, unless it has come into use. needed is asked while nothing can start to use it.
func (s Store) Remove(id string, needed func() ([]string, error)) error {
	if !isID(id) {
		return fmt.Errorf("%q is not the ID of an image", id)
	}
	dir := filepath.Join(s.Dir, id)
	lock, err := tryLock(dir, unix.LOCK_EX)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.EWOULDBLOCK) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := s.read(id); !errors.Is(err, os.ErrNotExist) {
		images, neededErr := needed()
		if err = errors.Join(err, neededErr); err != nil || slices.Contains(s.ids(images), id) {
			return err
		}
		if err := errors.Join(os.Remove(filepath.Join(dir, recordFile)), lock.Sync()); err != nil {
			return err
		}
	}
	names, _ := os.ReadDir(filepath.Join(s.Dir, namesFolder))
	for _, entry := range names {
		link := filepath.Join(s.Dir, namesFolder, entry.Name())
		if target, _ := os.Readlink(link); filepath.Base(target) == id {
			_ = os.Remove(link) // One that leads nowhere does no harm.
		}
	}
	return tree.Remove(dir)
}

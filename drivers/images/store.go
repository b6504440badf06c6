//go:build linux

// Package images pulls OCI images, and keeps each unpacked once for all the sandboxes that run it.
package images

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/moby/sys/atomicwriter"
	"golang.org/x/sys/unix"

	"acq/drivers/images/unpack"
	"acq/kits"
	"acq/kits/tree"
	"acq/spec/registry"
)

// A Store has a folder for each image, named by the digest of its manifest. That folder's lock is held
// exclusively to fill or remove it, and shared to come to depend on it.
type Store struct {
	Dir string
	// Environ leads to the user's logins and proxy.
	Environ []string
	// Owner, if set, gets the files in the user's place.
	Owner *unpack.Owner
}

const (
	// recordFile makes an image's folder complete. It is written last and removed first.
	recordFile = "image.json"
	format     = 1
	rootFolder = "root"
	// namesFolder links each tag or index that was pulled to its image.
	namesFolder = "names"
)

// An Image is complete and verified.
type Image struct {
	FormatVersion int `json:"format_version"`
	// Name is what it was first pulled as.
	Name string            `json:"name"`
	Env  map[string]string `json:"env"`
	Size kits.Size         `json:"size"`

	// Exact names this platform's manifest, in the repository that was asked for.
	Exact string `json:"-"`
	// Root is the folder that holds its files. It must not be written to.
	Root string `json:"-"`
}

func idOf(digest string) string { return strings.Replace(digest, ":", "-", 1) }

func digestOf(id string) string { return strings.Replace(id, "-", ":", 1) }

func (s Store) nameLink(reference name.Reference) string {
	if digest, pinned := reference.(name.Digest); pinned {
		return filepath.Join(s.Dir, namesFolder, idOf(digest.DigestStr()))
	}
	return filepath.Join(s.Dir, namesFolder, fmt.Sprintf("tag-%x", sha256.Sum256([]byte(reference.Name()))))
}

// find returns the ID under which the store would hold an image, or "" if it has never pulled it.
func (s Store) find(reference name.Reference) string {
	if id, err := os.Readlink(s.nameLink(reference)); err == nil {
		return filepath.Base(id)
	}
	if digest, pinned := reference.(name.Digest); pinned {
		return idOf(digest.DigestStr())
	}
	return ""
}

func (s Store) read(id string) (image Image, err error) {
	text, err := os.ReadFile(filepath.Join(s.Dir, id, recordFile))
	if err != nil {
		return image, err
	}
	if err := json.Unmarshal(text, &image); image.FormatVersion > format {
		return image, fmt.Errorf("%s has format %d; upgrade acq", filepath.Join(s.Dir, id), image.FormatVersion)
	} else if err != nil {
		return image, fmt.Errorf("%s is damaged; stop the sandboxes that run that image and delete the file, and acq pulls it again", filepath.Join(s.Dir, id, recordFile))
	}
	image.Root = filepath.Join(s.Dir, id, rootFolder)
	return image, nil
}

// Has reports whether [Store.Use] would need no network.
func (s Store) Has(image string) bool {
	reference, err := registry.Reference(image)
	if err == nil {
		_, err = s.read(s.find(reference))
	}
	return err == nil
}

// Use pulls an image unless the store holds it, and calls use. The image is not removed before that returns.
func (s Store) Use(ctx context.Context, image string, progress func(string), use func(Image) error) error {
	reference, err := registry.Reference(image)
	if err != nil {
		return err
	}
	found, lock, err := s.held(ctx, reference)
	if errors.Is(err, os.ErrNotExist) {
		if found, lock, err = s.pull(ctx, image, reference, progress); err != nil {
			err = fmt.Errorf("pulling %s: %w", image, err)
		}
	}
	if lock != nil {
		defer lock.Close()
	}
	if err != nil {
		return err
	}
	found.Exact = reference.Context().Digest(digestOf(filepath.Base(lock.Name()))).Name()
	return use(found)
}

func (s Store) held(ctx context.Context, reference name.Reference) (Image, *os.File, error) {
	id := s.find(reference)
	if _, err := s.read(id); err != nil {
		return Image{}, nil, err
	}
	lock, err := lockFolder(ctx, filepath.Join(s.Dir, id), unix.LOCK_SH, func() {})
	if err != nil {
		return Image{}, nil, err
	}
	found, err := s.read(id)
	if err != nil {
		return Image{}, nil, errors.Join(err, lock.Close())
	}
	return found, lock, nil
}

// pull returns the lock that it took, even with an error.
func (s Store) pull(ctx context.Context, image string, reference name.Reference, progress func(string)) (found Image, lock *os.File, err error) {
	from, err := locate(ctx, s.Environ, reference)
	if err != nil {
		return found, nil, err
	}
	id := idOf(from.exact.DigestStr())
	dir := filepath.Join(s.Dir, id)
	for lock == nil {
		if err = errors.Join(os.MkdirAll(filepath.Join(s.Dir, namesFolder), 0o700), os.MkdirAll(dir, 0o700)); err != nil {
			return found, nil, err
		}
		lock, err = lockFolder(ctx, dir, unix.LOCK_EX, func() { progress("waiting for another pull of it") })
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return found, nil, err
		}
	}
	if _, err = s.read(id); errors.Is(err, os.ErrNotExist) {
		if err = s.fill(ctx, lock, image, from, progress); err != nil {
			return found, lock, errors.Join(err, tree.Remove(dir))
		}
	}
	if found, err = s.read(id); err != nil {
		return found, lock, err
	}
	link := s.nameLink(reference)
	_ = os.Remove(link) // It may lead to an image that is gone.
	if err := os.Symlink(filepath.Join("..", id), link); !errors.Is(err, os.ErrExist) {
		return found, lock, err
	}
	return found, lock, nil
}

func (s Store) fill(ctx context.Context, dir *os.File, name string, from *source, progress func(string)) (err error) {
	image, root := Image{FormatVersion: format, Name: name}, filepath.Join(dir.Name(), rootFolder)
	if image.Env, err = from.environment(ctx); err != nil {
		return err
	}
	if err := tree.Remove(root); err != nil { // What a pull that was cut off has left.
		return err
	}
	files, err := unpack.New(root, from.download, s.Owner)
	if err != nil {
		return err
	}
	defer files.Close()
	progress(fmt.Sprintf("%.1f MB to download", float64(from.download)/1e6))
	if err := from.applyLayers(ctx, files, dir.Name(), progress); err != nil {
		return err
	}
	if image.Size, err = files.Finish(); err != nil {
		return err
	}
	text, err := json.Marshal(image)
	// After a power cut, the record must not be there without the files.
	if err := errors.Join(err, unix.Syncfs(int(dir.Fd()))); err != nil {
		return err
	}
	return atomicwriter.WriteFile(filepath.Join(dir.Name(), recordFile), text, 0o600)
}

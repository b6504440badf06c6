//go:build linux

package gitguard

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A keeper moves files out of a workspace. It deletes nothing, since what it takes may be the user's.
type keeper struct {
	dir    string
	copies errgroup.Group
}

// take moves what is at path, and returns where it is now.
func (k *keeper) take(path string) (string, error) {
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return "", err
	}
	// The suffix keeps git from taking the kept .git for a repository.
	kept := filepath.Join(k.dir, time.Now().UTC().Format("20060102T150405Z-")+rand.Text()[:6]+"-"+filepath.Base(path)[:min(len(filepath.Base(path)), 100)]+".kept")
	return kept, inParent(path, func(dir int, name string) error {
		parent := "/proc/self/fd/" + strconv.Itoa(dir)
		err := k.move(dir, parent, name, kept)
		if errors.Is(err, unix.EACCES) {
			// The guest is the same user, and can take away the right to write.
			if info, statErr := os.Stat(parent); statErr == nil && os.Chmod(parent, info.Mode()|0o700) == nil {
				err = k.move(dir, parent, name, kept)
			}
		}
		return err
	})
}

func (k *keeper) move(dir int, parent, name, kept string) error {
	err := unix.Renameat(dir, name, unix.AT_FDCWD, kept)
	if !errors.Is(err, unix.EXDEV) && !errors.Is(err, unix.EACCES) {
		return err
	}
	// Under another name it is harmless at once, however long the copy takes.
	root, err := os.OpenRoot(parent)
	if err != nil {
		return err
	}
	passing := ".acq-" + rand.Text() + sampleSuffix
	if err := root.Rename(name, passing); err != nil {
		return errors.Join(err, root.Close())
	}
	k.copies.Go(func() error {
		defer root.Close()
		if err := copyOut(root, passing, kept); err != nil {
			return err
		}
		return root.RemoveAll(passing)
	})
	return nil
}

// copyOut copies folders, files and links. Pipes and sockets hold nothing to keep.
func copyOut(root *os.Root, name, to string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := root.Readlink(name)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil
	}
	if info.IsDir() && info.Mode().Perm()&0o700 != 0o700 {
		if err := root.Chmod(name, 0o700); err != nil {
			return err
		}
	}
	source, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	if info.IsDir() {
		names, err := source.Readdirnames(-1)
		err = errors.Join(err, os.Mkdir(to, 0o700))
		for _, child := range names {
			err = errors.Join(err, copyOut(root, filepath.Join(name, child), filepath.Join(to, child)))
		}
		return err
	}
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, io.LimitReader(source, info.Size()))
	return errors.Join(err, copied.Close())
}

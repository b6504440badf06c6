//go:build linux || darwin

package gitguard

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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
	return kept, inFolder(filepath.Dir(path), func(dir *os.File) error {
		err := k.move(dir, filepath.Base(path), kept)
		if errors.Is(err, unix.EACCES) {
			// The guest is the same user, and can take away the right to write.
			fd := int(dir.Fd())
			if n := statAt(fd, "."); n.exists() && unix.Fchmodat(fd, ".", uint32(n.permissions)|0o700, 0) == nil {
				err = k.move(dir, filepath.Base(path), kept)
			}
		}
		return err
	})
}

// rootOf opens a folder again, and makes sure that its path has not been led elsewhere.
func rootOf(dir *os.File) (*os.Root, error) {
	want, err := dir.Stat()
	if err != nil {
		return nil, err
	}
	// The dot keeps a pipe in the folder's place from being opened.
	root, err := os.OpenRoot(pathOf(dir) + "/.")
	if err != nil {
		return nil, err
	}
	if got, err := root.Stat("."); err != nil || !os.SameFile(got, want) {
		return nil, errors.Join(errors.New("its folder has moved"), err, root.Close())
	}
	return root, nil
}

func (k *keeper) move(dir *os.File, name, kept string) error {
	err := unix.Renameat(int(dir.Fd()), name, unix.AT_FDCWD, kept)
	if !errors.Is(err, unix.EXDEV) && !errors.Is(err, unix.EACCES) {
		return err
	}
	// Under another name it is harmless at once, however long the copy takes.
	root, err := rootOf(dir)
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

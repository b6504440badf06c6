package tree

import (
	"io/fs"
	"os"
	"path"
	"syscall"
)

// A Cursor reads below Top as Top would, but keeps the last file's folder open, where a root opens each folder of a path anew.
// It is an [fs.FS] for one goroutine, and must be closed.
type Cursor struct {
	Top *os.Root

	dir    string
	folder *os.Root
}

// near calls do in name's own folder. What fails there is tried from the top: a link may lead out of it, and errors name the whole path.
func near[T any](c *Cursor, name string, do func(*os.Root, string) (T, error)) (T, error) {
	dir, base := path.Split(name)
	if dir != c.dir {
		c.Close()
		// The dot keeps a pipe in the folder's place from being opened.
		c.folder, _ = c.Top.OpenRoot(dir + ".")
		c.dir = dir
	}
	if c.folder != nil {
		if result, err := do(c.folder, base); err == nil {
			return result, nil
		}
	}
	return do(c.Top, name)
}

// Stat is [os.Root.Stat].
func (c *Cursor) Stat(name string) (fs.FileInfo, error) { return near(c, name, (*os.Root).Stat) }

// Lstat is [os.Root.Lstat].
func (c *Cursor) Lstat(name string) (fs.FileInfo, error) { return near(c, name, (*os.Root).Lstat) }

// ReadLink is [os.Root.Readlink].
func (c *Cursor) ReadLink(name string) (string, error) { return near(c, name, (*os.Root).Readlink) }

// Open opens a file to read, and does not wait if that is a pipe.
func (c *Cursor) Open(name string) (fs.File, error) {
	return near(c, name, func(root *os.Root, name string) (fs.File, error) {
		file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		return file, nil
	})
}

// Close leaves Top open, and the cursor fit for more.
func (c *Cursor) Close() {
	if c.folder != nil {
		c.folder.Close()
	}
	c.dir, c.folder = "", nil
}

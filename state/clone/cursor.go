package clone

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
)

// A cursor reads a clone's files, and keeps the last one's folder open: a root opens each folder of a path anew.
type cursor struct {
	top    *os.Root
	buffer []byte

	dir    string
	folder *os.Root
}

// reach returns the nearest root that holds name, and its name there.
func (c *cursor) reach(name string) (*os.Root, string) {
	dir, base := path.Split(name)
	if dir != c.dir {
		c.leave()
		c.dir = dir
		// The dot keeps a pipe in the folder's place from being opened. What is wrong here shows from the top too.
		c.folder, _ = c.top.OpenRoot(dir + ".")
	}
	if c.folder == nil {
		return c.top, name
	}
	return c.folder, base
}

func (c *cursor) leave() {
	if c.folder != nil {
		c.folder.Close()
	}
}

// sum hashes a file, and heeds ctx while it does: a sparse one can be of any size.
func (c *cursor) sum(ctx context.Context, name string, digest hash.Hash) (string, error) {
	file, _, err := openRegular(c.reach(name))
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", name, err)
	}
	defer file.Close()
	for err == nil {
		var n int
		n, err = file.Read(c.buffer)
		digest.Write(c.buffer[:n])
		err = cmp.Or(context.Cause(ctx), err)
	}
	if !errors.Is(err, io.EOF) {
		return "", err
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

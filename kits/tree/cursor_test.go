//go:build linux

package tree_test

import (
	"fmt"
	"io/fs"
	"os"
	"testing"

	"acq/kits/tree"
)

func TestACursorReadsWhatItsRootDoes(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `mkdir -p top/a/b top/c; echo host >outside; cd top; echo 1 >file; echo 22 >a/b/file; echo 333 >c/file; mkfifo pipe
		ln -s ../../c/file a/b/across; ln -s ../../../outside a/b/out; ln -s a/b linked; ln -s .. up`)
	root, err := os.OpenRoot(dir + "/top")
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	cursor := &tree.Cursor{Top: root}
	defer cursor.Close()
	describe := func(files fs.FS, name string) string {
		content, readErr := fs.ReadFile(files, name)
		target, linkErr := fs.ReadLink(files, name)
		_, statErr := fs.Stat(files, name)
		_, lstatErr := fs.Lstat(files, name)
		return fmt.Sprint(string(content), target, readErr, linkErr, statErr, lstatErr)
	}
	for _, name := range []string{
		"file", "a/b/file", "a/b/across", "a/b/out", "a/b/none", "c/file", "linked/file", "linked/across", "up/outside", "pipe/file", "file/file", "none/file", "file",
	} {
		if got, want := describe(cursor, name), describe(root.FS(), name); got != want {
			t.Errorf("%s: %s; want %s", name, got, want)
		}
	}
}

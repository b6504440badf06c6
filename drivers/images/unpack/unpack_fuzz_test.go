//go:build linux

package unpack

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// FuzzLayers requires that the disk holds just what the tree believes, on which resolving links in memory depends.
// Each entry is a type, a name and a target, and an empty line starts a layer.
func FuzzLayers(f *testing.F) {
	f.Add("5 d\n0 d/a\n2 l d\n1 h l/a\n\n0 l/.wh.a\n6 d/p\n2 up ..\n0 up/b\n\n0 .wh..wh..opq\n3 h\n0 /d/../c")
	f.Fuzz(func(t *testing.T, text string) {
		// Even a fault then cannot lead out of the test's folder.
		const depth = 8
		if strings.Count(text, "..") > depth {
			return
		}
		top := t.TempDir()
		root := filepath.Join(top, strings.Repeat("o/", depth), "root")
		err := os.MkdirAll(filepath.Dir(root), 0o700)
		if err != nil {
			t.Fatal(err)
		}
		tree, err := New(root, 0, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer tree.Close()
		for layer := range strings.SplitSeq(text, "\n\n") {
			var packed bytes.Buffer
			archive := tar.NewWriter(&packed)
			for line := range strings.Lines(layer) {
				words := append(strings.Fields(line), "0", "a", "b")
				// An absolute name or target leads, on the host, to the test's folder.
				inTop := func(name string) string {
					if name[0] == '/' {
						return filepath.Dir(root) + name
					}
					return name
				}
				if archive.WriteHeader(&tar.Header{Typeflag: words[0][0], Name: inTop(words[1]), Linkname: inTop(words[2]), Mode: 0o4755}) != nil {
					return
				}
			}
			if err = tree.Apply(&packed); err != nil {
				break
			}
		}
		var believed, found []string
		var list func(n *node)
		list = func(n *node) {
			believed = append(believed, n.path()+" "+n.link)
			for _, child := range n.children {
				list(child)
			}
		}
		list(tree.root)
		walked := filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
			name, _ := filepath.Rel(root, path)
			target, _ := os.Readlink(path)
			if err == nil && !strings.HasPrefix(root, path+"/") {
				if found = append(found, name+" "+target); info.Mode()&fs.ModeSetuid != 0 || name != "." && !filepath.IsLocal(name) {
					t.Errorf("it made %s with the mode %v", name, info.Mode())
				}
			}
			return err
		})
		slices.Sort(believed)
		if slices.Sort(found); err == nil && walked == nil && !slices.Equal(believed, found) {
			t.Errorf("the tree has %q, and the disk %q", believed, found)
		}
	})
}

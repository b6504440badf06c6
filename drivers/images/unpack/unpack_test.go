//go:build linux

package unpack

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"acq/drivers/images/imagetest"
)

// unpack applies layers in a new folder of top, and describes the result.
func unpack(t *testing.T, top string, layers ...[]byte) (string, error) {
	root := filepath.Join(top, "root")
	tree, err := New(root, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer tree.Close()
	for _, layer := range layers {
		if err := tree.Apply(bytes.NewReader(layer)); err != nil {
			return "", err
		}
	}
	if _, err := tree.Finish(); err != nil {
		return "", err
	}
	var found []string
	err = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		name, status := path[len(root)+1:], info.Sys().(*syscall.Stat_t)
		if info.Mode().Type() == fs.ModeSymlink {
			name += "@"
		} else if info.IsDir() {
			name += "/"
		} else if text, _ := os.ReadFile(path); len(text) > 0 {
			name += "=" + string(text) + strings.Repeat("+", int(status.Nlink-1))
		}
		if mode := status.Mode & 0o7777; mode != 0o755 && mode != 0o777 {
			name += fmt.Sprintf("(%o)", mode)
		}
		found = append(found, name)
		return nil
	})
	return strings.Join(found, " "), err
}

// layers are parted by " | ", and their entries by ", ".
func layers(text string) (archives [][]byte) {
	for i, layer := range strings.Split(text, " | ") {
		pack := []func([]byte) []byte{imagetest.Gzip, imagetest.Zstd, bytes.Clone}[i%3]
		archives = append(archives, pack(imagetest.Tar(strings.Split(layer, ", ")...)))
	}
	return archives
}

func TestLayersAddUp(t *testing.T) {
	for text, want := range map[string]string{
		"a 755 1 | a 755 2 | b 755 3":                            "a=2 b=3",
		"d/a, d/b, e/c | d/.wh.a, .wh.e, .wh.none, none/.wh.x":   "d/ d/b",
		"d/a, d/s/b | d/s/new, d/.wh..wh..opq, d/after":          "d/ d/after d/s/ d/s/new",
		"a, b | c, .wh..wh..opq":                                 "c",
		"a 755 1 | a 755 2, .wh.a":                               "a=2",
		"d/a | d/.wh.., d/.wh..., d/.wh.":                        "d/ d/a",
		"d/a, f | d 755 1, d/.wh.a, f/":                          "d=1 f/",
		"d/a, e/a | d -> e, d/.wh.a":                             "d@ e/ e/a",
		"a 755 1, b => a | c => /b, c => c | a 755 2":            "a=2 b=1+ c=1+",
		"usr/bin/, bin -> /usr/bin | bin/sh 755 1, sh => bin/sh": "bin@ sh=1+ usr/ usr/bin/ usr/bin/sh=1+",
		"a 6755, d/ 3777, null | null device":                    "a d/(1777)",
		"./, ./a 0, /b 444, c/../d":                              "a(0) b(444) d",
	} {
		if got, err := unpack(t, t.TempDir(), layers(text)...); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestNothingOutsideIsTouched(t *testing.T) {
	for text, refused := range map[string]bool{
		"../victim 644 x": true, "a/../../victim 644 x": true, "../.wh.victim": true, "a => ../victim": true, "a => TOP/victim": true,
		"up -> TOP, a => up/victim": true, "loop -> loop, loop/a": true,
		"TOP/victim 644 x": false, "up -> .., up/victim 644 x": false, "up -> TOP | up/victim 644 x, up/new/": false,
		"a -> TOP/victim | a 644 x": false, "up -> TOP | up/.wh.victim, up/.wh..wh..opq": false, "a -> TOP/victim, a/ 700": false,
		"a -> TOP/victim, b => a | b 644 x": false, "up -> TOP, b => up | b/victim 644 x": false, "d/a, d -> TOP, d/victim 644 x": false,
	} {
		top := t.TempDir()
		victim := filepath.Join(top, "victim")
		if err := os.WriteFile(victim, []byte("safe"), 0o600); err != nil {
			t.Fatal(err)
		}
		var before, after syscall.Stat_t
		_ = syscall.Lstat(victim, &before)
		if _, err := unpack(t, top, layers(strings.ReplaceAll(text, "TOP", top))...); (err != nil) != refused {
			t.Errorf("%s: got %v", text, err)
		}
		_ = syscall.Lstat(victim, &after)
		if entries, _ := os.ReadDir(top); len(entries) != 2 || before != after {
			t.Errorf("%s: changed what lies outside", text)
		}
	}
}

func TestBombsAreRefused(t *testing.T) {
	var huge bytes.Buffer
	if err := tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "huge", Size: 1 << 40}); err != nil {
		t.Fatal(err)
	}
	zeros := bytes.Repeat(imagetest.Zstd(make([]byte, 8<<20)), 256)
	file := imagetest.Tar("a 644 " + strings.Repeat("a", 8<<20))
	file = imagetest.Zstd(file[:len(file)-1024]) // Without the archive's end.
	files := slices.Concat(bytes.Repeat(file, 4), imagetest.Zstd(imagetest.Tar("late")[:512]), bytes.Repeat(file, 256))
	for name, layer := range map[string][]byte{"a huge file": huge.Bytes(), "padding": zeros, "many files": files} {
		top := t.TempDir()
		if _, err := unpack(t, top, layer); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: got %v", name, err)
		}
		if _, err := os.Stat(top + "/root/late"); err == nil {
			t.Errorf("%s: it was unpacked before it was counted", name)
		}
	}
}

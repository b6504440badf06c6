package transfer

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func archiveOf(t *testing.T, headers ...tar.Header) *bytes.Buffer {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, header := range headers {
		header.Mode |= 0o644
		if err := errors.Join(archive.WriteHeader(&header), write(archive, header.Size)); err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return &data
}

func write(archive *tar.Writer, size int64) error {
	_, err := archive.Write(bytes.Repeat([]byte("x"), int(size)))
	return err
}

func TestUnpackStaysInside(t *testing.T) {
	top := tar.Header{Name: "./", Typeflag: tar.TypeDir}
	link := func(kind byte, target string) tar.Header {
		return tar.Header{Name: "link", Typeflag: kind, Linkname: target}
	}
	for name, entries := range map[string]func(outside string) []tar.Header{
		"dots":             func(string) []tar.Header { return []tar.Header{top, {Name: "../file", Size: 1}} },
		"an absolute name": func(outside string) []tar.Header { return []tar.Header{top, {Name: outside + "/file", Size: 1}} },
		"through a link": func(string) []tar.Header {
			return []tar.Header{top, link(tar.TypeSymlink, ".."), {Name: "link/file", Size: 1}}
		},
		"onto a link": func(string) []tar.Header {
			return []tar.Header{top, link(tar.TypeSymlink, "../file"), {Name: "link", Size: 1}}
		},
		"a hard link":      func(string) []tar.Header { return []tar.Header{top, link(tar.TypeLink, "../file")} },
		"a renamed file":   func(string) []tar.Header { return []tar.Header{{Name: "file", Size: 1}, {Name: "file", Size: 1}} },
		"a lone hard link": func(string) []tar.Header { return []tar.Header{link(tar.TypeLink, "file")} },
	} {
		t.Run(name, func(t *testing.T) {
			outside := t.TempDir()
			file := filepath.Join(outside, "file")
			if err := os.WriteFile(file, []byte("private"), 0o600); err != nil {
				t.Fatal(err)
			}
			_ = Unpack(archiveOf(t, entries(outside)...), filepath.Join(outside, "copy")) // Refusing is as good as confining.
			if content, _ := os.ReadFile(file); string(content) != "private" {
				t.Errorf("the file outside now holds %q", content)
			}
			original, _ := os.Lstat(file)
			for _, made := range []string{"copy", "copy/link"} {
				if info, err := os.Lstat(filepath.Join(outside, made)); err == nil && os.SameFile(info, original) {
					t.Errorf("%s is the file outside", made)
				}
			}
		})
	}
}

func TestUnpackDropsPrivilegeAndKeepsTheOldFileOnFailure(t *testing.T) {
	destination := filepath.Join(t.TempDir(), "file")
	if err := Unpack(archiveOf(t, tar.Header{Name: "file", Mode: 0o4755, Size: 3}), destination); err != nil {
		t.Fatal(err)
	}
	cut := archiveOf(t, tar.Header{Name: "file", Size: 4096})
	cut.Truncate(1024)
	if err := Unpack(cut, destination); err == nil {
		t.Error("an archive that was cut off was accepted")
	}
	if info, err := os.Stat(destination); err != nil || info.Size() != 3 || info.Mode()&os.ModeSetuid != 0 {
		t.Errorf("got %v, %v", info, err)
	}
}

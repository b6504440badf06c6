package npm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

// FuzzConfig requires that the token of one registry is sent to no other, whatever else the file says.
func FuzzConfig(f *testing.F) {
	f.Add("registry=https://own.example/npm/\n; note\n")
	f.Add("\ufeff@a:registry = \"https://me:pw@${HOST}/x\"\r\n//other.example/:_auth='b' # c")
	f.Add("registry=https://own.example.other.example//own.example/")
	file := filepath.Join(f.TempDir(), "npmrc")
	f.Fuzz(func(t *testing.T, text string) {
		const token = "8f3c1a9e7b5d"
		if err := os.WriteFile(file, []byte(text+"\n//own.example/:_authToken="+token), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := readConfig([]string{"npm_config_userconfig=" + file, "HOST=other.example"})
		if err != nil || strings.Contains(text, token) {
			return
		}
		base, authorization, err := c.registry("@a/tool")
		if err == nil && (base.User != nil || strings.Contains(authorization, token) && base.Host != "own.example") {
			t.Errorf("%q goes to %s", authorization, base)
		}
	})
}

func FuzzRepack(f *testing.F) {
	var seed bytes.Buffer
	archive := tar.NewWriter(&seed)
	files := fstest.MapFS{"package/bin/tool": {Data: []byte("run"), Mode: 0o755 | fs.ModeSetuid}, "package/out": {Data: []byte("/etc"), Mode: fs.ModeSymlink}}
	if err := errors.Join(archive.AddFS(files), archive.Close()); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes(), "package/more")
	f.Add(seed.Bytes(), "./package/../more")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, rest []byte, name string) {
		file, err := os.Create(filepath.Join(dir, "package.tgz"))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		zipped, _ := gzip.NewWriterLevel(file, gzip.NoCompression)
		// A header has a checksum, which few changes to the rest keep right.
		if tar.NewWriter(zipped).WriteHeader(&tar.Header{Name: name}) != nil {
			return
		}
		_, err = zipped.Write(rest)
		var sent bytes.Buffer
		if errors.Join(err, zipped.Close(), (&Archive{file, "tool"}).Repack(tar.NewWriter(&sent), "to")) != nil {
			return
		}
		written := map[string]bool{}
		for reader := tar.NewReader(&sent); ; {
			header, err := reader.Next()
			switch {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				t.Fatal(err)
			case !fs.ValidPath(header.Name) || !strings.HasPrefix(header.Name, "to/") || header.Mode > 0o777:
				t.Errorf("it sends %+v", header)
			case header.Typeflag != tar.TypeReg && !written[path.Join("to", header.Linkname)]:
				t.Errorf("%+v leads to no file of the package", header)
			}
			written[header.Name] = true
		}
	})
}

//go:build linux

package imagetest

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Tar makes an archive. Each entry is "NAME/ [MODE]", "NAME [MODE [TEXT]]", or "NAME KIND TARGET",
// where KIND is -> for a symbolic link, => for a hard one, < for a copy of a host's program, or device.
func Tar(entries ...string) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, entry := range entries {
		name, rest, _ := strings.Cut(entry, " ")
		kind, text, _ := strings.Cut(rest, " ")
		header := tar.Header{Name: name, Mode: 0o755, Uid: 42}
		switch mode, err := strconv.ParseInt(kind, 8, 32); {
		case err == nil:
			header.Mode = mode
		case kind == "->":
			header.Typeflag, header.Linkname, text = tar.TypeSymlink, text, ""
		case kind == "=>":
			header.Typeflag, header.Linkname, text = tar.TypeLink, text, ""
		case kind == "<":
			text = string(must(os.ReadFile(must(exec.LookPath(text)))))
		case kind == "device":
			header.Typeflag = tar.TypeChar
		}
		header.Size = int64(len(text))
		must(0, w.WriteHeader(&header))
		must(io.WriteString(w, text))
	}
	must(0, w.Close())
	return archive.Bytes()
}

// BusyBox makes an archive with a shell and the usual tools.
func BusyBox() []byte {
	entries := []string{"bin/busybox < busybox"}
	for applet := range strings.FieldsSeq(string(must(exec.Command("busybox", "--list").Output()))) {
		entries = append(entries, "bin/"+applet+" => bin/busybox")
	}
	return Tar(entries...)
}

// Gzip packs an archive.
func Gzip(archive []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write(archive))
	must(0, w.Close())
	return packed.Bytes()
}

// Zstd packs an archive.
func Zstd(archive []byte) []byte { return must(zstd.NewWriter(nil)).EncodeAll(archive, nil) }

// A layer knows the digest of its tar, as a static one does not.
type layer struct{ v1.Layer }

func (l layer) DiffID() (v1.Hash, error) {
	var plain io.Reader = must(l.Compressed())
	switch must(l.MediaType()) {
	case types.OCILayer:
		plain = must(gzip.NewReader(plain))
	case types.OCILayerZStd:
		plain = must(zstd.NewReader(plain, zstd.WithDecoderConcurrency(1)))
	default:
	}
	digest, _, err := v1.SHA256(plain)
	return digest, err
}

// Image makes one for this machine from archives, packed or not.
func Image(env []string, archives ...[]byte) v1.Image {
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image = must(mutate.ConfigFile(image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Env: env}, RootFS: v1.RootFS{Type: "layers"}}))
	for _, archive := range archives {
		kind, packed := map[string]types.MediaType{"\x1f\x8b": types.OCILayer, "\x28\xb5": types.OCILayerZStd}[string(archive[:2])]
		if !packed {
			kind = types.OCIUncompressedLayer
		}
		image = must(mutate.AppendLayers(image, layer{static.NewLayer(archive, kind)}))
	}
	return image
}

// Index makes one from an image for each architecture.
func Index(images map[string]v1.Image) (index v1.ImageIndex) {
	index = empty.Index
	for architecture, image := range images {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	return index
}

//go:build linux || darwin

package msb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"acq/drivers/clitool"
)

// The first case is format 1, which users have stored: never edit it.
func TestARootCopyOpensOnlyIfWhole(t *testing.T) {
	const whole = `{"format_version":1,"image":"localhost/plain:1","digest":"sha256:6c4d","native":true}`
	for text, want := range map[string]string{
		whole:                                   "",
		"":                                      "never finished",
		whole[:60]:                              "damaged",
		strings.Replace(whole, ":1,", ":2,", 1): "upgrade acq",
	} {
		dir := t.TempDir()
		for name, content := range map[string]string{"upper.ext4": "disk", rootCopyFile: text} {
			if content == "" {
				continue
			}
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		root, err := readRootCopy(dir)
		if want == "" && (err != nil || root != rootCopy{1, "localhost/plain:1", "sha256:6c4d", true}) || want != "" && !clitool.Says(err, want) {
			t.Errorf("%s: got %+v, %v, want %q", text, root, err, want)
		}
	}
}

// Real layers are tested on a microVM. This one has what msb seldom writes.
func TestALayerIsAppliedOrRefused(t *testing.T) {
	const cluster = 512
	filled := func(text string) (data []byte) {
		for _, char := range []byte(text) {
			data = append(data, bytes.Repeat([]byte{char}, cluster)...)
		}
		return data
	}
	for name, test := range map[string]struct {
		features, entry uint64
		want            string
	}{
		"data":              {0, 3 * cluster, "bL\x00\x00"},
		"zeros over data":   {qcow2Dirty, 3*cluster | qcow2Zeros, "b\x00\x00\x00"},
		"compressed":        {0, 3*cluster | qcow2Compressed, ""},
		"cut off":           {0, 4 * cluster, ""},
		"an unknown layout": {1 << 4, 3 * cluster, ""},
	} {
		layer := filled("\x00\x00\x00L")
		header := qcow2Header{Magic: [4]byte([]byte("QFI\xfb")), Version: 3, ClusterBits: 9, Size: 4 * cluster, Tables: 1, TablesAt: cluster, Incompatible: test.features}
		_, headerErr := binary.Encode(layer, binary.BigEndian, header)
		binary.BigEndian.PutUint64(layer[cluster:], 2*cluster)
		_, tableErr := binary.Encode(layer[2*cluster:], binary.BigEndian, []uint64{0, test.entry, qcow2Zeros})
		from, to := filepath.Join(t.TempDir(), "layer"), filepath.Join(t.TempDir(), "disk")
		if err := errors.Join(headerErr, tableErr, os.WriteFile(from, layer, 0o600), os.WriteFile(to, filled("bbb"), 0o600)); err != nil {
			t.Fatal(err)
		}
		err := applyLayer(from, to)
		if got, _ := os.ReadFile(to); (err != nil) != (test.want == "") || err == nil && !bytes.Equal(got, filled(test.want)) {
			t.Errorf("%s: got %d other bytes, %v", name, len(got), err)
		}
	}
}

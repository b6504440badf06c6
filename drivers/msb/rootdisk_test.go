//go:build linux || darwin

package msb

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The first case is format 1, which users have stored: never edit it.
func TestARootCopyOpensOnlyIfWhole(t *testing.T) {
	const whole = `{"format_version":1,"head":"upper.ext4","format":"raw","image":"localhost/plain:1","digest":"sha256:6c4d","native":true}`
	for text, want := range map[string]string{
		whole:                                   "",
		"":                                      "never finished",
		whole[:60]:                              "damaged",
		strings.Replace(whole, ":1,", ":2,", 1): "upgrade acq",
		strings.Replace(whole, "upper", "../upper", 1):   "damaged",
		strings.Replace(whole, `"raw"`, `"raw,a=b"`, 1):  "damaged",
		strings.Replace(whole, "upper.ext4", "other", 1): "no such file",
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
		if want == "" && (err != nil || root != rootCopy{1, "upper.ext4", "raw", "localhost/plain:1", "sha256:6c4d", true}) || want != "" && !says(err, want) {
			t.Errorf("%s: got %+v, %v, want %q", text, root, err, want)
		}
	}
}

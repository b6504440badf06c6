package textfile

import (
	"errors"
	"io/fs"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Spelled returns a path with each accent composed or decomposed as it is in the file's name. The two look alike,
// and HCL composes every string, but on Linux they are different names. A part that exists as written stays so.
func Spelled(path string, lstat func(path string) (fs.FileInfo, error)) string {
	spelled := ""
	for part := range strings.SplitAfterSeq(path, "/") {
		composed, decomposed := norm.NFC.String(part), norm.NFD.String(part)
		if composed != decomposed {
			for _, form := range []string{part, composed, decomposed} {
				if _, err := lstat(strings.TrimSuffix(spelled+form, "/")); !errors.Is(err, fs.ErrNotExist) {
					part = form
					break
				}
			}
		}
		spelled += part
	}
	return spelled
}

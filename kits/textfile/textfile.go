// Package textfile reads files of bounded size, and undoes what editors and git do to text.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"acq/kits"
)

// Limits on a file that acq parses.
const (
	MaxBytes = 4 << 20
	MaxDepth = 64
)

const byteOrderMark = "\ufeff"

// ErrTooLarge marks a file that is over the limit that it was read with.
var ErrTooLarge = errors.New("over the limit")

// ReadFS returns a regular file of at most limit bytes. It never opens a pipe or a device, which could block.
func ReadFS(fsys fs.FS, name string, limit int64) ([]byte, error) {
	info, err := fs.Stat(fsys, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is %w of %d MiB", name, ErrTooLarge, limit>>20)
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := make([]byte, info.Size())
	if _, err := io.ReadFull(file, content); err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return content, nil
}

// Read is [ReadFS] for a host path.
func Read(path string, limit int64) ([]byte, error) {
	return ReadFS(os.DirFS(filepath.Dir(path)), filepath.Base(path), limit)
}

// Source returns text to parse: UTF-8 with LF line ends, a final one, and no byte-order mark. With that mark, raw may be UTF-16.
func Source(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, err
	}
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the file is %w of %d MiB", ErrTooLarge, MaxBytes>>20)
	}
	// A tool that does not know the mark saves it again after its own.
	text = withLF(bytes.TrimLeft(text, byteOrderMark))
	number := 0
	for line := range bytes.Lines(text) {
		switch number++; {
		case !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0:
			return nil, fmt.Errorf("the text on line %d is not UTF-8; save the file with the UTF-8 encoding, not Latin-1, a Windows code page or UTF-16 without a byte-order mark", number)
		case bytes.IndexByte(line, '\r') >= 0:
			return nil, fmt.Errorf("a carriage return on line %d has no line feed after it; save the file with LF or CRLF line ends", number)
		}
	}
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	return text, nil
}

// Restore gives text from [Source] the line ends and byte-order mark that raw had. UTF-16, for which git shows no diff, is not restored.
func Restore(text, raw []byte) []byte {
	if bytes.Contains(raw, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	if bytes.HasPrefix(raw, []byte(byteOrderMark)) {
		text = append([]byte(byteOrderMark), text...)
	}
	return text
}

func withLF(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }

// AsCommitted undoes git's line-end conversion: text in which every line ends in CRLF gets LF.
// All else, binary and mixed files included, is returned as it is.
func AsCommitted(content []byte) []byte {
	if bytes.Count(content, []byte("\r\n")) != bytes.Count(content, []byte("\n")) {
		return content
	}
	return AnyLineEnds(content)
}

// AnyLineEnds gives the same for all that git can make of a text, also a mixed one. It is for comparing.
func AnyLineEnds(content []byte) []byte {
	if !bytes.Contains(content, []byte("\r\n")) || isBinary(content) {
		return content
	}
	return withLF(content)
}

// isBinary guesses as git does: there is a NUL, or more than one control character to 128 others.
func isBinary(content []byte) bool {
	printable, controls := 0, 0
	// DOS ends a text with this character.
	for _, c := range bytes.TrimSuffix(content, []byte("\x1a")) {
		switch {
		case c >= ' ' && c != 0x7f, c == '\t', c == '\b', c == '\f', c == 0x1b:
			printable++
		case c == 0:
			return true
		case c != '\r' && c != '\n':
			controls++
		}
	}
	return controls > printable/128
}

// A Quota counts one kit's files against [kits.MaxBytes] and [kits.MaxFiles].
type Quota struct{ bytes, files int64 }

// ErrKitTooLarge is the refusal of a [Quota].
var ErrKitTooLarge = errors.New("a kit is limited to 256 MiB and 20,000 files; have an install step download the large ones")

// Take counts one more file.
func (q *Quota) Take(size int64) error {
	q.bytes += size
	q.files++
	if q.bytes > kits.MaxBytes || q.files > kits.MaxFiles {
		return ErrKitTooLarge
	}
	return nil
}

// TakeFile counts a file without reading it.
func (q *Quota) TakeFile(fsys fs.FS, name string) error {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return err
	}
	return q.Take(info.Size())
}

// ReadKitFile returns a file [AsCommitted].
func ReadKitFile(fsys fs.FS, name string) ([]byte, error) {
	content, err := ReadFS(fsys, name, kits.MaxBytes)
	return AsCommitted(content), err
}

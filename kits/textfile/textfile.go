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

// Source returns text to parse: with LF line ends, a final one, and no byte-order mark.
func Source(raw []byte) ([]byte, error) {
	if len(raw) > MaxBytes {
		return nil, fmt.Errorf("the file is %w of %d MiB", ErrTooLarge, MaxBytes>>20)
	}
	text := bytes.ReplaceAll(bytes.TrimPrefix(raw, []byte(byteOrderMark)), []byte("\r\n"), []byte("\n"))
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the file is not UTF-8 text; save it with the UTF-8 encoding, not UTF-16 or a legacy code page")
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		return nil, errors.New("the file has a carriage return that no line feed follows; save it with LF or CRLF line ends")
	}
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	return text, nil
}

// Restore gives text from [Source] the line ends and byte-order mark that raw had.
func Restore(text, raw []byte) []byte {
	if bytes.Contains(raw, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	if bytes.HasPrefix(raw, []byte(byteOrderMark)) {
		text = append([]byte(byteOrderMark), text...)
	}
	return text
}

// AsCommitted undoes git's line-end conversion: text in which every line ends in CRLF gets LF.
// All else, binary and mixed files included, is returned as it is.
func AsCommitted(content []byte) []byte {
	pairs := bytes.Count(content, []byte("\r\n"))
	if pairs == 0 || pairs != bytes.Count(content, []byte("\n")) || pairs != bytes.Count(content, []byte("\r")) ||
		bytes.IndexByte(content, 0) >= 0 {
		return content
	}
	return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
}

// A Quota counts one kit's files against [kits.MaxBytes] and [kits.MaxFiles].
type Quota struct{ bytes, files int64 }

// ErrKitTooLarge is the refusal of a [Quota].
var ErrKitTooLarge = errors.New("a kit is limited to 256 MiB and 20,000 files")

// Take counts one more file.
func (q *Quota) Take(size int64) error {
	q.bytes += size
	q.files++
	if q.bytes > kits.MaxBytes || q.files > kits.MaxFiles {
		return ErrKitTooLarge
	}
	return nil
}

// ReadFS counts a file before it reads it, and returns it [AsCommitted].
func (q *Quota) ReadFS(fsys fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, err
	}
	if err := q.Take(info.Size()); err != nil {
		return nil, err
	}
	content, err := ReadFS(fsys, name, kits.MaxBytes)
	return AsCommitted(content), err
}

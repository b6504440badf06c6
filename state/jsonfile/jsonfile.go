// Package jsonfile reads and writes the versioned files that acq keeps for a user.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/moby/sys/atomicwriter"
)

// Header starts every stored document.
type Header struct {
	FormatVersion int `json:"format_version"`
}

// Read decodes the file at path into document. It refuses a file whose "format_version" is
// missing or above version. A missing file gives an error that matches [os.ErrNotExist].
func Read[T any](path string, version int, document *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// A key that acq does not know is damage, and reading past it would lose what it holds.
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(document)
	if _, end := decoder.Token(); err == nil && !errors.Is(end, io.EOF) {
		err = errors.New("it has text after its end")
	}
	// The usual file is told by its first bytes, which saves a second pass.
	if !bytes.HasPrefix(data, fmt.Appendf(nil, `{"format_version":%d,`, version)) {
		var header Header
		switch syntax := json.Unmarshal(data, &header); {
		case syntax != nil:
			err = syntax
		case header.FormatVersion > version:
			return fmt.Errorf("%s has format %d, and this acq reads up to format %d; upgrade acq", path, header.FormatVersion, version)
		case header.FormatVersion < 1:
			err = errors.New(`it has no "format_version"`)
		}
	}
	if err != nil {
		return Damaged(path, err)
	}
	return nil
}

// Damaged is the error for a file that cannot be what acq wrote.
func Damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged: %w; restore it from a backup, or move it away to do without it", path, cause)
}

// Write stores document, which must hold a "format_version", as [WriteBytes] does.
func Write[T any](path string, document T) error {
	data, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return WriteBytes(path, append(data, '\n'))
}

// WriteBytes replaces the file atomically and durably. The file, and any folder made for it, is private to the user.
func WriteBytes(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := atomicwriter.WriteFile(path, data, 0o600); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return SyncDir(dir)
}

// SyncDir makes the renames and removals in a folder durable.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // A folder cannot be synced there.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

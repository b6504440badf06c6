package state

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"acq/kits"
	"acq/state/jsonfile"
	"acq/state/record"
)

// SavedDir holds the saved files of a sandbox's storage, or of a snapshot.
func (s Store) SavedDir(name string) string { return filepath.Join(s.Dir, "saved", name) }

// DeleteSaved removes what [Store.SavedDir] holds.
func (s Store) DeleteSaved(name string) error { return os.RemoveAll(s.SavedDir(name)) }

// pack names the file that holds the content of a setup's files, and lists their digests.
func (s Store) pack(sandbox *record.Sandbox, setup kits.Setup) (path string, digests []kits.Digest) {
	for _, kit := range setup.Kits {
		for _, file := range kit.Files {
			digests = append(digests, file.Digest)
		}
	}
	slices.Sort(digests)
	digests = slices.Compact(digests)
	return filepath.Join(s.SavedDir(sandbox.Storage), "contents", hashed(fmt.Sprint(digests))+".zip"), digests
}

// SaveContents keeps the content of a setup's files, so that healing needs neither the project nor the network.
func (s Store) SaveContents(sandbox *record.Sandbox, setup kits.Setup, contents kits.Contents) error {
	path, digests := s.pack(sandbox, setup)
	if len(digests) == 0 {
		return nil
	}
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, digest := range digests {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: string(digest)})
		if err == nil {
			_, err = entry.Write(contents[digest])
		}
		if err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	if current, _ := os.ReadFile(path); bytes.Equal(current, data.Bytes()) {
		return nil
	}
	return jsonfile.WriteBytes(path, data.Bytes())
}

// CopyContents gives to what from has saved of a setup.
func (s Store) CopyContents(from, to *record.Sandbox, setup kits.Setup) error {
	var files []kits.File
	for _, kit := range setup.Kits {
		files = append(files, kit.Files...)
	}
	contents, err := s.Contents(from, setup, files)
	if err != nil {
		return err
	}
	return s.SaveContents(to, setup, contents)
}

// Contents returns the content of files, which belong to setup.
func (s Store) Contents(sandbox *record.Sandbox, setup kits.Setup, files []kits.File) (kits.Contents, error) {
	contents := kits.Contents{}
	if len(files) == 0 {
		return contents, nil
	}
	path, _ := s.pack(sandbox, setup)
	damaged := func(err error) error {
		return fmt.Errorf("the saved kit files in %s cannot be read: %w; `acq apply` writes them again", path, err)
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, damaged(err)
	}
	defer archive.Close()
	for _, file := range files {
		content, err := fs.ReadFile(archive, string(file.Digest))
		if err == nil && contents.Add(content) != file.Digest {
			err = fmt.Errorf("%s does not match its hash", file.Path)
		}
		if err != nil {
			return nil, damaged(err)
		}
	}
	return contents, nil
}

// Tidy removes the saved files that the record no longer needs.
func (s Store) Tidy(sandbox *record.Sandbox) error {
	var current string
	if sandbox.Instance != nil {
		current, _ = s.pack(sandbox, sandbox.Instance.Setup)
	}
	dir := filepath.Join(s.SavedDir(sandbox.Storage), "contents")
	entries, err := readDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); path != current {
			err = errors.Join(err, os.Remove(path))
		}
	}
	if !sandbox.Kept {
		err = errors.Join(err, os.RemoveAll(s.keptFile(sandbox)))
	}
	err = errors.Join(err, os.RemoveAll(s.keptFile(sandbox)+".partial"))
	return err
}

func (s Store) keptFile(sandbox *record.Sandbox) string {
	return filepath.Join(s.SavedDir(sandbox.Storage), "kept.tar")
}

// SaveKept stores the archive of a sandbox's kept paths, if pack writes all of it.
func (s Store) SaveKept(sandbox *record.Sandbox, pack func(io.Writer) error) (size int64, err error) {
	if err := os.MkdirAll(s.SavedDir(sandbox.Storage), 0o700); err != nil {
		return 0, err
	}
	partial, err := os.OpenFile(s.keptFile(sandbox)+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, err
	}
	defer os.Remove(partial.Name())
	err = pack(partial)
	size, seekErr := partial.Seek(0, io.SeekEnd)
	if err := errors.Join(err, seekErr, partial.Sync(), partial.Close()); err != nil {
		return 0, err
	}
	return size, errors.Join(os.Rename(partial.Name(), s.keptFile(sandbox)), jsonfile.SyncDir(s.SavedDir(sandbox.Storage)))
}

// OpenKept opens what [Store.SaveKept] stored.
func (s Store) OpenKept(sandbox *record.Sandbox) (*os.File, error) {
	return os.Open(s.keptFile(sandbox))
}

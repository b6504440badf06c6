package secrets

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"acq/state/jsonfile"
)

const indexVersion = 1

type key struct {
	scope Scope
	name  string
}

func (e Entry) key() key { return key{e.Scope, e.Name} }

// A place is where a value is filed.
type place struct {
	Source   string `json:"source"`
	Revision string `json:"revision"`
}

func (e Entry) place() place { return place{e.Source, e.Revision} }

// check matters because a revision becomes a file's name.
func (p place) check() error {
	if p.Source != Keyring && p.Source != File || p.Revision == "" || strings.Trim(p.Revision, nameCharacters) != "" {
		return fmt.Errorf("no value can be stored as %q in the %q", p.Revision, p.Source)
	}
	return nil
}

type indexFile struct {
	jsonfile.Header
	Entries []Entry `json:"entries"`
	Unused  []place `json:"unused,omitempty"`
}

type index struct {
	path    string
	entries map[key]Entry
	// unused lists values that no entry needs and that may still exist, so that a crash strands none.
	unused []place
}

func (s *Store) indexPath() string { return filepath.Join(s.dir, "index.json") }

func readIndex(path string) (*index, error) {
	var file indexFile
	if err := jsonfile.Read(path, indexVersion, &file); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	loaded := &index{path: path, entries: make(map[key]Entry, len(file.Entries)), unused: file.Unused}
	var damage error
	for _, entry := range file.Entries {
		loaded.entries[entry.key()] = entry
		damage = errors.Join(damage, CheckName(entry.Name), entry.place().check())
	}
	for _, unused := range file.Unused {
		damage = errors.Join(damage, unused.check())
	}
	if damage != nil {
		return nil, jsonfile.Damaged(path, damage)
	}
	return loaded, nil
}

func (i *index) save() error {
	return jsonfile.Write(i.path, indexFile{
		Header:  jsonfile.Header{FormatVersion: indexVersion},
		Entries: slices.SortedFunc(maps.Values(i.entries), compareEntries),
		Unused:  i.unused,
	})
}

// drop removes an entry, if it is there, and marks its value for deletion.
func (i *index) drop(k key) {
	if entry, ok := i.entries[k]; ok {
		i.unused = append(i.unused, entry.place())
		delete(i.entries, k)
	}
}

// A snapshot is the index as one version of its file had it.
type snapshot struct {
	file    os.FileInfo
	entries map[key]Entry
}

// entries costs one stat while the index is unchanged. The result must not be modified.
func (s *Store) entries() (map[key]Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file, err := os.Stat(s.indexPath())
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if was := s.cached.file; was == nil || !os.SameFile(was, file) || !was.ModTime().Equal(file.ModTime()) || was.Size() != file.Size() {
		loaded, err := readIndex(s.indexPath())
		if err != nil {
			return nil, err
		}
		s.cached = snapshot{file, loaded.entries}
	}
	return s.cached.entries, nil
}

// edit runs change on the current index, with other writers held off.
func (s *Store) edit(ctx context.Context, change func(*index) error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another acq to finish with the secrets: %w", err)
	}
	defer lock.Close()
	current, err := readIndex(s.indexPath())
	if err != nil {
		return err
	}
	err = change(current)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cached = snapshot{}
	return err
}

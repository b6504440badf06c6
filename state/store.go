// Package state keeps what this machine remembers for one user: records, their saved files, and grants.
package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"acq/kits"
	"acq/state/jsonfile"
	"acq/state/record"
)

// A Store is a state folder. Reading it writes nothing.
type Store struct{ Dir string }

// hashed names a file or folder after a path.
func hashed(path string) string { return string(kits.DigestOf([]byte(path))[:24]) }

func (s Store) projectDir(project string) string {
	return filepath.Join(s.Dir, "sandboxes", hashed(project))
}

func (s Store) recordFile(project, name string) string {
	return filepath.Join(s.projectDir(project), name+".json")
}

func isPlainName(name string) bool {
	return name != "" && name[0] != '.' && !strings.ContainsAny(name, "/\\\x00") && len(name) < 200
}

// Read returns a sandbox's record, or nil if it has none.
func (s Store) Read(project, name string) (*record.Sandbox, error) {
	if !isPlainName(name) {
		return nil, nil
	}
	file := s.recordFile(project, name)
	found, err := readRecord(file)
	if found != nil && found.Project != project {
		if found.MovedFrom == project {
			return nil, fmt.Errorf("sandbox.%s is on its way to %s; run `acq import` there", name, found.Project)
		}
		return nil, jsonfile.Damaged(file, fmt.Errorf("it is about the project %q", found.Project))
	}
	return found, err
}

// Prepare has [encoding/json] learn a record's types, which takes longer than reading one does.
func Prepare() { _, _ = json.Marshal(record.Sandbox{}) }

// Has reports whether a sandbox has a record, sound or not, without the cost of reading it.
func (s Store) Has(project, name string) bool {
	_, err := os.Stat(s.recordFile(project, name))
	return isPlainName(name) && !errors.Is(err, os.ErrNotExist)
}

func readRecord(file string) (*record.Sandbox, error) {
	found := &record.Sandbox{Name: strings.TrimSuffix(filepath.Base(file), ".json")}
	err := jsonfile.Read(file, record.Format, found)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case found.Project == "" || !isPlainName(found.Storage):
		return nil, jsonfile.Damaged(file, errors.New("it names no project or no storage"))
	}
	names := append([]string{found.Volumes()}, found.Leftovers...)
	for _, clone := range found.Clones {
		names = append(names, clone.Key)
	}
	if slices.ContainsFunc(names, func(name string) bool { return !isPlainName(name) }) {
		return nil, jsonfile.Damaged(file, errors.New("some of its storage has no name"))
	}
	for _, instance := range found.Instances() {
		if instance.Driver == "" || !isPlainName(instance.Ref.Name) {
			return nil, jsonfile.Damaged(file, errors.New("an instance has no driver or no name"))
		}
	}
	return found, nil
}

// Names lists the sandboxes of a project that have a record, sorted.
func (s Store) Names(project string) ([]string, error) { return recordNames(s.projectDir(project)) }

func recordNames(dir string) (names []string, err error) {
	entries, err := readDir(dir)
	for _, entry := range entries {
		if name, isRecord := strings.CutSuffix(entry.Name(), ".json"); isRecord && isPlainName(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

func readDir(dir string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// All returns the records of every project. Those that cannot be read are reported beside the rest.
func (s Store) All() (records []*record.Sandbox, failures error) {
	projects, failures := readDir(filepath.Join(s.Dir, "sandboxes"))
	for _, project := range projects {
		if !project.IsDir() {
			continue
		}
		dir := filepath.Join(s.Dir, "sandboxes", project.Name())
		names, err := recordNames(dir)
		failures = errors.Join(failures, err)
		for _, name := range names {
			found, err := readRecord(filepath.Join(dir, name+".json"))
			if failures = errors.Join(failures, err); found != nil {
				records = append(records, found)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *record.Sandbox) int { return strings.Compare(a.Project, b.Project) })
	return records, failures
}

// Write stores a record, whose lock the caller holds.
func (s Store) Write(sandbox *record.Sandbox) error {
	sandbox.FormatVersion = record.Format
	return jsonfile.Write(s.recordFile(sandbox.Project, sandbox.Name), sandbox)
}

// Rename gives a record another name. The caller holds both locks.
func (s Store) Rename(sandbox *record.Sandbox, name string) error {
	if err := os.Rename(s.recordFile(sandbox.Project, sandbox.Name), s.recordFile(sandbox.Project, name)); err != nil {
		return err
	}
	sandbox.Name = name
	return jsonfile.SyncDir(s.projectDir(sandbox.Project))
}

// Delete removes a record and its saved files.
func (s Store) Delete(sandbox *record.Sandbox) error {
	if err := s.DeleteSaved(sandbox.Storage); err != nil {
		return err
	}
	if err := os.Remove(s.recordFile(sandbox.Project, sandbox.Name)); err != nil {
		return err
	}
	return jsonfile.SyncDir(s.projectDir(sandbox.Project))
}

// Lock takes a sandbox's lock. If another process has it, Lock calls waiting and waits.
func (s Store) Lock(ctx context.Context, project, name string, waiting func()) (unlock func(), err error) {
	if !isPlainName(name) {
		return nil, fmt.Errorf("%q is not a sandbox's name", name)
	}
	return lockFile(ctx, filepath.Join(s.projectDir(project), name+".lock"), waiting)
}

// lockFile never removes its file: a waiter could then lock one that nobody else sees.
func lockFile(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	held, err := lock.TryLock()
	if err == nil && !held {
		waiting()
		_, err = lock.TryLockContext(ctx, 10*time.Millisecond)
	}
	if errors.Is(err, context.Canceled) {
		return nil, errors.New("interrupted while waiting; nothing was changed")
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return func() { _ = lock.Unlock() }, nil
}

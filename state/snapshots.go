package state

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"acq/state/jsonfile"
	"acq/state/record"
)

func (s Store) snapshotFile(id string) string { return filepath.Join(s.Dir, "snapshots", id+".json") }

// Snapshots returns every snapshot, oldest first. Those that cannot be read are reported beside the rest.
func (s Store) Snapshots() (all []*record.Snapshot, failures error) {
	ids, failures := recordNames(filepath.Join(s.Dir, "snapshots"))
	for _, id := range ids {
		found := &record.Snapshot{}
		switch err := jsonfile.Read(s.snapshotFile(id), record.SnapshotFormat, found); {
		case errors.Is(err, os.ErrNotExist):
		case err != nil:
			failures = errors.Join(failures, err)
		case found.ID != id || found.Instance.Driver == "":
			failures = errors.Join(failures, jsonfile.Damaged(s.snapshotFile(id), errors.New("it has another ID or no driver")))
		default:
			all = append(all, found)
		}
	}
	slices.SortStableFunc(all, func(a, b *record.Snapshot) int { return a.Time.Compare(b.Time) })
	return all, failures
}

// SnapshotsOf returns one sandbox's snapshots, as [Store.Snapshots] does.
func (s Store) SnapshotsOf(project, sandbox string) ([]*record.Snapshot, error) {
	all, err := s.Snapshots()
	return slices.DeleteFunc(all, func(t *record.Snapshot) bool { return t.Project != project || t.Sandbox != sandbox || t.Deleted }), err
}

// HasSnapshot is false only if it is certain that no snapshot has this ID.
func (s Store) HasSnapshot(id string) bool {
	_, err := os.Lstat(s.snapshotFile(id))
	return !errors.Is(err, os.ErrNotExist)
}

// WriteSnapshot stores a snapshot, whose sandbox's lock the caller holds. From then on it counts as whole.
func (s Store) WriteSnapshot(snapshot *record.Snapshot) error {
	snapshot.FormatVersion = record.SnapshotFormat
	return jsonfile.Write(s.snapshotFile(snapshot.ID), snapshot)
}

// DeleteSnapshot removes what [Store.WriteSnapshot] stored.
func (s Store) DeleteSnapshot(id string) error { return os.Remove(s.snapshotFile(id)) }

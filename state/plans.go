package state

import (
	"os"
	"path/filepath"

	"acq/state/jsonfile"
)

func (s Store) planFile(id string) string { return filepath.Join(s.Dir, "applied", hashed(id)) }

// WasApplied reports whether [Store.MarkApplied] was called for a saved plan.
func (s Store) WasApplied(id string) bool {
	_, err := os.Lstat(s.planFile(id))
	return err == nil
}

// MarkApplied notes that a saved plan has been used.
func (s Store) MarkApplied(id string) error { return jsonfile.WriteBytes(s.planFile(id), nil) }

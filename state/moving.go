package state

import (
	"errors"
	"os"
	"path/filepath"

	"acq/state/jsonfile"
	"acq/state/record"
)

// OtherProjects returns one record for each project but this one, which is enough to tell where that project was.
func (s Store) OtherProjects(project string) (samples []*record.Sandbox) {
	dirs, _ := readDir(filepath.Join(s.Dir, "sandboxes"))
	for _, entry := range dirs {
		dir := filepath.Join(s.Dir, "sandboxes", entry.Name())
		if names, _ := recordNames(dir); len(names) > 0 && dir != s.projectDir(project) {
			// A damaged record is for its own project to report.
			if found, _ := readRecord(filepath.Join(dir, names[0]+".json")); found != nil {
				samples = append(samples, found)
			}
		}
	}
	return samples
}

// Departing is [Store.Read] that also returns a record whose [Store.Relocate] was cut off.
func (s Store) Departing(project, name string) (*record.Sandbox, error) {
	return readRecord(s.recordFile(project, name))
}

// Relocate files under its new Project a record that is still under MovedFrom. The caller holds both locks.
// There is never a second copy, which could be taken for a sandbox whose project is gone.
func (s Store) Relocate(sandbox *record.Sandbox) error {
	old := s.recordFile(sandbox.MovedFrom, sandbox.Name)
	sandbox.FormatVersion = record.Format
	if err := jsonfile.Write(old, sandbox); err != nil {
		return err
	}
	if err := os.Rename(old, s.recordFile(sandbox.Project, sandbox.Name)); err != nil {
		return err
	}
	return errors.Join(jsonfile.SyncDir(s.projectDir(sandbox.Project)), jsonfile.SyncDir(filepath.Dir(old)))
}

//go:build linux || darwin

// Package instances keeps a host folder for each of a driver's instances, which says whose it is.
// That lets an instance be imported when acq's state is lost.
package instances

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"acq/drivers"
	"acq/drivers/supervisor"
	"acq/kits"
	"acq/kits/tree"
	"acq/spec"
)

const (
	// file is written before an instance is first used, and removed first.
	file   = "instance.json"
	format = 2
)

// A Store is a driver's data folder.
type Store struct {
	Dir string
	// Folder, if set, shortens an instance's name to that of its folder.
	Folder func(name string) string
}

// An Instance is what its file holds.
type Instance struct {
	FormatVersion int           `json:"format_version"`
	Name          string        `json:"name"`
	Identity      string        `json:"identity"`
	Owner         drivers.Owner `json:"owner"`
	Machine       spec.Machine  `json:"machine"`
	// Catalog is where the backend keeps the instance, if the user can change that.
	Catalog string `json:"catalog,omitempty"`

	Dir    supervisor.Dir `json:"-"`
	stored []byte
}

// Ref names the instance.
func (i Instance) Ref() drivers.Ref { return drivers.Ref{Name: i.Name, Identity: i.Identity} }

// ErrForeign reports an instance whose identity is not the one that was asked for.
var ErrForeign = errors.New("another instance has taken its name")

func checkName(name string) error {
	if name == "" || name[0] == '.' || name[0] == '-' || strings.Contains(name, "/") {
		return fmt.Errorf("%q cannot name an instance or its storage", name)
	}
	return nil
}

// InstanceDir returns an instance's folder.
func (s Store) InstanceDir(name string) supervisor.Dir {
	if s.Folder != nil {
		name = s.Folder(name)
	}
	return supervisor.Dir(filepath.Join(s.Dir, "instances", name))
}

// StorageDir returns the folder that all of a sandbox's instances share.
func (s Store) StorageDir(storage string) string { return filepath.Join(s.Dir, "storage", storage) }

// SnapshotDir returns the folder of a snapshot.
func (s Store) SnapshotDir(id string) string { return filepath.Join(s.Dir, "snapshots", id) }

// SetAsideDir outlives the sandbox, since what the git guard moves there may be the user's own.
func (s Store) SetAsideDir(name string) string { return filepath.Join(s.Dir, "set-aside", name) }

// Read returns the instance that ref names. Its Name and Dir are set even if it does not exist.
func (s Store) Read(ref drivers.Ref) (Instance, error) {
	if err := checkName(ref.Name); err != nil {
		return Instance{}, err
	}
	found, err := read(s.InstanceDir(ref.Name))
	found.Name = ref.Name
	if err == nil && ref.Identity != "" && ref.Identity != found.Identity {
		err = ErrForeign
	}
	return found, err
}

func read(dir supervisor.Dir) (found Instance, err error) {
	found.Dir = dir
	if found.stored, err = os.ReadFile(dir.File(file)); err != nil {
		return found, err
	}
	err = json.Unmarshal(found.stored, &found)
	switch {
	case found.FormatVersion > format:
		return found, fmt.Errorf("%s has format %d; upgrade acq", dir.File(file), found.FormatVersion)
	case err != nil, found.Identity == "":
		return found, fmt.Errorf("%s is damaged; restore it, or stop the sandbox and remove that folder to give the instance up", dir.File(file))
	}
	return found, nil
}

// List returns a project's instances, leaving out the known names.
func (s Store) List(project string, known map[string]bool) (listings []drivers.Listing) {
	all, _ := s.allBut(known) // A damaged instance is for the project that owns it to report.
	for _, found := range all {
		if found.Owner.Project == project {
			listings = append(listings, drivers.Listing{Ref: found.Ref(), Owner: found.Owner, Machine: found.Machine})
		}
	}
	return listings
}

// Configure records what the instance is to be, and routes the ssh-agent at socket to it if that is wanted.
func (i Instance) Configure(config drivers.Config, socket string) error {
	i.FormatVersion, i.Owner, i.Machine = format, config.Owner, config.Machine
	data, err := json.Marshal(i)
	if err == nil && !bytes.Equal(data, i.stored) {
		err = errors.Join(os.MkdirAll(string(i.Dir), 0o700), atomicwriter.WriteFile(i.Dir.File(file), data, 0o600))
	}
	if err != nil {
		return err
	}
	return i.Dir.RouteAgent(config.Machine.SSHAgent, socket)
}

// Remove deletes an instance's folder. If that is cut off, nothing that looks whole is left.
func (s Store) Remove(name string) error {
	dir := s.InstanceDir(name)
	if err := checkName(name); err != nil {
		return err
	}
	if err := os.Remove(dir.File(file)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return tree.Remove(string(dir))
}

// RemoveStorage deletes what [Store.StorageDir] holds.
func (s Store) RemoveStorage(storage string) error {
	if err := checkName(storage); err != nil {
		return err
	}
	return tree.Remove(s.StorageDir(storage))
}

// RemoveSnapshot deletes what [Store.SnapshotDir] holds.
func (s Store) RemoveSnapshot(id string) error {
	if err := checkName(id); err != nil {
		return err
	}
	return tree.Remove(s.SnapshotDir(id))
}

// Size adds up the store's folders for holdings.
func (s Store) Size(holdings drivers.Holdings) (total kits.Size) {
	for _, held := range []struct{ name, dir string }{
		{holdings.Instance, string(s.InstanceDir(holdings.Instance))},
		{holdings.Storage, s.StorageDir(holdings.Storage)},
		{holdings.Snapshot, s.SnapshotDir(holdings.Snapshot)},
	} {
		if held.name != "" {
			total += tree.Size(held.dir)
		}
	}
	return total
}

// All returns every instance. One that cannot be read is reported beside the rest.
func (s Store) All() (all []Instance, failures error) { return s.allBut(nil) }

func (s Store) allBut(known map[string]bool) (all []Instance, failures error) {
	entries, err := os.ReadDir(filepath.Join(s.Dir, "instances"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if known[entry.Name()] {
			continue
		}
		switch found, err := read(supervisor.Dir(filepath.Join(s.Dir, "instances", entry.Name()))); {
		case err == nil && !known[found.Name]:
			all = append(all, found)
		case err != nil && !errors.Is(err, os.ErrNotExist):
			failures = errors.Join(failures, err)
		}
	}
	return all, failures
}

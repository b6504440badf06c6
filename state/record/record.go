// Package record is what acq remembers of one sandbox. It holds plain values and does no I/O.
package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"acq/drivers"
	"acq/kits"
	"acq/spec"
)

// Format is the version of a stored [Sandbox]. Each version so far has only added keys.
const Format = 2

// Origin says what declared a sandbox.
type Origin string

// The origins.
const (
	FromFile  Origin = "file"
	FromFlags Origin = "flags"
)

// A Sandbox outlives its instances, and its block in the file too.
type Sandbox struct {
	FormatVersion int    `json:"format_version"`
	Project       string `json:"project"`
	// Name is that of the record's file, so that a rename is one atomic step.
	Name   string `json:"-"`
	Origin Origin `json:"origin"`
	Flags  *Flags `json:"flags,omitempty"`
	// Folder identifies the project's folder whatever its path, where the system can.
	Folder string `json:"folder,omitempty"`
	// MovedFrom is the project's former path, until the next apply.
	MovedFrom string `json:"moved_from,omitempty"`
	// Storage names the sandbox's volumes and saved files, on each of Drivers.
	Storage string   `json:"storage"`
	Drivers []string `json:"drivers,omitempty"`
	// Restored names the volumes and clones in Storage's place, after a restore. So a restore replaces them all in one step.
	Restored string `json:"restored,omitempty"`
	// Leftovers name storage and snapshots that are to be removed, unless they have become the sandbox's or a finished snapshot.
	Leftovers []string `json:"leftovers,omitempty"`
	// History lists where variables have ever put agents' history, beside its usual places.
	History []string `json:"history,omitempty"`
	// Places has the [spec.Workspace.Place] of each workspace that stayed where it was when the project moved.
	Places map[string]string `json:"places,omitempty"`
	// Clones lists each that it has had.
	Clones []Clone `json:"clones,omitempty"`

	// Stores says that it has had a volume or a private folder.
	Stores bool `json:"stores,omitempty"`

	// Instance is nil once the sandbox's block has gone.
	Instance *Instance `json:"instance,omitempty"`
	// Seed is another tool's instance, a copy of whose disk the first one starts with. It is never acq's.
	Seed *Instance `json:"seed,omitempty"`
	// Next is a replacement that is still being built.
	Next *Instance `json:"next,omitempty"`
	// Retired instances are yet to be removed.
	Retired []Instance `json:"retired,omitempty"`
	// Kept says that the newest copy of the `keep` paths is on the host, and must go into the next instance.
	Kept bool `json:"kept,omitempty"`

	// Stopped is set by `acq stop`.
	Stopped   bool           `json:"stopped,omitempty"`
	Lifecycle spec.Lifecycle `json:"lifecycle,omitzero"`
	// Ports are the host ports that each name last had.
	Ports   map[string]uint16 `json:"ports,omitempty"`
	Journal []Entry           `json:"journal,omitempty"`
}

// Volumes names the sandbox's volumes, private folders and clones.
func (s *Sandbox) Volumes() string { return cmp.Or(s.Restored, s.Storage) }

// HasData reports whether the sandbox may hold anything outside an instance.
func (s *Sandbox) HasData() bool { return s.Stores || s.Kept || len(s.Clones) > 0 }

// A Clone is a sandbox's own copy of a repository.
type Clone struct {
	Workspace string `json:"workspace"`
	// Key names its folder.
	Key string `json:"key"`
}

// An Instance is one backend sandbox, and its provenance.
type Instance struct {
	Driver string `json:"driver"`
	// Ref has no Identity while it is an intent. It has a Boot only once that boot's kits have run.
	Ref drivers.Ref `json:"ref"`
	// Unbooted says that it has never run, and so holds nothing to keep.
	Unbooted bool `json:"unbooted,omitempty"`
	// Quarantine says why the instance takes no commands.
	Quarantine string `json:"quarantine,omitempty"`

	// Machine has a host port for every port.
	Machine spec.Machine `json:"machine"`
	// DefaultImage says that the file named none.
	DefaultImage bool         `json:"default_image,omitempty"`
	Secrets      Secrets      `json:"secrets,omitzero"`
	Tunnel       bool         `json:"tunnel,omitempty"`
	Grants       []spec.Grant `json:"grants,omitempty"`

	// Setup is the last one that was applied in full; Complete says that there is one.
	Setup    kits.Setup `json:"setup,omitzero"`
	Complete bool       `json:"complete,omitempty"`
	// Kits is what is in the guest now, by kit name. After a failure it is ahead of Setup.
	Kits map[string]Kit `json:"kits,omitempty"`
}

// Secrets says which values an instance was given, and holds none of them.
type Secrets struct {
	// Declared are the secrets as the file gave them, before a stored binding was applied.
	Declared []spec.Secret `json:"declared,omitempty"`
	// Revisions has an entry for each secret that is set.
	Revisions map[string]string `json:"revisions,omitempty"`
}

// Kit is how far one kit got in a guest.
type Kit struct {
	// Done is the fingerprint of the kit as it last ran to its end. It is empty while the kit runs.
	Done  kits.Digest     `json:"done,omitempty"`
	Files map[string]File `json:"files,omitempty"`
	// Services are the background commands that were started.
	Services []string `json:"services,omitempty"`
	// Installs maps the key of each finished install step to the digest of its triggers after it ran.
	Installs map[kits.Digest]kits.Digest `json:"installs,omitempty"`
	// Installed says that an install step has at least begun, so that the guest may hold anything.
	Installed bool `json:"installed,omitempty"`
}

// File is a kit's file in a guest.
type File struct {
	// Written is zero until the write is known to have ended.
	Written drivers.FileState `json:"written,omitzero"`
	// Left is set if kits' own commands then changed the file.
	Left *drivers.FileState `json:"left,omitempty"`
}

// Expected is what the file is, unless it has drifted.
func (f File) Expected() drivers.FileState {
	if f.Left != nil {
		return *f.Left
	}
	return f.Written
}

// Clone copies the instance, so that work on either leaves the other's kits as they are.
func (i *Instance) Clone() *Instance {
	clone := *i
	clone.Kits = map[string]Kit{}
	for name, kit := range i.Kits {
		kit.Files, kit.Installs = maps.Clone(kit.Files), maps.Clone(kit.Installs)
		clone.Kits[name] = kit
	}
	return &clone
}

// Probe lists what to look at in the guest in order to bring it to setup.
func (i *Instance) Probe(setup kits.Setup) drivers.Probe {
	probe := drivers.Probe{Files: setup.FilePaths()}
	for _, kit := range i.Kits {
		probe.Files = slices.AppendSeq(probe.Files, maps.Keys(kit.Files))
		probe.Services = append(probe.Services, kit.Services...)
	}
	slices.Sort(probe.Files)
	probe.Files = slices.Compact(probe.Files)
	return probe
}

// An Entry of the journal is one step that ended.
type Entry struct {
	Time time.Time `json:"time"`
	Step string    `json:"step"`
	// Failed carries no message, since that may quote a guest's output.
	Failed bool `json:"failed,omitempty"`
}

// Log adds to the journal, which keeps only the latest entries.
func (s *Sandbox) Log(entry Entry) {
	const kept = 30
	s.Journal = append(s.Journal[max(len(s.Journal)-kept+1, 0):], entry)
}

// Instances lists every instance that the sandbox owns.
func (s *Sandbox) Instances() (all []*Instance) {
	for _, instance := range []*Instance{s.Instance, s.Next} {
		if instance != nil {
			all = append(all, instance)
		}
	}
	for i := range s.Retired {
		all = append(all, &s.Retired[i])
	}
	return all
}

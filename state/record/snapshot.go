package record

import (
	"time"

	"acq/drivers"
	"acq/spec"
)

// SnapshotFormat is the version of a stored [Snapshot].
const SnapshotFormat = 1

// A Snapshot is a sandbox as it once was. It outlives the sandbox, and holds no secret.
type Snapshot struct {
	FormatVersion int `json:"format_version"`
	// Its ID also names its saved files and its clones, as a sandbox's Storage does.
	drivers.Snapshot
	Project string    `json:"project"`
	Sandbox string    `json:"sandbox"`
	Name    string    `json:"name"`
	Time    time.Time `json:"time"`
	// WhyNotFull is empty for a full one.
	WhyNotFull string `json:"why_not_full,omitempty"`
	// Automatic marks one that a restore took of what it replaced.
	Automatic bool `json:"automatic,omitempty"`
	// Deleted marks one of which parts may be gone.
	Deleted bool `json:"deleted,omitempty"`

	Origin    Origin            `json:"origin"`
	Flags     *Flags            `json:"flags,omitempty"`
	Instance  Instance          `json:"instance"`
	Lifecycle spec.Lifecycle    `json:"lifecycle,omitzero"`
	Ports     map[string]uint16 `json:"ports,omitempty"`
	Stores    bool              `json:"stores,omitempty"`
	Places    map[string]string `json:"places,omitempty"`
	Clones    []Clone           `json:"clones,omitempty"`
}

// Kind is "full" or "disk".
func (s *Snapshot) Kind() string {
	if s.Full {
		return "full"
	}
	return "disk"
}

// Record returns the sandbox as the snapshot has it.
func (s *Snapshot) Record() *Sandbox {
	return &Sandbox{
		Project: s.Project, Name: s.Sandbox, Origin: s.Origin, Flags: s.Flags, Storage: s.ID, Drivers: []string{s.Instance.Driver},
		Instance: &s.Instance, Lifecycle: s.Lifecycle, Ports: s.Ports, Stores: s.Stores, Clones: s.Clones, Places: s.Places,
	}
}

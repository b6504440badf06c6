package drivers

import (
	"golang.org/x/sync/errgroup"

	"acq/kits"
)

// A Query asks about one instance and, if it runs, about its guest.
type Query struct {
	Ref   Ref
	Probe Probe
}

// A Probe lists what to look at inside a guest.
type Probe struct {
	Files    []string `json:"files,omitempty"`
	Services []string `json:"services,omitempty"`
}

// Status is what a backend says of an instance.
type Status string

// The statuses. Unknown is never a reason to create or destroy.
const (
	Unknown Status = "unknown"
	Absent  Status = "absent"
	// Foreign means that the name now belongs to another identity.
	Foreign Status = "foreign"
	Stopped Status = "stopped"
	Running Status = "running"
)

// Present reports whether the instance exists and is the one that was asked about.
func (s Status) Present() bool { return s == Stopped || s == Running }

// An Observation answers a [Query].
type Observation struct {
	Status Status
	// Reason says why the status is Unknown.
	Reason string
	// Ref is complete as far as the status allows.
	Ref Ref
	// Image is that of a stopped instance, from a driver that can make another from its disk.
	Image string
	// Lost lists what a running instance was given and no longer has.
	Lost []Loss
	// Warnings are events that the user should hear of, and that need no step.
	Warnings []string
	Guest    GuestReport
}

// A Loss is drift that the driver found.
type Loss struct {
	Path   string `json:"path"`
	Detail string `json:"detail"`
	// Cure is Live when [Driver.Update] restores it, and otherwise Restart.
	Cure Effect `json:"cure"`
}

// A GuestReport answers a [Probe]. It comes from the guest, so it is not trusted.
type GuestReport struct {
	// Files lacks the paths where there is nothing.
	Files map[string]FileState `json:"files,omitempty"`
	// Sealed lists the probed paths that cannot be written until a boot names them in [Config.KitFiles].
	Sealed       []string `json:"sealed,omitempty"`
	DeadServices []string `json:"dead_services,omitempty"`
	Sessions     int      `json:"sessions,omitempty"`
}

// FileState is a guest file's content and mode. Digest is empty for anything but a readable regular file.
type FileState struct {
	Digest kits.Digest `json:"digest,omitempty"`
	Mode   uint32      `json:"mode,omitempty"`
}

// ObserveEach answers queries in order, up to limit of them at once.
func ObserveEach(queries []Query, limit int, observe func(Query) Observation) []Observation {
	observations := make([]Observation, len(queries))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, query := range queries {
		group.Go(func() error {
			observations[i] = observe(query)
			return nil
		})
	}
	_ = group.Wait() // Each failure is in its observation.
	return observations
}

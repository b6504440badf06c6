// Package drivers is the contract between the engine and the backends that run sandboxes.
// It holds plain values and does no I/O; each sub-package that implements it passes package conformance.
package drivers

import (
	"context"
	"errors"

	"acq/spec"
)

// A Driver runs instances on one backend. It never changes an instance whose identity differs from the [Ref]'s.
// Every method but Exec has a deadline of its own and may be repeated after an interruption.
type Driver interface {
	// Capabilities says what the backend can do on this machine, or why it cannot be used.
	Capabilities(ctx context.Context) (Capabilities, error)
	// Diagnose tries the backend for real, for `acq doctor`.
	Diagnose(ctx context.Context) []Finding

	// List returns the instances that acq made for a project, leaving out the known names.
	List(ctx context.Context, project string, known map[string]bool) ([]Listing, error)
	// Observe answers the queries, in order. It changes and boots nothing.
	Observe(ctx context.Context, queries []Query) []Observation

	// Create makes and boots an instance. When it succeeds, Exec works.
	Create(ctx context.Context, name string, config Config) (Ref, error)
	// Start boots an instance with config, and returns ref with its new Boot. When it succeeds, Exec works.
	Start(ctx context.Context, ref Ref, config Config) (Ref, error)
	// Update gives a running instance the fields of config that change [Live], and restores what was lost of them.
	Update(ctx context.Context, ref Ref, config Config) error
	// Stop returns once the instance is known not to run.
	Stop(ctx context.Context, ref Ref) error
	// Remove stops and deletes an instance, but not its owner's storage.
	Remove(ctx context.Context, ref Ref) error
	// RemoveStorage deletes the volumes and private folders of a sandbox that has no instance.
	RemoveStorage(ctx context.Context, storage string) error

	// Exec runs a command. It never boots: unless ref's Boot is running, it fails with [ErrNotRunning].
	// Ending ctx kills the command.
	Exec(ctx context.Context, ref Ref, command Command) (status int, err error)
}

// ErrNotRunning reports that a command was not started, because its instance must be booted first.
var ErrNotRunning = errors.New("the sandbox is not running")

// A Ref names one instance.
type Ref struct {
	Name string `json:"name"`
	// Identity is the backend's own, and tells apart two instances that had one name.
	// It is empty for an intent, which matches whatever has the name.
	Identity string `json:"identity,omitempty"`
	// Boot tells apart the runs of an instance.
	Boot string `json:"boot,omitempty"`
}

// Owner is the sandbox that an instance was made for.
type Owner struct {
	Project string `json:"project"`
	Sandbox string `json:"sandbox"`
	// Storage names the sandbox's volumes, which all its instances share.
	Storage string `json:"storage"`
}

// Config is what an instance is to be.
type Config struct {
	Owner Owner
	// Machine has a host port for every port.
	Machine spec.Machine
	// KitFiles are the guest paths that kits write, sorted.
	KitFiles []string
	// Secrets has a value for each of the machine's secrets that is set.
	// To [Driver.Update], the zero value means the one that the instance has.
	Secrets map[string]spec.SecretValue
	// Tunnel says that the user accepts answers in 100.64.0.0/10, as corporate tunnels give.
	Tunnel bool
	// From, for [Driver.Create], names a stopped instance whose disk the new one starts with.
	// Only a driver with the effect [Rebuild] is given it without Keep.
	From Ref
	// Keep, with From, limits what is taken from that disk to these guest paths, the links on the way to them, and what those lead to.
	// Only a driver with [Capabilities.CopiesKept] is given it.
	Keep []string
	// Snapshot, for [Driver.Create], is what the instance's disk and the owner's storage, which is new, start as.
	// The guest never runs without this Config's rules, even for a moment.
	Snapshot Snapshot
}

// A Listing is an instance that a backend holds.
type Listing struct {
	Ref     Ref
	Owner   Owner
	Machine spec.Machine
}

// A Finding is the result of one check by [Driver.Diagnose].
type Finding struct {
	Subject string `json:"subject"`
	OK      bool   `json:"ok"`
	Detail  string `json:"detail"`
	Fix     string `json:"fix,omitempty"`
}

package drivers

import (
	"context"

	"acq/kits"
)

// Gated is a [Driver] whose guests reach the network through acq's own gateway.
type Gated interface {
	// GatewayDir is the folder that holds an instance's network log.
	GatewayDir(ref Ref) string
}

// A Snapshot names a driver's copy of an instance's disk and of its owner's storage.
type Snapshot struct {
	// ID is chosen by the caller, of lower-case letters and digits.
	ID string `json:"id"`
	// Full says that it holds memory and processes too.
	Full bool `json:"full,omitempty"`
}

// Snapshots says what a driver can take.
type Snapshots struct {
	// Refused says why it takes none. A driver that leaves it empty is a [Snapshotter].
	Refused string
	// WhileRunning says that a disk one can be taken of a running instance whose processes are paused. Otherwise it must be stopped.
	WhileRunning bool
	// WhyNotFull says why a full one of such an instance could not be restored with every rule and secret in force, or is "".
	WhyNotFull func(Config) string
}

// A Snapshotter is a [Driver] that takes snapshots. [Config.Snapshot] restores one.
type Snapshotter interface {
	// Snapshot returns once the copy is durable. The copy outlives the instance and its storage, and holds no secret.
	// A full one is taken of a running instance, which runs on.
	Snapshot(ctx context.Context, ref Ref, snapshot Snapshot) error
	// RemoveSnapshot deletes a snapshot, or what is left of one that was cut off. What was restored from it stays whole.
	RemoveSnapshot(ctx context.Context, id string) error
}

// A Puller is a [Driver] that can get an image ahead of a create, so that a failed pull changes nothing.
type Puller interface {
	// Pull takes a [spec.Machine.ImageRef]. For an image that the driver holds, it is quick and uses no network.
	Pull(ctx context.Context, image string, progress func(string)) error
}

// An ImageCache is a [Driver] whose backend may hold images that no registry has.
type ImageCache interface {
	HasImage(ctx context.Context, image string) bool
}

// An ImageStore is a [Driver] whose images acq itself keeps.
type ImageStore interface {
	// UnusedImages lists what no instance needs, and none of spare either. Each of those is a [spec.Machine.ImageRef].
	UnusedImages(ctx context.Context, spare []string) ([]StoredImage, error)
	// RemoveImage deletes one of those, unless it has come into use since.
	RemoveImage(ctx context.Context, id string) error
}

// A StoredImage is an image, or what an interrupted pull has left.
type StoredImage struct {
	ID string
	// Name is for people.
	Name string
	Size kits.Size
}

// A Measurer is a [Driver] that can say how much of the host's disk something takes.
type Measurer interface {
	// Size adds up what holdings names. What it cannot find counts as nothing.
	Size(ctx context.Context, holdings Holdings) kits.Size
}

// Holdings names an instance, a storage and a snapshot, any of which may be "".
type Holdings struct{ Instance, Storage, Snapshot string }

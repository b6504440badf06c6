//go:build linux

// Package guest is the first process of a local guest, and the client that talks to it from the host.
// Files only ever travel outwards, so a guest never holds a terminal or a file of its caller's.
package guest

import (
	"acq/drivers"
	"acq/drivers/local/confine"
	"acq/drivers/local/rootfs"
	"acq/drivers/supervisor/wire"
	"acq/kits"
)

// The files that init is started with.
const (
	lifelineFD = 3 + iota
	listenerFD
)

// Boot is the first message on the lifeline, with the trees of [rootfs.Layout.Sources] if the host opens them.
// A second message asks for an orderly end; when the lifeline closes, the guest ends at once.
type Boot struct {
	ID     string        `json:"id"`
	Layout rootfs.Layout `json:"layout"`
	// OwnsRootFiles says that what the guest writes to a workspace belongs to the host's root.
	OwnsRootFiles bool `json:"owns_root_files,omitempty"`
}

func (b Boot) setIDs() confine.SetIDs {
	switch {
	case !b.OwnsRootFiles:
		return confine.AllowSetIDs
	case b.Layout.Image == "":
		return confine.RefuseSetIDs
	}
	return confine.DropSetIDs
}

// Booted answers [Boot], with the files of the guest's network.
type Booted struct {
	Failure wire.Failure `json:"failure,omitempty"`
}

// A request holds one of its optional fields.
type request struct {
	Protocol int    `json:"protocol"`
	Boot     string `json:"boot"`

	Exec   *execRequest      `json:"exec,omitempty"`
	Probe  *probeRequest     `json:"probe,omitempty"`
	Cover  []rootfs.Cover    `json:"cover,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	Dial   uint16            `json:"dial,omitempty"`
	Listen string            `json:"listen,omitempty"`
}

type execRequest struct {
	// Argv is bytes, because a file's name need not be UTF-8.
	Argv     [][]byte            `json:"argv"`
	User     kits.User           `json:"user"`
	Dir      string              `json:"dir,omitempty"`
	Env      map[string]string   `json:"env,omitempty"`
	Terminal *drivers.WindowSize `json:"terminal,omitempty"`
	Merged   bool                `json:"merged,omitempty"`
	Session  bool                `json:"session,omitempty"`
}

type probeRequest struct {
	drivers.Probe
	Covers  []rootfs.Cover `json:"covers,omitempty"`
	Sockets []string       `json:"sockets,omitempty"`
}

type reply struct {
	// Stale means that the request was for another boot or protocol, and nothing was done.
	Stale   bool                `json:"stale,omitempty"`
	Failure wire.Failure        `json:"failure,omitempty"`
	Report  drivers.GuestReport `json:"report,omitzero"`
	// Gone lists the probed covers and sockets that are not there.
	Gone []string `json:"gone,omitempty"`
}

// A control is sent while a command runs.
type control struct {
	Signal drivers.Signal      `json:"signal,omitempty"`
	Size   *drivers.WindowSize `json:"size,omitempty"`
}

// An exit ends an exec.
type exit struct {
	Status int `json:"status"`
}

package record

import (
	"acq/kits"
	"acq/spec"
)

// Flags is what declares a sandbox that has no block in a file: the flags and variables that it was last given.
// Host paths are relative to the project where they lie in it, so that they follow a move.
type Flags struct {
	Agent      string      `json:"agent"`
	Workspaces []Workspace `json:"workspaces"`
	// Clone is about the first workspace.
	Clone  bool      `json:"clone,omitempty"`
	Image  string    `json:"image,omitempty"`
	CPUs   int       `json:"cpus,omitempty"`
	Memory kits.Size `json:"memory,omitempty"`
	Tier   spec.Tier `json:"tier,omitempty"`

	// DefaultKits puts the bash tool's default kits, with ProviderKits among them, before the others.
	// It is nil while nothing has decided that.
	DefaultKits    *bool `json:"default_kits,omitempty"`
	NoProviderKits bool  `json:"no_provider_kits,omitempty"`
	// Each kit is a source, as in a kit block.
	ProviderKits []string `json:"provider_kits,omitempty"`
	ExtraKits    []string `json:"extra_kits,omitempty"`
	Kits         []string `json:"kits,omitempty"`

	Ports    []kits.Port   `json:"ports,omitempty"`
	Sockets  []spec.Socket `json:"sockets,omitempty"`
	SSHAgent bool          `json:"ssh_agent,omitempty"`
	// Secrets have a variable and hosts unless they are built in.
	Secrets []spec.Secret `json:"secrets,omitempty"`

	// Typed names the flags that were ever given, whose values no variable replaces.
	Typed []string `json:"typed,omitempty"`
	// Pins is its lockfile.
	Pins []byte `json:"pins,omitempty"`
}

// A Workspace is a PATH or a PATH:ro.
type Workspace struct {
	Path     string `json:"path"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

// Covers reports whether only the user's own words can have asked for a grant, which then is not needed.
// That holds for a secret's hosts too: they are built in, stored with it or pinned, and no kit adds one.
func (f *Flags) Covers(grant spec.Grant) bool {
	if f == nil {
		return false
	}
	switch grant.Kind {
	case spec.GrantWorkspace, spec.GrantRead, spec.GrantSocket, spec.GrantTier, spec.GrantSecret:
		return true
	case spec.GrantSSHAgent:
		return f.SSHAgent
	}
	return false
}

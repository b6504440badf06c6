// Package spec describes wanted sandboxes. It holds plain values and does no I/O;
// its sub-packages read sandbox.hcl and the lockfile into them.
package spec

import (
	"cmp"
	"strings"

	"acq/kits"
)

// A Sandbox is one sandbox, fully resolved. Lists whose order has no meaning are sorted.
type Sandbox struct {
	Name string
	// Driver is empty when the file leaves the choice open.
	Driver string
	// Isolation is the least that the driver must give; empty accepts any.
	Isolation Isolation
	Machine   Machine
	Setup     kits.Setup
	Lifecycle Lifecycle
	// Notes are shown with a plan that changes the sandbox, such as what one kit shadows in another.
	Notes []string
	// Grants are what the user must have agreed to before the sandbox is applied.
	Grants []Grant
}

// Isolation is how a guest is kept apart from the host.
type Isolation string

// The kinds of isolation.
const (
	SharedKernel Isolation = "shared kernel"
	VM           Isolation = "vm"
)

// Machine is the part of a sandbox that its driver provides.
type Machine struct {
	// Image is empty for the driver's default.
	Image string `json:"image,omitempty"`
	// ImageDigest is the lockfile's pin of Image, if it has one.
	ImageDigest string    `json:"image_digest,omitempty"`
	CPUs        int       `json:"cpus,omitempty"`
	Memory      kits.Size `json:"memory,omitempty"`
	Network     Network   `json:"network"`
	// Workspaces keep their written order; commands start in the first.
	Workspaces []Workspace `json:"workspaces,omitempty"`
	// Volumes and Ports include the kits' own. They are sorted by path and by name.
	Volumes   []kits.Volume `json:"volumes,omitempty"`
	Ports     []kits.Port   `json:"ports,omitempty"`
	HostPorts []HostPort    `json:"host_ports,omitempty"`
	Sockets   []Socket      `json:"sockets,omitempty"`
	SSHAgent  bool          `json:"ssh_agent,omitempty"`
	Secrets   []Secret      `json:"secrets,omitempty"`
	// Containers says that a kit runs containers in the guest.
	Containers bool `json:"containers,omitempty"`
}

// ImageRef names exactly the image that is to run: Image, with "@" and its pin if it has one.
func (m Machine) ImageRef() string {
	if m.ImageDigest == "" || strings.Contains(m.Image, "@") {
		return m.Image
	}
	return m.Image + "@" + m.ImageDigest
}

// Workdir is the guest folder where commands start.
func (m Machine) Workdir() string {
	if !m.HasWorkspace() {
		return kits.AgentHome
	}
	return m.Workspaces[0].Path
}

// HasWorkspace reports whether the guest sees a folder of the user's.
func (m Machine) HasWorkspace() bool { return len(m.Workspaces) > 0 && m.Workspaces[0].Mode != Served }

// Served returns the mount of the kits' read-only files, if the machine has one.
func (m Machine) Served() (Workspace, bool) {
	if last := len(m.Workspaces) - 1; last >= 0 && m.Workspaces[last].Mode == Served {
		return m.Workspaces[last], true
	}
	return Workspace{}, false
}

// StartsInClone reports whether [Machine.Workdir] is a clone.
func (m Machine) StartsInClone() bool { return len(m.Workspaces) > 0 && m.Workspaces[0].Mode == Cloned }

// A Workspace is a host folder that the guest sees at the same path.
type Workspace struct {
	// Path is absolute and holds no symbolic link.
	Path string        `json:"path"`
	Mode WorkspaceMode `json:"mode"`
	// Private lists the folders, relative and slash-separated, of which the sandbox has its own copy.
	Private []string `json:"private,omitempty"`
	// GitDir is the repository's common git folder, when Path is a worktree or submodule
	// whose git folder lies outside it and points back at it. It is shared in the same mode.
	GitDir string `json:"git_dir,omitempty"`
	// Place, if set, stands for Path's place in the project in naming the storage of Private.
	Place string `json:"place,omitempty"`
	// Clone is, in that mode, the host folder of the sandbox's own clone. It is set once the sandbox has a record.
	Clone string `json:"clone,omitempty"`
	// Folder is the same for the mode [Served].
	Folder string `json:"folder,omitempty"`
}

// Source is the host folder that the guest sees at Path.
func (w Workspace) Source() string { return cmp.Or(w.Clone, w.Folder, w.Path) }

// WorkspaceMode says how a workspace is shared.
type WorkspaceMode string

// The workspace modes.
const (
	ReadWrite WorkspaceMode = "rw"
	ReadOnly  WorkspaceMode = "ro"
	// Cloned shows a private clone in the folder's place. It has no Private and no GitDir.
	Cloned WorkspaceMode = "clone"
	// Served shows, read-only, acq's own folder of the kits' [kits.File.Served] files. No file can name it: the engine puts it last.
	Served WorkspaceMode = "served"
)

// A HostPort shows a port of the host's loopback on the guest's loopback.
type HostPort struct {
	Name  string `json:"name"`
	Host  uint16 `json:"host"`
	Guest uint16 `json:"guest"`
}

// A Socket shows a Unix socket of the host in the guest.
type Socket struct {
	Host  string `json:"host"`
	Guest string `json:"guest"`
}

// Lifecycle is the part of a sandbox that only acq acts on.
type Lifecycle struct {
	Running Running `json:"running,omitempty"`
	// Keep lists the guest paths that are carried over a recreate.
	Keep           []string `json:"keep,omitempty"`
	PreventDestroy bool     `json:"prevent_destroy,omitempty"`
}

// Running is the wanted power state.
type Running string

// The power states that a file can ask for.
const (
	UnlessStopped Running = ""
	Always        Running = "always"
	Never         Running = "never"
)

// A Move renames a sandbox.
type Move struct{ From, To string }

// Package kits is the kit model that inline, local and remote kits share.
// It holds plain values and does no I/O.
package kits

import (
	"crypto/sha256"
	"encoding/hex"

	"acq/kits/netrule"
)

// Limits on one kit.
const (
	MaxBytes = 256 << 20
	MaxFiles = 20_000
)

// A Kit is a unit of guest set-up.
type Kit struct {
	// Name is the kit's label in sandbox.hcl.
	Name   string `json:"name"`
	Origin Origin `json:"origin,omitzero"`
	// Files are sorted by path.
	Files []File `json:"files,omitempty"`
	// Commands are in the order they run: by phase, then as written.
	Commands []Command         `json:"commands,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Allow    []netrule.Rule    `json:"allow,omitempty"`
	Ports    []Port            `json:"ports,omitempty"`
	Volumes  []Volume          `json:"volumes,omitempty"`
	// Launch is set in an agent kit, which installs that agent itself.
	Launch *Launch `json:"launch,omitempty"`
	// Package is set in an [Installer], whose install step finds it unpacked.
	Package *Package `json:"package,omitempty"`
	// Provider is set in a provider kit, whose facts and models are among Files.
	Provider *Provider `json:"provider,omitempty"`
}

// Origin says where a remote kit came from. It is zero for other kits.
type Origin struct {
	Source string `json:"source"`
	Ref    string `json:"ref"`
	Commit string `json:"commit"`
}

// A File is a regular file that a kit gives the guest.
type File struct {
	// Path is absolute and clean.
	Path   string `json:"path"`
	Mode   uint32 `json:"mode"`
	Digest Digest `json:"digest"`
	// Served says that the file stays on the host, and shows read-only below [ServedDir].
	Served bool `json:"served,omitempty"`
}

// Phase says when a command runs.
type Phase string

// Install commands run once; the other two run at every boot.
const (
	Install   Phase = "install"
	InitFiles Phase = "initFiles"
	Startup   Phase = "startup"
)

// User is an account in the guest.
type User string

// The accounts that every guest has.
const (
	Root  User = "root"
	Agent User = "agent"
)

// AgentHome is the home folder of [Agent].
const AgentHome = "/home/agent"

// Home returns the user's home folder.
func (u User) Home() string {
	if u == Root {
		return "/root"
	}
	return AgentHome
}

// A Command is one step of a kit. It runs without a shell or standard input.
type Command struct {
	Phase Phase    `json:"phase"`
	Argv  []string `json:"argv"`
	User  User     `json:"user"`
	// Workdir is a guest path; empty means the user's home.
	Workdir string `json:"workdir,omitempty"`
	// Background makes a startup command a service.
	Background bool `json:"background,omitempty"`
	// Triggers are the sorted host paths whose content makes an install step run again.
	Triggers []string `json:"triggers,omitempty"`
	// TriggerDigest covers the content of Triggers when the file was read. It is empty in a record.
	TriggerDigest Digest `json:"-"`
	// Title stands for Argv in messages about a command that acq wrote.
	Title string `json:"title,omitempty"`
}

// A Port publishes a guest's TCP port on the host's loopback.
type Port struct {
	Name  string `json:"name"`
	Guest uint16 `json:"guest"`
	// Host is 0 when acq is to pick a free port.
	Host uint16 `json:"host,omitempty"`
}

// A Volume is storage mounted in the guest. Unless it is a tmpfs, it outlives instances.
type Volume struct {
	Path  string `json:"path"`
	Size  Size   `json:"size,omitempty"`
	Tmpfs bool   `json:"tmpfs,omitempty"`
}

// Size is a number of bytes; 0 means unset.
type Size int64

// Digest is a SHA-256 in hexadecimal.
type Digest string

// DigestOf hashes content.
func DigestOf(content []byte) Digest {
	sum := sha256.Sum256(content)
	return Digest(hex.EncodeToString(sum[:]))
}

// Contents holds the bytes of kit files. They are read once and kept, so that what was hashed is what is sent.
type Contents map[Digest][]byte

// Add keeps content and returns its digest.
func (c Contents) Add(content []byte) Digest {
	digest := DigestOf(content)
	c[digest] = content
	return digest
}

// Setup is everything that is done inside one guest.
type Setup struct {
	// Env is the kits' environment merged with the sandbox's own.
	Env map[string]string `json:"env,omitempty"`
	// Launch is nil when the agent is the shell.
	Launch *Launch `json:"launch,omitempty"`
	// Kits run in this order. Where several write one path, each holds the last one's file.
	Kits []Kit `json:"kits,omitempty"`
}

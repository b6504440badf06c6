// Package local runs sandboxes in Linux namespaces, with no root, daemon or other program.
package local

// Name is the driver's name.
const Name = "local"

// Options are what the driver needs to know of the user.
type Options struct {
	// Dir holds instances and storage.
	Dir string
	// Hidden lists host folders that no guest may see, even where they lie among the system's.
	Hidden []string
	// Environ is the caller's. It names the ssh-agent, and the gateway's proxy and trust store.
	Environ []string
}

package spec

// A Grant is something that a file may ask for and only the user can give.
type Grant struct {
	Kind GrantKind `json:"kind"`
	// Subject is exactly what is granted; a different subject is a different grant.
	Subject string `json:"subject"`
}

// GrantKind is a class of grant.
type GrantKind string

// The kinds of grant, each with the form of its subject.
const (
	GrantWorkspace    GrantKind = "workspace"     // "PATH (MODE)"
	GrantRead         GrantKind = "read"          // the path of a kit, file or trigger outside the project, or hidden from a clone
	GrantSocket       GrantKind = "socket"        // the host path
	GrantHostPort     GrantKind = "host_port"     // the host's port number
	GrantSSHAgent     GrantKind = "ssh_agent"     // empty
	GrantSecret       GrantKind = "secret"        // "NAME -> RULE"
	GrantAllowPrivate GrantKind = "allow_private" // the rule
	GrantCIDR         GrantKind = "cidr"          // the rule
	GrantTier         GrantKind = "tier"          // "open"
	GrantDriver       GrantKind = "driver"        // a driver with less isolation than a usable one
	GrantStandIn      GrantKind = "stand_in"      // a backend's own list, in place of a tier's
	GrantLocalFile    GrantKind = "local_file"    // a digest of sandbox.local.hcl
)

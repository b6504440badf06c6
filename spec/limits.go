package spec

import "errors"

// MaxSandboxes is the limit on one project.
const MaxSandboxes = 2000

// ErrTooManySandboxes refuses a project that is over [MaxSandboxes].
var ErrTooManySandboxes = errors.New("a project is limited to 2,000 sandboxes; split it into several projects")

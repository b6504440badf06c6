// Package guest works inside a microVM, over msb's SSH server. It needs only a POSIX shell and the usual tools there.
package guest

// Routes is how many ways an instance has from the guest to sockets on the host.
const Routes = 16

// RoutePort is the vsock port of a route.
func RoutePort(route int) int { return 3560 + route }

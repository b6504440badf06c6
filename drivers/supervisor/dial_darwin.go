package supervisor

import (
	"errors"
	"net"
)

// dialWithoutLinks refuses, since macOS cannot connect to a socket that is already open.
func dialWithoutLinks(string) (net.Conn, error) {
	return nil, errors.New("on macOS a socket inside a workspace is not forwarded")
}

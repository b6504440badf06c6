//go:build linux || darwin

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"acq/drivers"
	"acq/drivers/gateway/splice"
	"acq/drivers/supervisor/wire"
	"acq/spec"
)

// A forward carries connections between the host and the guest.
type forward struct {
	// name is the forward's path in a plan.
	name string
	// hostAddress and guestAddress are each "HOST:PORT" or the path of a Unix socket.
	hostAddress, guestAddress string
	// guestPort is set, in place of guestAddress, when the host listens.
	guestPort uint16
}

func loopback(port uint16) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func (s *Supervisor) forwardsOf(machine spec.Machine) (forwards []forward) {
	for _, port := range machine.Ports {
		forwards = append(forwards, forward{name: "port." + port.Name, hostAddress: loopback(port.Host), guestPort: port.Guest})
	}
	for _, port := range machine.HostPorts {
		forwards = append(forwards, forward{name: "host_port." + port.Name, hostAddress: loopback(port.Host), guestAddress: loopback(port.Guest)})
	}
	for _, socket := range machine.Sockets {
		forwards = append(forwards, forward{name: "socket", hostAddress: socket.Host, guestAddress: socket.Guest})
	}
	if machine.SSHAgent {
		forwards = append(forwards, forward{name: "ssh_agent", hostAddress: s.Dir.agentLink(), guestAddress: GuestAgentSocket})
	}
	return forwards
}

func isSocket(address string) bool { return strings.HasPrefix(address, "/") }

func guestAddresses(forwards []forward) (addresses []string) {
	for _, f := range forwards {
		if f.guestPort == 0 {
			addresses = append(addresses, f.guestAddress)
		}
	}
	return addresses
}

// A listener's connections end with it.
type listener struct {
	net.Listener
	endConnections context.CancelFunc
}

func (s *Supervisor) setForwards(machine spec.Machine) (err error) {
	var found Inspection
	if addresses := guestAddresses(s.wanted); len(addresses) > 0 {
		found, err = s.Guest.Inspect(drivers.Probe{}, addresses)
	}
	s.wanted = s.forwardsOf(machine)
	for f, open := range s.listeners {
		if !slices.Contains(s.wanted, f) || slices.Contains(found.Gone, f.guestAddress) {
			open.Close()
			open.endConnections()
			delete(s.listeners, f)
		}
	}
	for _, f := range s.wanted {
		if s.listeners[f] == nil {
			err = errors.Join(err, s.open(f, machine.Workspaces))
		}
	}
	return err
}

func (s *Supervisor) open(f forward, workspaces []spec.Workspace) (err error) {
	var socket net.Listener
	dial := func() (net.Conn, error) { return s.dialHost(f.hostAddress, workspaces) }
	if f.guestPort != 0 {
		dial = func() (net.Conn, error) { return s.dialGuest(f.guestPort) }
		socket, err = net.Listen("tcp", f.hostAddress)
	} else {
		socket, err = s.Guest.Listen(f.guestAddress)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.listeners[f] = &listener{socket, cancel}
	go wire.Accept(socket, func(near net.Conn) {
		if far, err := dial(); err == nil {
			join(ctx, near, far)
		}
	})
	return nil
}

// dialGuest waits a little for a service that is still starting, as it may be straight after an apply.
func (s *Supervisor) dialGuest(port uint16) (net.Conn, error) {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		conn, err := s.Guest.Dial(port)
		if err == nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}

func (s *Supervisor) dialHost(address string, workspaces []spec.Workspace) (conn net.Conn, err error) {
	if !isSocket(address) {
		// Both loopback addresses, as for a published port.
		if conn, err = net.Dial("tcp", address); err == nil {
			return conn, nil
		}
		return net.Dial("tcp", strings.Replace(address, "127.0.0.1", "[::1]", 1))
	}
	if address == s.Dir.agentLink() {
		if address, err = os.Readlink(address); err != nil {
			return nil, err
		}
	}
	// The guest could link a path in a workspace to any other socket of the host's.
	if slices.ContainsFunc(workspaces, func(w spec.Workspace) bool { return strings.HasPrefix(address, w.Path+"/") }) {
		return dialWithoutLinks(address)
	}
	socket, err := wire.Dial(address)
	return socket.UnixConn, err
}

// join copies both ways until both have ended, passing on a half-close.
func join(ctx context.Context, a, b net.Conn) {
	closeBoth := func() {
		a.Close()
		b.Close()
	}
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	pass := func(to, from net.Conn) {
		if _, err := splice.Move(to, from, splice.All); err != nil {
			closeBoth()
		}
		_ = to.(interface{ CloseWrite() error }).CloseWrite() // The peer may have gone.
	}
	done := make(chan struct{})
	go func() {
		pass(a, b)
		close(done)
	}()
	pass(b, a)
	<-done
}

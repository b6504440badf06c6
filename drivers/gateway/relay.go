package gateway

import (
	"context"
	"errors"
	"net"

	"acq/drivers/gateway/greeting"
	"acq/drivers/gateway/splice"
)

// relay passes bytes both ways unchanged. It connects at once, since the server may speak first.
func (c *connection) relay() error {
	server, err := c.gateway.upstream.Dial(c.ctx, c.route)
	if err != nil {
		return err
	}
	defer server.Close()
	defer context.AfterFunc(c.ctx, func() { reset(server) })()
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		// Closed here means that the connection is over, or is being intercepted after all.
		_, err := splice.Move(c.guest, server, splice.All)
		if err == nil {
			err = c.guest.CloseWrite()
		}
		if err != nil && !errors.Is(err, net.ErrClosed) {
			c.abort()
		}
	}()
	if startsTLS, _ := c.stream.StartsTLS(); startsTLS && c.claimForSecrets() && c.greetsTarget() {
		server.Close()
		<-replied
		return c.intercept()
	}
	err = c.stream.Forward(outlet{server, c.guest}, c.approve)
	if errors.Is(err, greeting.ErrMalformed) {
		return deny(c.target, err.Error())
	}
	if _, denied := errors.AsType[denial](err); denied {
		return err
	}
	// If it is the server that stopped listening, its last words must still arrive.
	if guestGone := err != nil && c.guest.CloseRead() != nil; guestGone {
		reset(server)
		return nil
	}
	_ = server.(interface{ CloseWrite() error }).CloseWrite() // A broken connection ends the other direction too.
	<-replied
	return nil
}

// claimForSecrets reports whether the target has a secret. If not, the first that it gets ends the connection.
func (c *connection) claimForSecrets() bool {
	c.gateway.mu.Lock()
	defer c.gateway.mu.Unlock()
	c.sealed = len(c.gateway.policy.Load().secretsFor(c.target)) == 0
	return !c.sealed
}

// reset closes a connection so that its other end does not take what it has for the whole.
func reset(conn net.Conn) {
	if socket, ok := conn.(*net.TCPConn); ok {
		_ = socket.SetLinger(0) // It may be closed already.
	}
	conn.Close()
}

// An outlet is the server's side of a connection.
type outlet struct {
	net.Conn
	guest net.Conn
}

func (o outlet) Pass(limit int64) (int64, error) { return splice.Move(o.Conn, o.guest, limit) }

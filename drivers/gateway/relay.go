package gateway

import (
	"context"
	"errors"
	"io"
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
	context.AfterFunc(c.ctx, func() { server.Close() })
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		if _, err := move(c.guest, server, splice.All); err != nil || c.guest.CloseWrite() != nil {
			c.abort()
		}
	}()
	err = c.stream.Forward(outlet{server, c.guest}, c.approve)
	if errors.Is(err, greeting.ErrMalformed) {
		return deny(c.target, err.Error())
	}
	if _, denied := errors.AsType[denial](err); denied {
		return err
	}
	_ = server.(interface{ CloseWrite() error }).CloseWrite() // A broken connection ends the other direction too.
	<-replied
	return nil
}

// An outlet is the server's side of a connection.
type outlet struct {
	net.Conn
	guest net.Conn
}

func (o outlet) Pass(limit int64) (int64, error) { return move(o.Conn, o.guest, limit) }

func move(dst, src net.Conn, limit int64) (int64, error) {
	to, toSocket := dst.(splice.Conn)
	from, fromSocket := src.(splice.Conn)
	if toSocket && fromSocket {
		return splice.Copy(to, from, limit)
	}
	return io.Copy(dst, io.LimitReader(src, limit)) // One side is TLS to the host's proxy.
}

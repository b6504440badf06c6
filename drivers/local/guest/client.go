//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"acq/drivers"
	"acq/drivers/local/rootfs"
	"acq/drivers/supervisor/wire"
)

const callTimeout = 20 * time.Second

// A Client talks to one boot of one guest. Its calls fail with [drivers.ErrNotRunning] once that has ended.
type Client struct {
	Socket string
	Boot   string
}

// open makes a call, and leaves its connection to the caller.
func (c Client) open(message request) (wire.Conn, reply, []*os.File, error) {
	conn, err := wire.Dial(c.Socket)
	if wire.NobodyListens(err) {
		err = drivers.ErrNotRunning
	}
	if err != nil {
		return conn, reply{}, nil, err
	}
	message.Protocol, message.Boot = wire.Protocol, c.Boot
	answer, files, err := wire.Call[reply](conn, callTimeout, message)
	switch {
	case answer.Stale, errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		err = drivers.ErrNotRunning // The socket was closed with the request unread.
	case errors.Is(err, io.EOF):
		err = errStopped
	case err != nil:
		err = fmt.Errorf("the guest does not answer: %w", err)
	default:
		err = answer.Failure.Err()
	}
	if err != nil {
		conn.Close()
		wire.CloseAll(files)
	}
	return conn, answer, files, err
}

var errStopped = errors.New("the sandbox stopped")

func (c Client) call(message request) (reply, []*os.File, error) {
	conn, answer, files, err := c.open(message)
	if err != nil {
		return answer, nil, err
	}
	return answer, files, conn.Close()
}

// callForSocket makes a call that returns one socket, and hands it to adopt, which copies it.
func callForSocket[T any](c Client, message request, adopt func(*os.File) (T, error)) (socket T, err error) {
	_, files, err := c.call(message)
	defer wire.CloseAll(files)
	if err == nil && len(files) != 1 {
		err = errors.New("the guest sent no socket")
	}
	if err != nil {
		return socket, err
	}
	return adopt(files[0])
}

// Probe looks inside the guest, and also returns those of covers and sockets that are gone.
func (c Client) Probe(probe drivers.Probe, covers []rootfs.Cover, sockets []string) (drivers.GuestReport, []string, error) {
	answer, _, err := c.call(request{Probe: &probeRequest{probe, covers, sockets}})
	return answer.Report, answer.Gone, err
}

// Cover mounts covers, in order, skipping those whose path is gone.
func (c Client) Cover(covers []rootfs.Cover) error {
	_, _, err := c.call(request{Cover: covers})
	return err
}

// SetEnv replaces the variables that every later command starts with.
func (c Client) SetEnv(env map[string]string) error {
	_, _, err := c.call(request{Env: env})
	return err
}

// Dial connects to a port of the guest's loopback.
func (c Client) Dial(port uint16) (net.Conn, error) {
	return callForSocket(c, request{Dial: port}, net.FileConn)
}

// Listen listens in the guest, on the path of a Unix socket or on "HOST:PORT".
func (c Client) Listen(address string) (net.Listener, error) {
	return callForSocket(c, request{Listen: address}, net.FileListener)
}

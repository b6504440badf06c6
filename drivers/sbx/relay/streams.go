//go:build linux || darwin

package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"strings"
	"sync"
	"time"

	"acq/drivers"
	"acq/drivers/inguest"
	"acq/drivers/supervisor/wire"
	"acq/kits/program"
)

// A stream joins a socket in the guest to one on the host. The host opens each, so a guest cannot make it hold more.
type stream struct {
	id uint32
	// Conn is the caller's end of the host's socket, and near is the relay's.
	wire.Conn
	near wire.Conn
	// incoming has room for all that the guest may send unasked: its answer, a window of data, and the end.
	incoming chan frame
	sent     chan struct{}
	// drained is closed once the guest has sent its last.
	drained chan struct{}
}

// receive never waits for a stream, and returns when the guest has gone or broken the rules.
func (r *Relay) receive(input io.Reader) {
	for {
		f, err := readFrame(input)
		if err != nil {
			return
		}
		r.mutex.Lock()
		s := r.streams[f.stream]
		r.mutex.Unlock()
		switch {
		case s == nil:
		case f.kind == taken:
			release(s.sent)
		case f.kind == unwanted:
			_ = s.near.CloseRead() // It may have ended already.
		default:
			select {
			case s.incoming <- f:
			default:
				return
			}
		}
	}
}

func (r *Relay) open(request string) (*stream, error) {
	near, file, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	far, err := wire.FromFile(file)
	if err != nil {
		return nil, errors.Join(err, near.Close())
	}
	r.mutex.Lock()
	r.last++
	s := &stream{r.last, far, near, make(chan frame, window+2), make(chan struct{}, window), make(chan struct{})}
	r.streams[s.id] = s
	r.mutex.Unlock()
	go r.send(open, s.id, []byte(request))
	select {
	case answer := <-s.incoming:
		if answer.kind == opened {
			go r.carry(s)
			return s, nil
		}
		err = fmt.Errorf("%.500s", strings.TrimSpace(string(answer.body)))
	case <-r.ended:
		err = drivers.ErrNotRunning
	case <-time.After(callTimeout):
		err = errSilent
	}
	far.Close()
	r.forget(s)
	return nil, err
}

func (r *Relay) forget(s *stream) {
	s.near.Close()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.streams, s.id)
}

// carry copies both ways, until both have ended.
func (r *Relay) carry(s *stream) {
	defer r.forget(s)
	var both sync.WaitGroup
	defer both.Wait()
	both.Go(func() { r.pour(s.id, s.near, s.sent, r.ended) })
	defer close(s.drained)
	for {
		var f frame
		select {
		case f = <-s.incoming:
		case <-r.ended:
			if len(s.incoming) > 0 {
				continue
			}
			s.near.Close()
			return
		}
		if f.kind != data {
			_ = s.near.CloseWrite() // The caller may have gone.
			return
		}
		if _, err := s.near.Write(f.body); err != nil {
			r.send(unwanted, s.id, nil)
		}
		r.send(taken, s.id, nil)
	}
}

func (r *Relay) connection(request string) (net.Conn, error) {
	s, err := r.open(request)
	if err != nil {
		return nil, err
	}
	return s.UnixConn, nil
}

// Attend returns a connection for one [Exec].
func (r *Relay) Attend() (net.Conn, error) { return r.connection("run") }

// Dial connects to a port of the guest's loopback.
func (r *Relay) Dial(port uint16) (net.Conn, error) { return r.connection(fmt.Sprint("dial ", port)) }

// Listen listens in the guest, on the path of a Unix socket or on "HOST:PORT".
func (r *Relay) Listen(address string) (net.Listener, error) {
	if path.IsAbs(address) {
		if _, err := r.Shell(context.Background(), fmt.Sprintf(inguest.MakeWayForSocket, program.Quote(address), program.Quote(path.Dir(address))), nil); err != nil {
			return nil, err
		}
	}
	s, err := r.open("listen " + address)
	if err != nil {
		return nil, err
	}
	return listener{r, s}, nil
}

// A listener's stream has a byte for each connection that waits.
type listener struct {
	relay  *Relay
	stream *stream
}

func (l listener) Accept() (net.Conn, error) {
	if _, err := l.stream.Read(make([]byte, 1)); err != nil {
		return nil, net.ErrClosed
	}
	return l.relay.connection(fmt.Sprint("accept ", l.stream.id))
}

// Close waits until the address is free.
func (l listener) Close() error {
	err := l.stream.Close()
	select {
	case <-l.stream.drained:
	case <-time.After(callTimeout):
	}
	return err
}

func (l listener) Addr() net.Addr { return l.stream.LocalAddr() }

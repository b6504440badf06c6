// Package greeting finds the sites that a client names in the clear, by TLS's server name or HTTP's Host,
// and passes its bytes on unchanged once each is approved.
package greeting

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
)

// ErrMalformed is wrapped by errors for TLS or HTTP in which a server might find another site than this package does.
var ErrMalformed = errors.New("the site that it names cannot be told")

func malformed(what string) error { return fmt.Errorf("%s, so %w", what, ErrMalformed) }

// maxHeld bounds a TLS greeting and the head of a request.
const maxHeld = 128 << 10

// A Server takes what a client sent.
type Server interface {
	io.Writer
	// Pass moves up to limit bytes straight from the client, and fewer only if it ends.
	Pass(limit int64) (int64, error)
}

// A Stream is what a client sends.
type Stream struct {
	client io.Reader
	// held was read and is not yet dealt with. The first sent bytes of it have gone to the server already.
	held []byte
	sent int
	// broken is why the client ended. A socket tells of a reset only once.
	broken error

	server  Server
	approve func(host string) error
}

// NewStream reads from a client.
func NewStream(client io.Reader) *Stream { return &Stream{client: client} }

// Read returns the client's bytes from the start, for a caller that serves it in place of [Stream.Forward].
func (s *Stream) Read(p []byte) (int, error) {
	if len(s.held) == 0 {
		s.held = nil
		return s.client.Read(p)
	}
	n := copy(p, s.held)
	s.held = s.held[n:]
	return n, nil
}

// Forward sends the client's bytes to a server until the client ends. A greeting or request is completed
// only after approve has accepted each host in it. Other protocols are never delayed.
func (s *Stream) Forward(server Server, approve func(host string) error) error {
	s.server, s.approve = server, approve
	err := s.forward()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *Stream) forward() error {
	for mayBeAnything := true; ; {
		kind, err := s.classify()
		switch {
		case err != nil:
			return err
		case kind == http1:
			if mayBeAnything, err = s.forwardRequest(); err != nil {
				return err
			}
			continue
		case kind == http2:
			return s.forwardFrames()
		case !mayBeAnything:
			return malformed("a request is followed by something else")
		case kind == tlsRecord:
			if err := s.approveServerName(); err != nil {
				return err
			}
		}
		return s.pass(math.MaxInt64)
	}
}

func (s *Stream) approveServerName() error {
	name, err := s.ServerName()
	if err != nil || name == "" {
		return err
	}
	return s.approve(name)
}

// more waits for at least one more byte.
func (s *Stream) more() error {
	if s.broken != nil {
		return s.broken
	}
	if len(s.held) >= maxHeld {
		return malformed("a greeting or request head is over 128 KiB")
	}
	s.held = slices.Grow(s.held, 2048)
	n, err := io.ReadAtLeast(s.client, s.held[len(s.held):cap(s.held)], 1)
	s.held = s.held[:len(s.held)+n]
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		s.broken = err
	}
	return err
}

func (s *Stream) need(size int) error {
	for len(s.held) < size {
		if err := s.more(); err != nil {
			return err
		}
	}
	return nil
}

// send gives the server the first size bytes that are held, and keeps them.
func (s *Stream) send(size int) error {
	if size <= s.sent {
		return nil
	}
	_, err := s.server.Write(s.held[s.sent:size])
	s.sent = size
	return err
}

// pass gives the server the next size bytes, held or not, and forgets them.
func (s *Stream) pass(size int64) error {
	held := int(min(size, int64(len(s.held))))
	if err := s.send(held); err != nil {
		return err
	}
	if s.held, s.sent = s.held[held:], s.sent-held; len(s.held) == 0 {
		s.held = nil
	}
	if size -= int64(held); size == 0 {
		return nil
	}
	moved, err := s.server.Pass(size)
	if err == nil && moved < size {
		return io.EOF
	}
	return err
}

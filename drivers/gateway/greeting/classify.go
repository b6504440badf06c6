package greeting

import (
	"bytes"
	"cmp"

	"golang.org/x/net/http/httpguts"
)

type protocol int

const (
	undecided protocol = iota
	opaque
	tlsRecord
	http1
	http2
)

const (
	blanks                   = " \t\r\n\v\f"
	maxRequestLine           = 64 << 10
	longerThanAnyRequestLine = 2 << 20
	http2Preface             = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
)

// classify reads until the next message shows its protocol. While it has not, no server can act on it as
// TLS or HTTP either, so it is sent on: in some other protocol, the client may be waiting for the answer.
func (s *Stream) classify() (protocol, error) {
	for {
		if leading := len(s.held) - len(bytes.TrimLeft(s.held, blanks)); leading > 0 {
			if err := s.pass(int64(leading)); err != nil {
				return undecided, err
			}
		}
		if kind := protocolOf(s.held); kind != undecided {
			return kind, nil
		}
		if len(s.held) >= maxRequestLine {
			return opaque, s.passLongLine()
		}
		if err := s.send(len(s.held)); err != nil {
			return undecided, err
		}
		if err := s.more(); err != nil {
			return undecided, err
		}
	}
}

// passLongLine follows a first line that is too long to hold, until it cannot be a request's.
func (s *Stream) passLongLine() error {
	const version = " HTTP/"
	for passed := 0; passed < longerThanAnyRequestLine; {
		line, _, whole := bytes.Cut(s.held, []byte("\n"))
		if bytes.Contains(line, []byte(version)) {
			return malformed("a request line is over 64 KiB")
		}
		if whole {
			break
		}
		done := len(line) - len(version)
		passed += done
		if err := cmp.Or(s.send(len(line)), s.pass(int64(done))); err != nil {
			return err
		}
		if err := s.more(); err != nil {
			return err
		}
	}
	return nil
}

func protocolOf(start []byte) protocol {
	if len(start) > 0 && start[0] >= recordFirstType && start[0] <= recordLastType {
		return recordProtocol(start)
	}
	method := 0
	for method < len(start) && httpguts.IsTokenRune(rune(start[method])) {
		method++
	}
	if method < len(start) && bytes.IndexByte([]byte(blanks), start[method]) < 0 {
		return opaque
	}
	line, _, whole := bytes.Cut(start, []byte("\n"))
	if !whole {
		return undecided
	}
	switch words := bytes.Fields(line); {
	case bytes.HasPrefix(start, []byte(http2Preface[:16])):
		return http2
	case len(words) > 2 && bytes.HasPrefix(bytes.ToUpper(words[len(words)-1]), []byte("HTTP/")):
		return http1
	case len(words) == 2 && string(words[0]) == "GET" && bytes.Contains(words[1], []byte("://")):
		return http1 // HTTP/0.9 has no version, and can still name a site.
	}
	return opaque
}

package greeting

import (
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"
)

const (
	recordFirstType = 20
	recordAlert     = 21
	recordHandshake = 22
	recordLastType  = 23
	recordHeader    = 5

	clientHello         = 1
	serverNameExtension = 0
)

// recordProtocol tells TLS from a binary protocol that happens to start with one of its record types.
// Some servers ignore a record's version, and skip alerts and empty records before the greeting.
func recordProtocol(start []byte) protocol {
	if len(start) <= recordHeader {
		return undecided
	}
	size := binary.BigEndian.Uint16(start[3:])
	switch {
	case start[1] == 3 && start[2] >= 1 && start[2] <= 4,
		start[1] == 3 && size == 0,
		start[0] == recordHandshake && size > 0 && start[recordHeader] == clientHello,
		start[0] == recordAlert && size == 2 && start[recordHeader] == 1:
		return tlsRecord
	}
	return opaque
}

// StartsTLS waits for the client's first byte, and reports whether a TLS greeting starts so. It consumes nothing.
func (s *Stream) StartsTLS() (bool, error) {
	err := s.need(1)
	return err == nil && s.held[0] == recordHandshake, err
}

// ServerName waits for a whole TLS greeting, however it is split, and returns the name in it, if any.
// It consumes nothing.
func (s *Stream) ServerName() (string, error) {
	var message []byte
	for at := 0; ; {
		if err := s.need(at + recordHeader); err != nil {
			return "", err
		}
		size := int(binary.BigEndian.Uint16(s.held[at+3:]))
		if s.held[at] != recordHandshake || size == 0 {
			return "", malformed("TLS does not start with a greeting")
		}
		at += recordHeader + size
		if err := s.need(at); err != nil {
			return "", err
		}
		message = append(message, s.held[at-size:at]...)
		if message[0] != clientHello {
			return "", malformed("TLS does not start with a greeting")
		}
		var hello cryptobyte.String
		if rest := cryptobyte.String(message[1:]); rest.ReadUint24LengthPrefixed(&hello) {
			if name, ok := serverName(hello); ok {
				return name, nil
			}
			return "", malformed("the TLS greeting is damaged or has two names")
		}
	}
}

func serverName(hello cryptobyte.String) (name string, ok bool) {
	const versionAndRandom = 2 + 32
	var skipped, extensions cryptobyte.String
	if !hello.Skip(versionAndRandom) || !hello.ReadUint8LengthPrefixed(&skipped) ||
		!hello.ReadUint16LengthPrefixed(&skipped) || !hello.ReadUint8LengthPrefixed(&skipped) {
		return "", false
	}
	if !hello.Empty() && (!hello.ReadUint16LengthPrefixed(&extensions) || !hello.Empty()) {
		return "", false
	}
	for !extensions.Empty() {
		var kind uint16
		var extension, names, only cryptobyte.String
		if !extensions.ReadUint16(&kind) || !extensions.ReadUint16LengthPrefixed(&extension) {
			return "", false
		}
		if kind != serverNameExtension {
			continue
		}
		if name != "" || !extension.ReadUint16LengthPrefixed(&names) || !extension.Empty() ||
			!names.Skip(1) || !names.ReadUint16LengthPrefixed(&only) || !names.Empty() || only.Empty() {
			return "", false
		}
		name = string(only)
	}
	return name, true
}

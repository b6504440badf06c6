package greeting

import (
	"strings"

	"golang.org/x/net/http2/hpack"
)

const (
	frameHeader       = 9
	frameHeaders      = 1
	frameContinuation = 9

	flagEndHeaders = 0x04
	flagPadded     = 0x08
	flagPriority   = 0x20

	initialTableSize = 4096
	maxTableSize     = 64 << 10
)

// forwardFrames passes on HTTP/2 without TLS, as gRPC may speak it.
func (s *Stream) forwardFrames() error {
	if err := s.need(len(http2Preface)); err != nil {
		return err
	}
	if string(s.held[:len(http2Preface)]) != http2Preface {
		return malformed("HTTP/2 has an invalid preface")
	}
	var refusal error
	decoder := hpack.NewDecoder(initialTableSize, func(field hpack.HeaderField) {
		if refusal == nil && (field.Name == ":authority" || strings.EqualFold(field.Name, "host")) {
			refusal = s.approveAuthority(field.Value)
		}
	})
	decoder.SetAllowedMaxDynamicTableSize(maxTableSize)
	decoder.SetMaxStringLength(maxHeld)
	for size := len(http2Preface); refusal == nil; {
		if err := s.pass(int64(size)); err != nil {
			return err
		}
		if err := s.need(frameHeader); err != nil {
			return err
		}
		size = frameHeader + int(s.held[0])<<16 + int(s.held[1])<<8 + int(s.held[2])
		if kind := s.held[3]; kind != frameHeaders && kind != frameContinuation {
			continue
		}
		if err := s.need(size); err != nil {
			return err
		}
		if !decodeHeaders(decoder, s.held[:size]) {
			return malformed("HTTP/2 has invalid headers")
		}
	}
	return refusal
}

func decodeHeaders(decoder *hpack.Decoder, frame []byte) bool {
	kind, flags, start, end := frame[3], frame[4], frameHeader, len(frame)
	if kind == frameHeaders && flags&flagPadded != 0 && start < end {
		start, end = start+1, end-int(frame[start])
	}
	if kind == frameHeaders && flags&flagPriority != 0 {
		start += 5
	}
	if start > end {
		return false
	}
	_, err := decoder.Write(frame[start:end])
	return err == nil && (flags&flagEndHeaders == 0 || decoder.Close() == nil)
}

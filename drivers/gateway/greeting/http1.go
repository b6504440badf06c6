package greeting

import (
	"bytes"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A head is what matters here of the start of an HTTP/1 request.
type head struct {
	size        int
	authorities []string
	bodySize    int64
	chunked     bool
	// switches is set if the client may go on in another protocol.
	switches bool
}

// forwardRequest passes on one request with its body, so that the next on the connection is checked too.
func (s *Stream) forwardRequest() (switches bool, err error) {
	h, err := s.readHead()
	if err != nil {
		return false, err
	}
	for _, authority := range h.authorities {
		if err := s.approveAuthority(authority); err != nil {
			return false, err
		}
	}
	if err := s.pass(int64(h.size) + h.bodySize); err != nil || !h.chunked {
		return h.switches, err
	}
	return h.switches, s.forwardChunks()
}

func (s *Stream) approveAuthority(authority string) error {
	if !httpguts.ValidHostHeader(authority) {
		return malformed("a request has an invalid Host")
	}
	if authority == "" {
		return nil
	}
	return s.approve((&url.URL{Host: authority}).Hostname())
}

// line returns the line that starts at an offset, and the offset of the next.
// Servers disagree on a lone CR, and with strict on a lone LF too.
func (s *Stream) line(at int, strict bool) (string, int, error) {
	for searched := at; ; {
		if end := bytes.IndexByte(s.held[searched:], '\n'); end >= 0 {
			text, hadCR := strings.CutSuffix(string(s.held[at:searched+end]), "\r")
			if strings.Contains(text, "\r") || strict && !hadCR {
				return "", 0, malformed("a request has a stray line ending")
			}
			return text, searched + end + 1, nil
		}
		searched = len(s.held)
		if err := s.more(); err != nil {
			return "", 0, err
		}
	}
}

func (s *Stream) readHead() (h head, err error) {
	var line string
	if line, h.size, err = s.line(0, false); err != nil {
		return h, err
	}
	words := strings.Fields(line)
	if len(words) != 3 {
		return h, malformed("a request line is not a method, a target and a version")
	}
	if err := h.addTarget(words[0], words[1]); err != nil {
		return h, err
	}
	for framed := false; ; {
		if line, h.size, err = s.line(h.size, false); err != nil || line == "" {
			return h, err
		}
		name, value, found := strings.Cut(line, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) {
			return h, malformed("a request has an invalid header")
		}
		value = strings.Trim(value, " \t")
		switch name = strings.ToLower(name); name {
		case "host":
			h.authorities = append(h.authorities, value)
		case "upgrade":
			h.switches = true
		case "content-length", "transfer-encoding":
			size, err := strconv.ParseUint(value, 10, 62)
			h.chunked = name == "transfer-encoding"
			if framed || !h.chunked && err != nil || h.chunked && (!strings.EqualFold(value, "chunked") || words[2] != "HTTP/1.1") {
				return h, malformed("the length of a request's body is unclear")
			}
			framed, h.bodySize = true, int64(size)
		}
	}
}

func (h *head) addTarget(method, target string) error {
	switch {
	case strings.EqualFold(method, "CONNECT"):
		h.authorities, h.switches = append(h.authorities, target), true
	case target != "*" && target[0] != '/':
		absolute, err := url.Parse(target)
		if err != nil || absolute.Host == "" || absolute.User != nil {
			return malformed("a request has an invalid target")
		}
		h.authorities = append(h.authorities, absolute.Host)
	}
	return nil
}

func (s *Stream) forwardChunks() error {
	for {
		line, next, err := s.line(0, true)
		if err != nil {
			return err
		}
		digits, _, _ := strings.Cut(line, ";")
		size, err := strconv.ParseUint(strings.TrimRight(digits, " \t"), 16, 62)
		if err != nil {
			return malformed("a chunk has an invalid size")
		}
		if err := s.pass(int64(next) + int64(size)); err != nil {
			return err
		}
		// A chunk ends with a blank line, and the last with trailers before it.
		for line != "" {
			if line, next, err = s.line(0, true); err != nil {
				return err
			}
			if size > 0 && line != "" {
				return malformed("a chunk is longer than its size")
			}
			if err := s.pass(int64(next)); err != nil {
				return err
			}
		}
		if size == 0 {
			return nil
		}
	}
}

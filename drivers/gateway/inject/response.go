package inject

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// maxWhole is the largest body that is read whole, so that its Content-Length can be corrected.
const maxWhole = 256 << 10

// Response takes the secrets out of a response's headers, body and trailers. A body without any is unchanged.
func (e *Exchange) Response(response *http.Response) error {
	if len(e.hidden) == 0 {
		return nil
	}
	e.Header(response.Header)
	response.Status = e.Text(response.Status)
	source := response.Body
	if peer, ok := source.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		response.Body = switched{peer, (&redactor{swaps: e.hidden, sameLength: true}).over(peer)}
		return nil
	}
	if response.Request.Method == http.MethodHead || response.StatusCode == http.StatusNotModified {
		return nil
	}
	contentType := strings.ToLower(response.Header.Get("Content-Type"))
	framed := strings.HasPrefix(contentType, "application/grpc") || strings.HasPrefix(contentType, "application/x-git-")
	stated := response.ContentLength >= 0
	whole := stated && response.ContentLength <= maxWhole && !strings.HasPrefix(contentType, "text/event-stream")
	var redacted io.Reader
	if coding := strings.ToLower(response.Header.Get("Content-Encoding")); coding == "gzip" || coding == "x-gzip" {
		redacted = (&gzipGuard{swaps: e.hidden, whole: whole, fixed: stated && !whole}).over(source)
	} else {
		redacted = (&redactor{swaps: e.hidden, sameLength: framed || stated && !whole}).over(source)
	}
	if whole {
		content, err := io.ReadAll(redacted)
		if err != nil {
			return err
		}
		if redacted = bytes.NewReader(content); int64(len(content)) != response.ContentLength {
			response.ContentLength = int64(len(content))
			response.Header.Set("Content-Length", strconv.Itoa(len(content)))
		}
	}
	response.Body = body{redacted, func() error {
		defer func() { e.Header(response.Trailer) }() // They arrive last.
		return source.Close()
	}}
	return nil
}

type body struct {
	io.Reader
	close func() error
}

func (b body) Close() error { return b.close() }

// switched is a connection that has left HTTP, as for a WebSocket.
type switched struct {
	io.WriteCloser
	io.Reader
}

func (s switched) CloseWrite() error {
	if closer, ok := s.WriteCloser.(interface{ CloseWrite() error }); ok {
		return closer.CloseWrite()
	}
	return errors.ErrUnsupported
}

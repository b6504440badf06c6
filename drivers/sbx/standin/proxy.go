//go:build linux

package standin

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"acq/drivers/gateway/authority"
)

// A proxy is a guest's only way out. Whatever the name, it connects to the host's loopback, where tests have their servers.
type proxy struct {
	sandbox string
	root    *authority.Authority
}

// serve answers one request, and one more inside a tunnel.
func (p proxy) serve(conn net.Conn) {
	request, err := http.ReadRequest(bufio.NewReader(conn))
	s, loadErr := load()
	if err != nil || loadErr != nil {
		return
	}
	target := *request.URL
	host, port := target.Hostname(), cmp.Or(target.Port(), "80")
	if !s.allows(p.sandbox, host, port) {
		fmt.Fprint(conn, "HTTP/1.0 403 Forbidden\r\n\r\n")
		return
	}
	if request.Method == http.MethodConnect {
		fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n")
		conn = tls.Server(conn, &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.root.Certificate(host) }})
		defer conn.Close()
		if request, err = http.ReadRequest(bufio.NewReader(conn)); err != nil {
			return
		}
		request.URL.Scheme, request.URL.Host = "https", target.Host
	}
	for _, held := range s.Secrets {
		if (held.Scope == p.sandbox || held.Scope == "global") && slices.ContainsFunc(held.Targets, func(pattern string) bool { return covers(pattern, host, port) }) {
			for _, values := range request.Header {
				values[0] = strings.ReplaceAll(values[0], held.Placeholder, held.Value)
			}
		}
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", net.JoinHostPort("127.0.0.1", port))
	}}
	if response, err := transport.RoundTrip(request); err == nil {
		defer response.Body.Close()
		_ = response.Write(conn) // The guest sees that it is cut off.
	}
}

package registry

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// stall is how long a registry may be silent. A large layer may take any time, as long as it keeps coming.
const stall = time.Minute

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

func newTransport(env environment) http.RoundTripper {
	proxy := (&httpproxy.Config{HTTPSProxy: env.get("HTTPS_PROXY", "https_proxy"), NoProxy: env.get("NO_PROXY", "no_proxy")}).ProxyFunc()
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	return guarded{&http.Transport{
		Proxy: func(request *http.Request) (*url.URL, error) { return proxy(request.URL) },
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatient{conn}, nil
		},
		ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: stall,
		MaxIdleConnsPerHost: 8, IdleConnTimeout: stall / 4,
	}}
}

// An impatient connection fails a read that nothing answers.
type impatient struct{ net.Conn }

func (c impatient) Read(data []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(stall)); err != nil {
		return 0, err
	}
	return c.Conn.Read(data)
}

// guarded refuses plain HTTP beyond loopback, to which the library falls back for private addresses and
// a redirect may lead. It also keeps a credential that a refusal repeats out of the error that quotes it.
type guarded struct{ next http.RoundTripper }

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" && !isLoopback(request.URL.Host) {
		return nil, fmt.Errorf("%s needs HTTPS, since it is not on loopback", request.URL.Host)
	}
	response, err := g.next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // The status says enough without it.
	response.Body.Close()
	if request.Method == http.MethodPost {
		body = nil // The request's own body holds a refresh token.
	}
	_, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	decoded, _ := base64.StdEncoding.DecodeString(token)
	_, password, _ := strings.Cut(string(decoded), ":")
	for _, secret := range []string{token, password} {
		if secret != "" {
			body = bytes.ReplaceAll(body, []byte(secret), []byte("(secret)"))
		}
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}

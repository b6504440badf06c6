// Package intercept serves a guest's HTTP requests to one host, by making them itself.
package intercept

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"acq/drivers/gateway/netlog"
)

const (
	handshakeTimeout = 30 * time.Second
	idleTimeout      = 90 * time.Second
	maxIdlePerHost   = 64
)

// A Failure is an error with the stage at which it happened.
type Failure struct {
	Stage netlog.Failure
	Err   error
}

func (f Failure) Error() string { return f.Err.Error() }

func (f Failure) Unwrap() error { return f.Err }

// A Dial connects to "host:port".
type Dial func(ctx context.Context, address string) (net.Conn, error)

// A Pool keeps connections to servers, verified against the host's roots, for all of a guest's requests.
type Pool struct {
	dial  Dial
	roots func() *x509.CertPool
	// A request to switch protocols needs HTTP/1.
	negotiated, http1 *http.Transport
}

// NewPool makes no connection yet, and does not call roots.
func NewPool(dial Dial, roots func() *x509.CertPool) *Pool {
	p := &Pool{dial: dial, roots: roots}
	p.negotiated, p.http1 = p.transport("h2", "http/1.1"), p.transport("http/1.1")
	return p
}

func newTransport() *http.Transport {
	return &http.Transport{DisableCompression: true, IdleConnTimeout: idleTimeout, MaxIdleConnsPerHost: maxIdlePerHost, ExpectContinueTimeout: time.Second}
}

func (p *Pool) transport(protocols ...string) *http.Transport {
	transport := newTransport()
	transport.ForceAttemptHTTP2 = true
	transport.DialTLSContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := p.dial(ctx, address)
		if err != nil {
			return nil, Failure{netlog.FailedConnect, err}
		}
		host, _, _ := net.SplitHostPort(address)
		secure := tls.Client(conn, &tls.Config{ServerName: host, RootCAs: p.roots(), NextProtos: protocols})
		if err := handshake(ctx, secure); err != nil {
			return nil, err
		}
		return secure, nil
	}
	return transport
}

func handshake(ctx context.Context, conn *tls.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		conn.Close()
		return Failure{netlog.FailedTLS, err}
	}
	return nil
}

// RoundTrip implements [http.RoundTripper], for https only.
func (p *Pool) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Upgrade") != "" {
		return p.http1.RoundTrip(request)
	}
	return p.negotiated.RoundTrip(request)
}

// CloseIdle closes the connections that no request is using.
func (p *Pool) CloseIdle() {
	p.negotiated.CloseIdleConnections()
	p.http1.CloseIdleConnections()
}

// viaProxy sends plain requests to a proxy.
func viaProxy(proxy *url.URL, roots func() *x509.CertPool) *http.Transport {
	transport := newTransport()
	transport.Proxy = http.ProxyURL(proxy)
	if proxy.Scheme == "https" {
		transport.TLSClientConfig = &tls.Config{RootCAs: roots()}
	}
	return transport
}

// buffers lends [httputil.ReverseProxy] the space through which it copies bodies.
type buffers struct{ pool sync.Pool }

const bufferSize = 32 << 10

func (b *buffers) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *buffers) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }

package intercept

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"

	"acq/drivers/gateway/inject"
	"acq/drivers/gateway/upstream"
)

// A Site is the host that a guest's connection was made to. No request on it goes anywhere else.
type Site struct {
	Target upstream.Target
	Pool   *Pool
	// Secrets is asked for every request, so that a rotation takes effect at once.
	Secrets func() []inject.Secret
	// Report takes what went wrong with a request. No error holds a secret.
	Report func(error)
}

// ServeTLS answers as the site, with its secrets, until the connection or ctx ends.
func (s Site) ServeTLS(ctx context.Context, conn net.Conn, certificate *tls.Certificate) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	secure := tls.Server(watched{conn, cancel}, &tls.Config{
		Certificates:           []tls.Certificate{*certificate},
		NextProtos:             []string{"h2", "http/1.1"},
		SessionTicketsDisabled: true,
	})
	if err := handshake(ctx, secure); err != nil {
		s.Report(fmt.Errorf("the guest's client broke off TLS, as one does that does not trust the sandbox's CA: %w", err))
		return
	}
	serve(ctx, secure, handler{s, "https", s.Pool})
}

// ServePlain hands plain requests to the host's proxy, since few proxies tunnel to port 80. It sends no secret.
func (s Site) ServePlain(ctx context.Context, conn net.Conn, proxy *url.URL) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	transport := viaProxy(proxy, s.Pool.roots)
	defer transport.CloseIdleConnections()
	s.Secrets = func() []inject.Secret { return nil }
	serve(ctx, watched{conn, cancel}, handler{s, "http", transport})
}

// serve sets no deadline, since a stream may pause for as long as it likes.
func serve(ctx context.Context, conn net.Conn, h handler) {
	server := &http.Server{
		Handler:                      h,
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		ErrorLog:                     silent(),
		DisableGeneralOptionsHandler: true,
	}
	_ = server.Serve(&single{conn: conn, addr: conn.LocalAddr(), done: ctx.Done()}) // Its only error is that the connection has ended.
}

// silent drops the standard library's messages, which may quote a response.
func silent() *log.Logger { return log.New(io.Discard, "", 0) }

// A watched connection tells when it is closed.
type watched struct {
	net.Conn
	closed func()
}

func (w watched) Close() error {
	defer w.closed()
	return w.Conn.Close()
}

// A single is a listener with one connection.
type single struct {
	conn net.Conn
	addr net.Addr
	done <-chan struct{}
}

func (s *single) Accept() (net.Conn, error) {
	if conn := s.conn; conn != nil {
		s.conn = nil
		return conn, nil
	}
	<-s.done
	return nil, net.ErrClosed
}

func (s *single) Addr() net.Addr { return s.addr }

func (*single) Close() error { return nil }

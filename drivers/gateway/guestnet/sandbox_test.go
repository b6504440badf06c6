//go:build linux

package guestnet_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"acq/drivers/gateway"
	"acq/drivers/gateway/authority"
	"acq/drivers/gateway/guestnet"
	"acq/drivers/gateway/netlog"
	"acq/drivers/gateway/policy"
	"acq/drivers/supervisor/wire"
	"acq/kits/netrule"
	"acq/spec"
)

const patience = 30 * time.Second

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check is for set-up, where an error says nothing about the gateway.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A sandbox is a guest with a gateway. The servers' certificates come from a root that the host has added.
type sandbox struct {
	*testing.T
	dir     string
	gateway *gateway.Gateway
	root    *authority.Authority
	trusted *x509.CertPool
	env     []string
}

func newSandbox(t *testing.T, hostEnv ...string) *sandbox {
	s, sockets := newGuest(t, hostEnv...)
	check(guestnet.Serve(sockets, s.gateway))
	return s
}

func newGuest(t *testing.T, hostEnv ...string) (*sandbox, []*os.File) {
	s := &sandbox{T: t, dir: t.TempDir(), root: must(authority.Open(t.TempDir())), trusted: x509.NewCertPool()}
	write := func(name string, content []byte) string {
		check(os.WriteFile(filepath.Join(s.dir, name), content, 0o600))
		return filepath.Join(s.dir, name)
	}
	s.gateway = must(gateway.New(gateway.Options{
		Dir:     filepath.Join(s.dir, "gateway"),
		Environ: append([]string{"SSL_CERT_FILE=" + write("root.pem", s.root.PEM())}, hostEnv...),
	}))
	bundle := slices.Concat(s.root.PEM(), s.gateway.CACertificate())
	s.trusted.AppendCertsFromPEM(bundle)
	s.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir}
	for name, value := range policy.TrustEnv(write("bundle.pem", bundle)) {
		s.env = append(s.env, name+"="+value)
	}

	lifeline, other, err := wire.Pair()
	check(err)
	guest := inNamespaces("guest", s.dir)
	guest.ExtraFiles = []*os.File{other}
	check(guest.Start())
	other.Close()
	t.Cleanup(func() {
		lifeline.Close()
		_ = guest.Wait()
	})
	_, sockets, err := wire.Receive[struct{}](lifeline)
	if err != nil {
		t.Fatalf("the guest did not start: %v", err)
	}
	return s, sockets
}

func (s *sandbox) order(o order) (string, []*os.File, error) {
	conn := must(wire.Dial(filepath.Join(s.dir, "orders")))
	defer conn.Close()
	result, files, err := wire.Call[outcome](conn, 4*patience, o)
	check(err)
	return result.Output, files, result.Err.Err()
}

// try runs a program in the guest.
func (s *sandbox) try(argv ...string) (string, error) {
	s.Helper()
	if _, err := exec.LookPath(argv[0]); err != nil && os.Getenv("CI") == "" {
		s.Skip(err)
	}
	output, _, err := s.order(order{Run: argv, Env: s.env})
	return output, err
}

func (s *sandbox) run(argv ...string) string {
	s.Helper()
	output, err := s.try(argv...)
	if err != nil {
		s.Fatalf("%q: %v\n%s\nlog: %v", argv, err, output, s.events())
	}
	return output
}

// dial makes a connection in the guest, with the guest's resolver.
func (s *sandbox) dial(_ context.Context, network, address string) (net.Conn, error) {
	_, files, err := s.order(order{Network: network, Dial: address})
	if err != nil {
		return nil, err
	}
	defer wire.CloseAll(files)
	conn := must(net.FileConn(files[0]))
	s.Cleanup(func() { conn.Close() })
	return conn, nil
}

func (s *sandbox) connect(address string) net.Conn {
	s.Helper()
	conn, err := s.dial(s.Context(), "tcp", address)
	if err != nil {
		s.Fatalf("%v\nlog: %v", err, s.events())
	}
	check(conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// reaches reports whether a connection gets to a server started by [serveBanner].
func (s *sandbox) reaches(address string) bool {
	conn, err := s.dial(s.Context(), "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	check(conn.SetDeadline(time.Now().Add(patience)))
	return read(conn, len(banner)) == banner
}

func (s *sandbox) client(http2 bool) *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{
		DialContext: s.dial, TLSClientConfig: &tls.Config{RootCAs: s.trusted}, ForceAttemptHTTP2: http2, DisableCompression: true,
	}}
}

func (s *sandbox) events() []netlog.Event { return must(netlog.Read(filepath.Join(s.dir, "gateway"))) }

// wantEvent waits for an event with the wanted host, verdict and failure, whose reason holds the wanted one.
func (s *sandbox) wantEvent(want netlog.Event) {
	s.Helper()
	matches := func(e netlog.Event) bool {
		return e.Host == want.Host && e.Allowed == want.Allowed && e.Failure == want.Failure && strings.Contains(e.Reason, want.Reason)
	}
	if !eventually(func() bool { return slices.ContainsFunc(s.events(), matches) }) {
		s.Errorf("the log has no event like %+v:\n%+v", want, s.events())
	}
}

func eventually(holds func() bool) bool {
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience/3 {
			return false
		}
	}
	return true
}

// allowing makes a policy. A rule that starts with "private " is in allow_private.
func allowing(rules ...string) gateway.Policy {
	p := gateway.Policy{Network: spec.Network{Tier: spec.Strict}}
	for _, text := range rules {
		text, private := strings.CutPrefix(text, "private ")
		p.Network.Allow = append(p.Network.Allow, spec.Allowed{Rule: must(netrule.Parse(text)), Private: private, From: "allow"})
	}
	return p
}

// A port of a server, which listens on all the host's addresses.
type port string

func (p port) of(host string) string { return net.JoinHostPort(host, string(p)) }

func listen(t *testing.T) (net.Listener, port) {
	listener := must(net.Listen("tcp", ":0"))
	t.Cleanup(func() { listener.Close() })
	return listener, port(fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
}

func serveTCP(t *testing.T, handle func(net.Conn)) port {
	listener, port := listen(t)
	go wire.Accept(listener, handle)
	return port
}

const banner = "SSH-2.0-test\r\n"

// serveBanner starts a server that speaks first, and then echoes.
func serveBanner(t *testing.T) port {
	return serveTCP(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, banner)
		_, _ = io.Copy(conn, struct{ io.Reader }{conn})
	})
}

func serveHTTP(t *testing.T, handler http.HandlerFunc) port {
	listener, port := listen(t)
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(func() { server.Close() })
	go func() { _ = server.Serve(listener) }()
	return port
}

// serveHTTPS starts a server that has a certificate for whatever name it is asked for.
func serveHTTPS(t *testing.T, root *authority.Authority, handler http.HandlerFunc) port {
	listener, port := listen(t)
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if hello.ServerName == "" {
				return root.Certificate(publicAddr)
			}
			return root.Certificate(hello.ServerName)
		},
	}}
	t.Cleanup(func() { server.Close() })
	go func() { _ = server.ServeTLS(listener, "", "") }()
	return port
}

// read returns up to size bytes, and fewer if the connection ends.
func read(conn io.Reader, size int) string {
	content, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
	return string(content)
}

func send(conn io.Writer, text string) { must(io.WriteString(conn, text)) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

//go:build linux

package guestnet_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"acq/drivers/gateway/authority"
	"acq/drivers/gateway/netlog"
)

// sharedServer serves many sites at one address, and fails the test if one called other.test is reached.
func sharedServer(t *testing.T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Host, "other.test") {
			t.Errorf("a request reached %s", r.Host)
		}
		fmt.Fprintf(w, "%s %d", r.Proto, must(io.Copy(io.Discard, r.Body)))
	}
}

func TestTLSIsPassedThroughToItsOwnSiteOnly(t *testing.T) {
	s := newSandbox(t)
	p := serveHTTPS(t, s.root, sharedServer(t))
	s.gateway.SetPolicy(allowing(p.of("a.test"), p.of("b.test"), p.of(publicAddr)))
	for _, c := range []struct {
		dial, name string
		allowed    bool
	}{
		{"a.test", "a.test", true}, {"a.test", "b.test", true}, {publicAddr, publicAddr, true}, {publicAddr, "a.test", true},
		{"a.test", "other.test", false}, {publicAddr, "other.test", false},
	} {
		conn := tls.Client(s.connect(p.of(c.dial)), &tls.Config{ServerName: c.name, RootCAs: s.trusted})
		err := conn.Handshake()
		equal(t, c.name+" at "+c.dial, err == nil, c.allowed)
		if err == nil {
			equal(t, "the server's own certificate", conn.ConnectionState().PeerCertificates[0].Equal(must(s.root.Certificate(c.name)).Leaf), true)
		}
	}
	s.wantEvent(netlog.Event{Host: "other.test", Reason: "named on a connection to a.test"})
	equal(t, "curl", s.run("curl", "-sS", "https://"+p.of("a.test")), "HTTP/2.0 0")
}

func TestEveryPlainRequestIsChecked(t *testing.T) {
	s, p := newSandbox(t), serveHTTP(t, sharedServer(t))
	s.gateway.SetPolicy(allowing(p.of("a.test")))
	url := "http://" + p.of("a.test")
	for _, version := range []string{"--http1.1", "--http2", "--http2-prior-knowledge"} {
		if output := s.run("curl", "-sS", version, "-d", "body", url); !strings.HasSuffix(output, " 4") {
			t.Errorf("%s: got %q", version, output)
		}
		if output, err := s.try("curl", "-sS", version, "-H", "Host: other.test", url); err == nil {
			t.Errorf("%s: got %q from another site", version, output)
		}
	}

	conn := s.connect(p.of("a.test"))
	replies := bufio.NewReader(conn)
	for _, body := range []string{"Content-Length: 5\r\n\r\nhello", "Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"} {
		send(conn, "POST / HTTP/1.1\r\nHost: a.test\r\n"+body)
		reply, err := http.ReadResponse(replies, nil)
		check(err)
		equal(t, "a request on a kept connection", read(reply.Body, 100), "HTTP/1.1 5")
		reply.Body.Close()
	}
	send(conn, "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n")
	equal(t, "the reply to a later request for another site", read(replies, 100), "")
}

// corporateProxy alone knows the names that start with "missing".
// It wants a password, and tunnels to any port but 80.
func corporateProxy(tunnels *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, port, _ := net.SplitHostPort(r.Host)
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic dXNlcjpodW50ZXIy":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			fmt.Fprint(w, "proxied ", r.RequestURI)
		case port == "80":
			w.WriteHeader(http.StatusForbidden)
		default:
			tunnels.Add(1)
			server := must(net.Dial("tcp", net.JoinHostPort(publicAddr, port)))
			defer server.Close()
			client, _, err := http.NewResponseController(w).Hijack()
			check(err)
			defer client.Close()
			send(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(client, server) }()
			_, _ = io.Copy(server, client)
		}
	}
}

func TestHostProxyIsFollowed(t *testing.T) {
	var tunnels atomic.Int32
	proxy := "http://user:hunter2@" + serveHTTP(t, corporateProxy(&tunnels)).of(privateAddr)
	s := newSandbox(t, "https_proxy="+proxy, "HTTP_PROXY="+proxy, "NO_PROXY=direct.test")
	ssh, https := serveBanner(t), serveHTTPS(t, s.root, checkKey(realKey))
	s.gateway.SetPolicy(withSecret(allowing(ssh.of("missing.test"), ssh.of("direct.test"), ssh.of("private.test"), "missing.test:80"), realKey, https.of("missing.test")))

	equal(t, "a host in NO_PROXY", s.reaches(ssh.of("direct.test")), true)
	equal(t, "a private host", s.reaches(ssh.of("private.test")), false)
	equal(t, "a host with no rule", s.reaches(ssh.of("missing.other.test")), false)
	equal(t, "tunnels so far", tunnels.Load(), 0)
	equal(t, "a host that only the proxy knows", s.reaches(ssh.of("missing.test")), true)
	equal(t, "a secret's host", s.run("curl", "-sS", "-H", "Authorization: Bearer "+placeholder, "https://"+https.of("missing.test")), accepted)
	equal(t, "tunnels", tunnels.Load(), 2)
	equal(t, "plain HTTP", s.run("curl", "-sS", "http://missing.test/a%2fb?c"), "proxied http://missing.test/a%2fb?c")
	if output := s.run("curl", "-sS", "-H", "Host: other.test", "http://missing.test/"); strings.Contains(output, "proxied") {
		t.Errorf("another site was reached: %s", output)
	}
}

func TestProxyOverTLS(t *testing.T) {
	var tunnels atomic.Int32
	root := must(authority.Open(t.TempDir()))
	roots := t.TempDir()
	check(os.WriteFile(filepath.Join(roots, "corporate.pem"), root.PEM(), 0o600))
	s := newSandbox(t, "SSL_CERT_DIR="+roots, "HTTPS_PROXY=https://user:hunter2@"+serveHTTPS(t, root, corporateProxy(&tunnels)).of("proxy.test"))
	p := serveHTTPS(t, s.root, sharedServer(t))
	s.gateway.SetPolicy(allowing(p.of("a.test")))
	equal(t, "reply", s.run("curl", "-sS", "-d", "body", "https://"+p.of("a.test")), "HTTP/2.0 4")
	equal(t, "tunnels", tunnels.Load(), 1)
}

func TestProxyRefusalHidesItsPassword(t *testing.T) {
	s := newSandbox(t, "HTTPS_PROXY=http://user:wrong-password@"+serveHTTP(t, corporateProxy(nil)).of(privateAddr))
	p := serveBanner(t)
	s.gateway.SetPolicy(allowing(p.of("a.test")))
	equal(t, "reached", s.reaches(p.of("a.test")), false)
	s.wantEvent(netlog.Event{Host: "a.test", Allowed: true, Failure: netlog.FailedConnect, Reason: "407"})
	equal(t, "the password is logged", strings.Contains(fmt.Sprint(s.events()), "wrong-password"), false)
}

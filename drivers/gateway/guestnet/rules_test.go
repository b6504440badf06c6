//go:build linux

package guestnet_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"acq/drivers/gateway"
	"acq/drivers/gateway/dns"
	"acq/drivers/gateway/netlog"
	"acq/drivers/supervisor/wire"
	"acq/kits/netrule"
	"acq/spec"
)

func TestWhatEachPolicyReaches(t *testing.T) {
	s, p, other := newSandbox(t), serveBanner(t), serveBanner(t)
	equal(t, "before the first policy", s.reaches(p.of("a.test")) || s.reaches(p.of(publicAddr)), false)

	open := gateway.Policy{Network: spec.Network{Tier: spec.Open}}
	withTunnel := func(p gateway.Policy) gateway.Policy { p.Tunnel = true; return p }
	hosts := []string{"a.test", "deep.below.a.test", "xa.test", "private.test", "loopback.test", "tunnel.test", "app.localhost",
		publicAddr, publicAddr6, privateAddr, tunnelAddr, dns.Server}
	for name, c := range map[string]struct {
		policy  gateway.Policy
		reaches string
	}{
		"strict":         {allowing(), ""},
		"baseline":       {gateway.Policy{Network: spec.Network{Tier: spec.Balanced, Baseline: []netrule.Rule{netrule.Rule(p.of("a.test"))}}}, "a.test"},
		"wildcard":       {allowing(p.of("*.a.test")), "a.test deep.below.a.test"},
		"another port":   {allowing(other.of("a.test"), other.of(publicAddr)), ""},
		"addresses":      {allowing(p.of(publicAddr), p.of(publicAddr6), p.of(privateAddr)), publicAddr + " " + publicAddr6},
		"CIDR":           {allowing(p.of("0.0.0.0/0")), publicAddr},
		"not public":     {allowing(p.of("private.test"), p.of("loopback.test"), p.of("tunnel.test"), p.of("app.localhost")), ""},
		"private names":  {allowing("private "+p.of("private.test"), "private "+p.of("loopback.test"), "private "+p.of("app.localhost")), "private.test loopback.test app.localhost"},
		"private port":   {allowing("private "+other.of("private.test"), p.of("private.test")), ""},
		"private CIDR":   {allowing("private "+p.of("10.0.0.0/8"), p.of("private.test")), "private.test " + privateAddr},
		"tunnel":         {withTunnel(allowing(p.of("tunnel.test"), p.of("private.test"), p.of(tunnelAddr))), "tunnel.test " + tunnelAddr},
		"open":           {open, "a.test deep.below.a.test xa.test " + publicAddr + " " + publicAddr6},
		"open in tunnel": {withTunnel(open), "a.test deep.below.a.test xa.test tunnel.test " + publicAddr + " " + publicAddr6},
	} {
		s.gateway.SetPolicy(c.policy)
		var reached []string
		for _, host := range hosts {
			if s.reaches(p.of(host)) {
				reached = append(reached, host)
			}
		}
		equal(t, name, strings.Join(reached, " "), c.reaches)
	}
	s.wantEvent(netlog.Event{Host: "private.test", Reason: "resolves to " + privateAddr})
	s.wantEvent(netlog.Event{Host: "a.test", Reason: "no rule allows port"})
	s.wantEvent(netlog.Event{Host: "a.test", Allowed: true, Reason: "tier.balanced"})
}

func TestDeniedNameIsNeverAsked(t *testing.T) {
	s := newSandbox(t)
	s.gateway.SetPolicy(allowing("listed.quiet.test", "missing.quiet.test"))
	s.run("getent", "hosts", "LISTED.quiet.test")
	for _, name := range []string{"data.quiet.test", "data.listed.quiet.test", "missing.quiet.test"} {
		if output, err := s.try("getent", "hosts", name); err == nil {
			t.Errorf("%s resolved: %s", name, output)
		}
	}
	asked.Range(func(name, _ any) bool {
		if name := name.(string); strings.Contains(name, "quiet") && name != "listed.quiet.test" && name != "missing.quiet.test" {
			t.Errorf("the host's resolver was asked for %s", name)
		}
		return true
	})
	s.wantEvent(netlog.Event{Host: "data.quiet.test", Reason: "no rule"})
}

func TestLookupOverTCP(t *testing.T) {
	s := newSandbox(t)
	s.gateway.SetPolicy(allowing("a.test"))
	s.env = append(s.env, "RES_OPTIONS=use-vc")
	if output := s.run("getent", "ahostsv4", "a.test"); !strings.HasPrefix(output, "198.19.") {
		t.Errorf("got %q", output)
	}
}

func TestOnlyTCPLeaves(t *testing.T) {
	s := newSandbox(t)
	s.gateway.SetPolicy(gateway.Policy{Network: spec.Network{Tier: spec.Open}})
	server := must(net.ListenPacket("udp", publicAddr+":0"))
	defer server.Close()
	conn := must(s.dial(t.Context(), "udp", server.LocalAddr().String()))
	check(conn.SetDeadline(time.Now().Add(patience)))
	send(conn, "hello")
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v, want a refusal at once, so that QUIC clients fall back", err)
	}
}

func TestGuestKeepsAllItsPorts(t *testing.T) {
	s, p := newSandbox(t), serveBanner(t)
	s.gateway.SetPolicy(allowing(p.of("a.test")))
	s.run("python3", "-c", `
import socket
for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
    for port in range(1, 65536):
        with socket.socket(type=kind) as s: s.bind(("0.0.0.0", port))`)
	for _, own := range []string{"0.0.0.0", "127.0.0.1"} {
		_, files, err := s.order(order{Listen: p.of(own)})
		check(err)
		equal(t, "the server outside, beside one on "+own, s.reaches(p.of("a.test")), true)
		s.connect(p.of("127.0.0.1"))
		wire.CloseAll(files)
	}
}

func TestAnyProtocolPassesUnchanged(t *testing.T) {
	s, p := newSandbox(t), serveBanner(t)
	s.gateway.SetPolicy(allowing(p.of("a.test")))
	for _, first := range []string{"ping", "GET key", "GET key\r\n", "\r\n", "\x00", "\x16", "\x17\x00\x01", "\x16\x03\x00\x00\x2a\x00\x00\x00", strings.Repeat("x", 100_000)} {
		conn := s.connect(p.of("a.test"))
		equal(t, "banner", read(conn, len(banner)), banner)
		go send(conn, first)
		equal(t, "the echo of a first message", read(conn, len(first)), first)
	}

	bulk := make([]byte, 32<<20)
	must(rand.Read(bulk[1:]))
	conn := s.connect(p.of("a.test"))
	go func() {
		must(conn.Write(bulk))
		check(conn.(*net.TCPConn).CloseWrite())
	}()
	if echo, err := io.ReadAll(conn); err != nil || !bytes.Equal(echo, append([]byte(banner), bulk...)) {
		t.Errorf("after a half close, %d bytes came back, with error %v", len(echo), err)
	}
}

func TestResetIsNotTakenForTheEnd(t *testing.T) {
	ended := make(chan error, 1)
	s, p := newSandbox(t), serveTCP(t, func(conn net.Conn) {
		send(conn, "hello")
		if read(conn, 1) == "\x00" {
			check(conn.(*net.TCPConn).SetLinger(0))
			return
		}
		_, err := conn.Read(make([]byte, 1))
		ended <- err
	})
	s.gateway.SetPolicy(allowing(p.of("a.test")))
	conn := s.connect(p.of("a.test"))
	send(conn, "\x00")
	if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the guest got %v for the server's reset", err)
	}

	conn = s.connect(p.of("a.test"))
	send(conn, "\x01")
	read(conn, 1)
	check(conn.(*net.TCPConn).SetLinger(0))
	conn.Close()
	select {
	case err := <-ended:
		if !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("the server got %v for the guest's reset", err)
		}
	case <-time.After(patience):
		t.Error("the server's connection outlived the guest's")
	}
}

func TestNewPolicyEndsOnlyWhatItDenies(t *testing.T) {
	s, p := newSandbox(t), serveBanner(t)
	s.gateway.SetPolicy(allowing(p.of("kept.test"), p.of("dropped.test"), "private "+p.of("private.test")))
	conns := map[string]net.Conn{}
	for _, host := range []string{"kept.test", "dropped.test", "private.test"} {
		conns[host] = s.connect(p.of(host))
		read(conns[host], len(banner))
	}
	s.gateway.SetPolicy(allowing(p.of("kept.test"), p.of("private.test")))
	send(conns["kept.test"], "still here\n")
	equal(t, "the kept connection", read(conns["kept.test"], 10), "still here")
	for _, host := range []string{"dropped.test", "private.test"} {
		if _, err := conns[host].Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("%s: got %v, want a reset", host, err)
		}
		equal(t, "the address that the guest still knows", s.reaches(conns[host].RemoteAddr().String()), false)
	}
}

func TestNoNetworkWithoutGateway(t *testing.T) {
	s, sockets := newGuest(t)
	p := serveBanner(t)
	wire.CloseAll(sockets)
	equal(t, "reached", s.reaches(p.of(publicAddr)), false)
	if !eventually(func() bool { return !strings.Contains(s.run("ip", "link"), "eth0") }) {
		t.Error("the guest still has its link")
	}
}

func TestIdleConnectionsAreCheap(t *testing.T) {
	const count = 300
	s, p := newSandbox(t), serveTCP(t, func(conn net.Conn) {
		send(conn, banner)
		read(conn, 2)
	})
	s.gateway.SetPolicy(allowing(p.of("a.test")))
	usage := func() (files, bytes int) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return len(must(os.ReadDir("/proc/self/fd"))), int(stats.HeapInuse + stats.StackInuse)
	}
	filesBefore, bytesBefore := usage()
	var conns []net.Conn
	for range count {
		conns = append(conns, s.connect(p.of("a.test")))
		send(conns[len(conns)-1], "\x00")
		read(conns[len(conns)-1], len(banner))
	}
	// This process also holds the client's end and the server's.
	if files, bytes := usage(); files-filesBefore > 4*count+10 || bytes-bytesBefore > count*100_000 {
		t.Errorf("%d connections take %d files and %d bytes", count, files-filesBefore, bytes-bytesBefore)
	}
	for _, conn := range conns {
		conn.Close()
	}
	if !eventually(func() bool { files, _ := usage(); return files <= filesBefore+10 }) {
		t.Error("files stay open after their connections are closed")
	}
}

func TestTunnelResolver(t *testing.T) {
	equal(t, "with a resolver at "+tunnelAddr, gateway.TunnelResolver(), true)
}

package upstream

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
)

func TestDialTriesEachAddress(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	served := listener.Addr().(*net.TCPAddr).AddrPort()
	route := Route{Target: Target{"a.test", served.Port()}, Addrs: []netip.Addr{netip.IPv6Loopback(), served.Addr()}}
	conn, err := New(nil).Dial(t.Context(), route)
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
	listener.Close()
	for _, addrs := range [][]netip.Addr{route.Addrs, nil} {
		route.Addrs = addrs
		if _, err := New(nil).Dial(t.Context(), route); err == nil {
			t.Errorf("%v: connected to nothing", addrs)
		}
	}
}

func TestFamiliesTakeTurns(t *testing.T) {
	var addrs []netip.Addr
	for _, text := range []string{"2001:db8::1", "2001:db8::2", "2001:db8::3", "192.0.2.1"} {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	if got := fmt.Sprint(alternate(addrs)); got != "[2001:db8::1 192.0.2.1 2001:db8::2 2001:db8::3]" {
		t.Errorf("got %s", got)
	}
}

// Package upstream reaches servers as the host would: with its resolver, its proxy and its trust store.
package upstream

import (
	"cmp"
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	"acq/drivers/gateway/splice"
)

const (
	dialTimeout = 30 * time.Second
	// nextAddressDelay is how long one address has to itself before the next is tried beside it.
	nextAddressDelay = 250 * time.Millisecond
	// HTTPPort is the port for which HTTP_PROXY applies. HTTPS_PROXY applies for all others.
	HTTPPort = 80
)

// A Network is the host's way out.
type Network struct {
	// Roots returns the certificates that the host trusts.
	Roots    func() *x509.CertPool
	proxyFor func(*url.URL) (*url.URL, error)
	resolver resolver
}

// New takes the proxy and the trust store from the host's environment.
func New(environ []string) *Network {
	env := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	either := func(name string) string { return cmp.Or(env[name], env[strings.ToLower(name)]) }
	proxies := httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}
	file, dirs := env["SSL_CERT_FILE"], env["SSL_CERT_DIR"]
	return &Network{
		Roots:    sync.OnceValue(func() *x509.CertPool { return loadRoots(file, dirs) }),
		proxyFor: proxies.ProxyFunc(),
	}
}

// loadRoots skips what it cannot read, as TLS libraries do. A missing root shows when a server is verified.
func loadRoots(file, dirs string) *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	files := []string{file}
	for _, dir := range filepath.SplitList(dirs) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	for _, name := range files {
		content, _ := os.ReadFile(name)
		roots.AppendCertsFromPEM(content)
	}
	return roots
}

// A Target is a TCP port of a name or an address.
type Target struct {
	Host string
	Port uint16
}

func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))) }

// A Route is a way to a target.
type Route struct {
	Target
	// Addrs are the target's addresses. With a Proxy there may be none.
	Addrs []netip.Addr
	Proxy *url.URL
}

// Route resolves a target. The caller owns the result.
func (n *Network) Route(target Target) (route Route, err error) {
	route.Target = target
	route.Proxy = n.proxy(target)
	if addr, err := netip.ParseAddr(target.Host); err == nil {
		route.Addrs = []netip.Addr{addr}
		return route, nil
	}
	addrs, err := n.resolver.lookup(question{target.Host, route.Proxy != nil})
	for _, addr := range addrs {
		route.Addrs = append(route.Addrs, addr.Unmap())
	}
	if route.Proxy != nil {
		return route, nil
	}
	return route, err
}

// proxy returns the proxy for a target, if any. For a lookup, which has port 0, either proxy counts.
func (n *Network) proxy(target Target) *url.URL {
	// The only error is for CGI programs.
	plain, _ := n.proxyFor(&url.URL{Scheme: "http", Host: target.String()})
	secure, _ := n.proxyFor(&url.URL{Scheme: "https", Host: target.String()})
	if target.Port == HTTPPort || target.Port == 0 && secure == nil {
		return plain
	}
	return secure
}

// Dial connects along a route, to its proxy or else to none but its addresses.
// The connection can be closed for writing alone.
func (n *Network) Dial(ctx context.Context, route Route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if route.Proxy != nil {
		return n.tunnel(ctx, route)
	}
	return dialFirst(ctx, alternate(route.Addrs), route.Port)
}

// alternate takes the two address families in turn, since a host's path for one of them may be broken.
func alternate(addrs []netip.Addr) (mixed []netip.Addr) {
	var first, second []netip.Addr
	for _, addr := range addrs {
		if addr.Is4() == addrs[0].Is4() {
			first = append(first, addr)
		} else {
			second = append(second, addr)
		}
	}
	for i := range max(len(first), len(second)) {
		for _, family := range [][]netip.Addr{first, second} {
			if i < len(family) {
				mixed = append(mixed, family[i])
			}
		}
	}
	return mixed
}

// dialFirst returns the first connection to succeed. The caller then cancels ctx, which ends the others.
func dialFirst(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	dial := func(addr netip.Addr) (net.Conn, error) {
		var dialer net.Dialer
		if addr.IsLoopback() {
			dialer.Control = func(_, _ string, raw syscall.RawConn) error {
				_ = splice.Lossless(raw) // Without it the connection is only slower.
				return nil
			}
		}
		return dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(addr, port).String())
	}
	if len(addrs) == 1 {
		return dial(addrs[0])
	}
	connected, failed := make(chan net.Conn), make(chan error, len(addrs))
	var firstErr error
	for started, pending := 0, 0; started < len(addrs) || pending > 0; {
		var next <-chan time.Time
		if started < len(addrs) {
			go func(addr netip.Addr) {
				conn, err := dial(addr)
				if err != nil {
					failed <- err
					return
				}
				select {
				case connected <- conn:
				case <-ctx.Done():
					conn.Close()
					failed <- ctx.Err()
				}
			}(addrs[started])
			started, pending, next = started+1, pending+1, time.After(nextAddressDelay)
		}
		select {
		case conn := <-connected:
			return conn, nil
		case err := <-failed:
			pending, firstErr = pending-1, cmp.Or(firstErr, err)
		case <-next:
		}
	}
	return nil, cmp.Or[error](firstErr, &net.AddrError{Err: "no address to connect to"})
}

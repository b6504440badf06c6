// Package gateway is a guest's only way out. It answers the guest's lookups, carries the connections that
// the policy allows, and puts secrets into requests to their hosts.
package gateway

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"acq/drivers/gateway/authority"
	"acq/drivers/gateway/dns"
	"acq/drivers/gateway/intercept"
	"acq/drivers/gateway/netlog"
	"acq/drivers/gateway/policy"
	"acq/drivers/gateway/upstream"
	"acq/spec"
)

// Options are fixed for a gateway's life.
type Options struct {
	// Dir is a private folder of the instance. It holds the CA's key and the [netlog].
	Dir string
	// Environ is the host's environment, for its proxy and its trust store.
	Environ []string
}

// A Secret is a binding with its value.
type Secret struct {
	spec.Secret
	Value spec.SecretValue
}

// A Policy is all that a gateway allows.
type Policy struct {
	Network spec.Network
	// Tunnel accepts addresses in 100.64.0.0/10.
	Tunnel  bool
	Secrets []Secret
}

// A Gateway serves one guest.
type Gateway struct {
	authority *authority.Authority
	log       *netlog.Writer
	upstream  *upstream.Network
	pool      *intercept.Pool
	names     dns.Names
	policy    atomic.Pointer[Policy]

	// mu orders changes of policy with changes to connections, so that none escapes a new policy.
	mu          sync.Mutex
	connections map[*connection]struct{}
}

// New returns a gateway that denies everything until [Gateway.SetPolicy].
func New(options Options) (*Gateway, error) {
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	ca, err := authority.Open(options.Dir)
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		authority:   ca,
		log:         netlog.NewWriter(options.Dir),
		upstream:    upstream.New(options.Environ),
		connections: map[*connection]struct{}{},
	}
	g.pool = intercept.NewPool(g.dial, g.upstream.Roots)
	g.policy.Store(&Policy{})
	return g, nil
}

// CACertificate returns, as PEM, the certificate that the guest must trust. It is the same for every boot.
func (g *Gateway) CACertificate() []byte { return g.authority.PEM() }

// SetPolicy replaces the policy, and ends the connections that it does not allow.
// The caller must not change the policy's slices afterwards.
func (g *Gateway) SetPolicy(p Policy) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.policy.Store(&p)
	for c := range g.connections {
		c.review(&p)
	}
	g.pool.CloseIdle()
}

// TunnelResolver reports whether one of the host's resolvers is in 100.64.0.0/10.
func TunnelResolver() bool { return slices.ContainsFunc(upstream.NameServers(), policy.IsTunnel) }

// ServeDNS answers the guest's lookups until the socket is closed.
func (g *Gateway) ServeDNS(socket net.PacketConn) { dns.Lookup(g.lookup).ServePackets(socket) }

func (g *Gateway) lookup(asked string) (netip.Addr, error) {
	// An address in place of a name is left as it is, and gets no stand-in.
	if _, err := netip.ParseAddr(asked); err == nil {
		return netip.Addr{}, dns.ErrNoSuchName
	}
	route, _, err := g.route(upstream.Target{Host: asked, Port: policy.AnyPort})
	if err == nil {
		return g.names.Address(route.Host), nil
	}
	g.report(route.Target, err)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && !failure.IsNotFound {
		return netip.Addr{}, err
	}
	return netip.Addr{}, dns.ErrNoSuchName
}

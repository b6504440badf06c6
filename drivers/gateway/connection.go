package gateway

import (
	"context"
	"fmt"
	"net"
	"slices"

	"acq/drivers/gateway/dns"
	"acq/drivers/gateway/greeting"
	"acq/drivers/gateway/netlog"
	"acq/drivers/gateway/policy"
	"acq/drivers/gateway/upstream"
)

const (
	maxConnections = 4096
	maxSites       = 32
	dnsPort        = 53
)

// A connection is one TCP connection of the guest.
type connection struct {
	gateway *Gateway
	guest   *net.TCPConn
	stream  *greeting.Stream
	target  upstream.Target
	// ctx ends with the connection, and takes its server's side along.
	ctx    context.Context
	cancel context.CancelFunc

	// These are written with the gateway's mu held.
	route upstream.Route
	sites []upstream.Target // What the guest has named on it, other than the target.
	// sealed marks TLS that is passed through, into which no secret can be put.
	sealed bool
}

// ServeConn carries one connection of the guest until it ends.
// Its local address must be the one that the guest dialled.
func (g *Gateway) ServeConn(guest *net.TCPConn) {
	dialled := guest.LocalAddr().(*net.TCPAddr).AddrPort()
	addr := dialled.Addr().Unmap()
	c := &connection{gateway: g, guest: guest, stream: greeting.NewStream(guest), target: upstream.Target{Host: addr.String(), Port: dialled.Port()}}
	if name, found := g.names.Name(addr); found {
		c.target.Host = name
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	defer c.close()
	if err := c.serve(); err != nil {
		if c.ctx.Err() == nil {
			g.report(c.target, err)
		}
		c.abort()
	}
}

func (c *connection) serve() error {
	g := c.gateway
	if err := c.register(); err != nil {
		return err
	}
	if c.target == (upstream.Target{Host: dns.Server, Port: dnsPort}) {
		dns.Lookup(g.lookup).ServeStream(c.guest)
		return nil
	}
	route, decision, err := g.route(c.target)
	if err != nil {
		return err
	}
	if err := c.update(func() { c.route = route }); err != nil {
		return err
	}
	g.log.Add(netlog.Event{Host: c.target.Host, Port: c.target.Port, Allowed: true, Rule: decision.Rule, Reason: decision.Reason})
	switch {
	case len(g.policy.Load().secretsFor(c.target)) > 0 && c.greetsSoon():
		return c.intercept()
	case route.Proxy != nil && c.target.Port == upstream.HTTPPort:
		c.site().ServePlain(c.ctx, replayed{c.guest, c.stream}, route.Proxy)
		return nil
	}
	return c.relay()
}

func (c *connection) register() error {
	g := c.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.connections) >= maxConnections {
		return fmt.Errorf("the sandbox has %d connections open, which is the limit", maxConnections)
	}
	g.connections[c] = struct{}{}
	return nil
}

func (c *connection) close() {
	c.cancel()
	c.guest.Close()
	c.gateway.mu.Lock()
	defer c.gateway.mu.Unlock()
	delete(c.gateway.connections, c)
}

func (c *connection) abort() {
	c.cancel()
	reset(c.guest)
}

// update changes what the connection reaches, and checks that against the policy of the same instant.
func (c *connection) update(change func()) error {
	c.gateway.mu.Lock()
	defer c.gateway.mu.Unlock()
	change()
	return c.allowedBy(c.gateway.policy.Load())
}

func (c *connection) allowedBy(p *Policy) error {
	for _, target := range append([]upstream.Target{c.target}, c.sites...) {
		if decision := p.check(target); !decision.Allowed {
			if target != c.target {
				decision.Reason = fmt.Sprintf("named on a connection to %s, and %s", c.target.Host, decision.Reason)
			}
			return denial{target, decision}
		}
	}
	for _, addr := range c.route.Addrs {
		if decision := p.checkAnswer(c.target, addr); !decision.Allowed {
			return denial{c.target, decision}
		}
	}
	return nil
}

// review ends the connection if a new policy does not allow it.
func (c *connection) review(p *Policy) {
	if c.route.Host == "" {
		return // It is checked when it gets its route.
	}
	if err := c.allowedBy(p); err != nil {
		c.gateway.report(c.target, err)
		c.abort()
	} else if c.sealed && len(p.secretsFor(c.target)) > 0 {
		c.abort() // Or a client that keeps its connections would go on sending the placeholder.
	}
}

// approve lets the guest name a site that it could also have connected to.
func (c *connection) approve(host string) error {
	site := upstream.Target{Host: host, Port: c.target.Port}
	if canonical, err := policy.Canonical(host); err == nil {
		site.Host = canonical
	}
	if site == c.target || slices.Contains(c.sites, site) {
		return nil
	}
	if len(c.sites) == maxSites {
		return deny(site, fmt.Sprintf("one connection names over %d sites", maxSites))
	}
	return c.update(func() { c.sites = append(c.sites, site) })
}

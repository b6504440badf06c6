package gateway

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"acq/drivers/gateway/greeting"
	"acq/drivers/gateway/inject"
	"acq/drivers/gateway/intercept"
	"acq/drivers/gateway/policy"
	"acq/drivers/gateway/upstream"
	"acq/kits/netrule"
)

// greetingWait is how long a connection to a secret's host may be silent before the server gets to speak.
const greetingWait = 200 * time.Millisecond

func (p *Policy) secretsFor(target upstream.Target) (secrets []inject.Secret) {
	for _, secret := range p.Secrets {
		covers := func(rule netrule.Rule) bool { return policy.Covers(rule, target.Host, target.Port) }
		if secret.Value.Reveal() != "" && slices.ContainsFunc(secret.Hosts, covers) {
			secrets = append(secrets, inject.Secret{Name: secret.Name, Placeholder: policy.Placeholder(secret.Name), Value: secret.Value})
		}
	}
	return secrets
}

// greetsSoon reports whether the guest starts TLS with the target before [greetingWait] is over.
func (c *connection) greetsSoon() bool {
	_ = c.guest.SetReadDeadline(time.Now().Add(greetingWait)) // A closed connection fails the read.
	startsTLS, _ := c.stream.StartsTLS()
	_ = c.guest.SetReadDeadline(time.Time{})
	return startsTLS && c.greetsTarget()
}

// greetsTarget reports whether the guest's TLS greeting is for the host that it dialled.
func (c *connection) greetsTarget() bool {
	name, err := c.stream.ServerName()
	host, _ := policy.Canonical(name)
	return err == nil && (name == "" || host == c.target.Host)
}

func (c *connection) intercept() error {
	certificate, err := c.gateway.authority.Certificate(c.target.Host)
	if err == nil {
		c.site().ServeTLS(c.ctx, replayed{c.guest, c.stream}, certificate)
	}
	return err
}

func (c *connection) site() intercept.Site {
	g := c.gateway
	return intercept.Site{
		Target:  c.target,
		Pool:    g.pool,
		Secrets: func() []inject.Secret { return g.policy.Load().secretsFor(c.target) },
		Report:  func(err error) { g.report(c.target, err) },
	}
}

// replayed is a guest's connection from its first byte.
type replayed struct {
	net.Conn
	stream *greeting.Stream
}

func (r replayed) Read(p []byte) (int, error) { return r.stream.Read(p) }

// dial makes the connections that carry intercepted requests.
func (g *Gateway) dial(ctx context.Context, address string) (net.Conn, error) {
	host, digits, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err := errors.Join(err, portErr); err != nil {
		return nil, err
	}
	route, _, err := g.route(upstream.Target{Host: host, Port: uint16(port)})
	if err != nil {
		return nil, err
	}
	return g.upstream.Dial(ctx, route)
}

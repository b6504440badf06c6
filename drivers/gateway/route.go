package gateway

import (
	"errors"
	"net"
	"net/netip"
	"slices"

	"acq/drivers/gateway/intercept"
	"acq/drivers/gateway/netlog"
	"acq/drivers/gateway/policy"
	"acq/drivers/gateway/upstream"
)

// A denial is a refusal by the policy, as opposed to a failure of the network.
type denial struct {
	target   upstream.Target
	decision policy.Decision
}

func (d denial) Error() string { return d.target.String() + " is denied: " + d.decision.Reason }

func deny(target upstream.Target, reason string) denial {
	return denial{target, policy.Decision{Reason: reason}}
}

func (p *Policy) check(target upstream.Target) policy.Decision {
	return policy.Check(p.Network, p.Tunnel, target.Host, target.Port)
}

func (p *Policy) checkAnswer(target upstream.Target, addr netip.Addr) policy.Decision {
	return policy.CheckAnswer(p.Network, p.Tunnel, target.Host, target.Port, addr)
}

// route resolves a target only if it is allowed, and keeps only the addresses that are.
func (g *Gateway) route(target upstream.Target) (upstream.Route, policy.Decision, error) {
	p := g.policy.Load()
	if host, err := policy.Canonical(target.Host); err == nil {
		target.Host = host
	}
	decision := p.check(target)
	if !decision.Allowed {
		return upstream.Route{Target: target}, decision, denial{target, decision}
	}
	route, err := g.upstream.Route(target)
	var refusal error
	route.Addrs = slices.DeleteFunc(route.Addrs, func(addr netip.Addr) bool {
		answer := p.checkAnswer(target, addr)
		if !answer.Allowed {
			refusal = denial{target, answer}
		}
		return !answer.Allowed
	})
	// A proxy picks among the addresses itself.
	if refusal != nil && (len(route.Addrs) == 0 || route.Proxy != nil) {
		err = refusal
	}
	return route, decision, err
}

// report logs why a target was not reached.
func (g *Gateway) report(target upstream.Target, err error) {
	event := netlog.Event{Allowed: true, Failure: netlog.FailedConnect, Reason: err.Error()}
	if d, denied := errors.AsType[denial](err); denied {
		target, event = d.target, netlog.Event{Rule: d.decision.Rule, Reason: d.decision.Reason}
	} else if m, ok := errors.AsType[intercept.Misdirected](err); ok {
		target.Host, event = m.Host, netlog.Event{Reason: "named on a connection to " + target.Host}
	} else if _, ok := errors.AsType[*net.DNSError](err); ok {
		event.Failure = netlog.FailedDNS
	} else if failure, ok := errors.AsType[intercept.Failure](err); ok {
		event.Failure = failure.Stage
	}
	event.Host, event.Port = target.Host, target.Port
	g.log.Add(event)
}

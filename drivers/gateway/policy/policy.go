// Package policy decides what a guest may reach. It does no I/O.
package policy

import (
	"fmt"
	"net/netip"

	"acq/kits/netrule"
	"acq/spec"
)

// A Decision says whether a destination may be reached, and why.
type Decision struct {
	Allowed bool `json:"allowed"`
	// Rule is the rule that decided. It is empty if none matched, as under the open tier.
	Rule netrule.Rule `json:"rule,omitempty"`
	// From is where the rule was written, in the form of [spec.Allowed.From].
	From   string `json:"from,omitempty"`
	Reason string `json:"reason"`
}

// AnyPort asks whether a name may be looked up, which it may if one of its ports is allowed.
const AnyPort = 0

// Check decides on a name or an address. tunnel accepts 100.64.0.0/10.
// A name must also pass [CheckAnswer] once it is resolved.
func Check(n spec.Network, tunnel bool, host string, port uint16) Decision {
	host, err := Canonical(host)
	if err != nil {
		return Decision{Reason: err.Error()}
	}
	entry, found := find(n, host, port)
	addr, err := netip.ParseAddr(host)
	isAddress := err == nil
	switch {
	case !found && n.Tier != spec.Open:
		return Decision{Reason: whyNoRule(n, host, port)}
	case isAddress && !entry.Private && !reachable(addr, tunnel && found):
		return Decision{Rule: entry.Rule, From: entry.From, Reason: "the address is not public, and not in allow_private"}
	case !found:
		return Decision{Allowed: true, From: tierSource(n), Reason: "the open tier allows every public address"}
	}
	return Decision{Allowed: true, Rule: entry.Rule, From: entry.From, Reason: fmt.Sprintf("allowed by %s (%s)", entry.Rule, entry.From)}
}

// CheckAnswer decides on an address that a host resolved to.
func CheckAnswer(n spec.Network, tunnel bool, host string, port uint16, answer netip.Addr) Decision {
	decision := Check(n, tunnel, host, port)
	answer = answer.Unmap().WithZone("")
	if !decision.Allowed || reachable(answer, tunnel) {
		return decision
	}
	host, _ = Canonical(host)
	for _, target := range []string{host, answer.String()} {
		if entry, _ := find(n, target, port); entry.Private {
			return decision
		}
	}
	decision.Allowed = false
	decision.Reason = fmt.Sprintf("it resolves to %s, which is not public, and it is not in allow_private", answer)
	return decision
}

// Canonical spells a name or an address as rules do.
func Canonical(host string) (string, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	return netrule.HostName(host)
}

// Covers reports whether a rule names a [Canonical] host and a port.
func Covers(rule netrule.Rule, host string, port uint16) bool {
	addr, _ := netip.ParseAddr(host)
	return covers(rule, host, addr, port)
}

func covers(rule netrule.Rule, host string, addr netip.Addr, port uint16) bool {
	if port != AnyPort && rule.Port() != port {
		return false
	}
	if !addr.IsValid() {
		return rule.MatchesName(host)
	}
	prefix, ok := rule.Addresses()
	return ok && prefix.Contains(addr)
}

// find prefers a private entry, which allows the most, and then one that the project wrote.
func find(n spec.Network, host string, port uint16) (best spec.Allowed, found bool) {
	addr, _ := netip.ParseAddr(host)
	for _, entry := range n.Allow {
		if (!found || entry.Private && !best.Private) && covers(entry.Rule, host, addr, port) {
			best, found = entry, true
		}
	}
	if found {
		return best, true
	}
	for _, rule := range n.Baseline {
		if covers(rule, host, addr, port) {
			return spec.Allowed{Rule: rule, From: tierSource(n)}, true
		}
	}
	return best, false
}

func tierSource(n spec.Network) string { return "tier." + string(n.Tier) }

func whyNoRule(n spec.Network, host string, port uint16) string {
	if other, found := find(n, host, AnyPort); found {
		return fmt.Sprintf("no rule allows port %d; %s (%s) allows another", port, other.Rule, other.From)
	}
	return "no rule allows it"
}

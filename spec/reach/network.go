package reach

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"acq/kits/netrule"
	"acq/spec"
)

// A ruleSet answers in time that does not grow with its size.
type ruleSet map[netrule.Rule]bool

func setOf(rules []netrule.Rule) ruleSet {
	set := ruleSet{}
	for _, rule := range rules {
		set.add(rule)
	}
	return set
}

func (s ruleSet) add(rule netrule.Rule) {
	if prefix, isAddress := rule.Addresses(); isAddress {
		rule = withPort(prefix.String(), rule)
	}
	s[rule] = true
}

func withPort(target string, of netrule.Rule) netrule.Rule {
	return netrule.Rule(target + ":" + strconv.Itoa(int(of.Port())))
}

// covers reports whether one of the rules [netrule.Rule.Covers] rule, by trying each that could.
func (s ruleSet) covers(rule netrule.Rule) bool {
	if s[rule] {
		return true
	}
	if prefix, isAddress := rule.Addresses(); isAddress {
		for bits := range prefix.Bits() + 1 {
			if s[withPort(netip.PrefixFrom(prefix.Addr(), bits).Masked().String(), rule)] {
				return true
			}
		}
		return false
	}
	for domain, more := strings.TrimPrefix(rule.Target(), "*."), true; more; _, domain, more = strings.Cut(domain, ".") {
		if s[withPort("*."+domain, rule)] {
			return true
		}
	}
	return false
}

func (s ruleSet) lacks(rules []netrule.Rule) []netrule.Rule {
	if lacking := slices.DeleteFunc(slices.Clone(rules), s.covers); len(lacking) > 0 {
		return lacking
	}
	return nil
}

// egress is a network, ready to be asked.
type egress struct {
	spec.Network
	all, private ruleSet
}

func egressOf(n spec.Network) egress {
	e := egress{n, setOf(n.Baseline), ruleSet{}}
	for _, allowed := range n.Allow {
		if e.all.add(allowed.Rule); allowed.Private {
			e.private.add(allowed.Rule)
		}
	}
	return e
}

func (e egress) allows(rule netrule.Rule) bool {
	// An address in a corporate tunnel's range needs a rule of its own, even on the open tier.
	prefix, isAddress := rule.Addresses()
	return e.all.covers(rule) || e.Tier == spec.Open && (!isAddress || !prefix.Overlaps(netip.MustParsePrefix("100.64.0.0/10")))
}

func (e egress) lacks(rules []netrule.Rule) (lacking []netrule.Rule) {
	for _, rule := range rules {
		if !e.allows(rule) {
			lacking = append(lacking, rule)
		}
	}
	return lacking
}

func network(before, after spec.Network) []Change {
	old, now := egressOf(before), egressOf(after)
	tier := Change{Kind: Tier, From: string(old.Tier), To: string(now.Tier)}
	// When the tier changes, its hosts are listed with it and not one by one.
	switch gained, lost := old.lacks(now.Baseline), now.lacks(old.Baseline); {
	case now.Tier == spec.Open || len(gained) > 0:
		tier.Effect, tier.Hosts = Widens, gained
	case old.Tier == spec.Open || len(lost) > 0:
		tier.Effect, tier.Hosts = Narrows, lost
	default:
		tier.Effect = Neutral
	}
	return append(when(old.Tier != now.Tier, tier), bothWays(old, now, hosts)...)
}

func hosts(had, has egress) (changes []Change) {
	if had.Tier == has.Tier {
		for _, rule := range had.lacks(has.Baseline) {
			changes = append(changes, Change{Kind: Host, Subject: string(rule), Via: "tier." + string(has.Tier)})
		}
	}
	for _, allowed := range has.Allow {
		if allowed.Private && !had.private.covers(allowed.Rule) {
			changes = append(changes, Change{Kind: PrivateHost, Subject: string(allowed.Rule), Via: allowed.From})
		} else if !had.allows(allowed.Rule) {
			changes = append(changes, Change{Kind: Host, Subject: string(allowed.Rule), Via: allowed.From})
		}
	}
	return changes
}

// secrets goes by name, which picks the stored value. An optional secret is sent wherever it has a value.
func secrets(old, now []spec.Secret) []Change {
	return bothWays(old, now, func(had, has []spec.Secret) (changes []Change) {
		sentTo := map[string]ruleSet{}
		for _, secret := range had {
			sentTo[secret.Name] = setOf(secret.Hosts)
		}
		for _, secret := range has {
			hosts := sentTo[secret.Name].lacks(secret.Hosts)
			changes = append(changes, when(len(hosts) > 0, Change{Kind: Secret, Subject: secret.Name, Hosts: hosts})...)
		}
		return changes
	})
}

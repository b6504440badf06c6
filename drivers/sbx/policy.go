//go:build linux || darwin

package sbx

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"acq/drivers/gateway/policy"
	"acq/kits/netrule"
	"acq/spec"
)

// everything is sbx's pattern for all hosts.
const everything = "**"

// A storedRule is a row of `sbx policy ls`.
type storedRule struct {
	ID         string   `json:"id"`
	Scope      string   `json:"scope"`
	Type       string   `json:"resource_type"`
	Decision   string   `json:"decision"`
	Resources  []string `json:"resources"`
	Layer      string   `json:"layer"`
	Origin     string   `json:"origin"`
	Status     string   `json:"status"`
	Provenance struct {
		CreatedVia string `json:"created_via"`
	} `json:"provenance"`
}

// rules are one sandbox's. A deny outranks every allow.
type rules struct {
	allow, deny []string
	// others are the IDs of its allow rules of other kinds, which acq never makes.
	others []string
}

// hostPolicy is all that sbx's policy holds.
type hostPolicy struct {
	// preset and added are what is allowed to every sandbox: by `sbx policy init`, and since.
	preset, added []string
	deniesAll     bool
	// governed says that an organisation's rules have taken the place of the machine's.
	governed bool
	scoped   map[string]rules
}

func readPolicy(stored []storedRule) (hostPolicy, error) {
	p := hostPolicy{scoped: map[string]rules{}}
	for _, rule := range stored {
		name, scoped := strings.CutPrefix(rule.Scope, "sandbox:")
		own, inactive := p.scoped[name], rule.Status == "inactive"
		p.governed = p.governed || inactive || rule.Origin == "org" || rule.Layer != "" && rule.Layer != "local" && !scoped
		// What a rule of another kind allows may not be among its resources.
		other := rule.Type != "network"
		switch {
		case strings.HasPrefix(rule.Type, "filesystem"), strings.HasPrefix(rule.Type, "mcp"), inactive && !scoped:
		case rule.Scope == "", rule.Decision != "allow" && rule.Decision != "deny", !other && len(rule.Resources) == 0:
			return p, errors.New("`sbx policy ls` printed a rule that acq cannot read")
		case rule.ID == "default-deny-all": // It only says what becomes of all that no rule allows.
		case rule.Decision == "deny" && other:
		case rule.Decision == "deny" && scoped:
			own.deny = append(own.deny, rule.Resources...)
		case rule.Decision == "deny":
			p.deniesAll = p.deniesAll || slices.Contains(rule.Resources, everything)
		case scoped && other:
			own.others = append(own.others, rule.ID)
		case scoped:
			own.allow = append(own.allow, rule.Resources...)
		case len(rule.Resources) == 0:
			p.added = append(p.added, rule.ID)
		case rule.Provenance.CreatedVia == "default":
			p.preset = append(p.preset, rule.Resources...)
		default:
			p.added = append(p.added, rule.Resources...)
		}
		if scoped {
			p.scoped[name] = own
		}
	}
	return p, nil
}

// patterns spells hosts as sbx does, where a wildcard does not cover the domain itself.
func patterns(host string) []string {
	if domain, wildcard := strings.CutPrefix(host, "*."); wildcard {
		return []string{domain, "**." + domain}
	}
	return []string{host}
}

// hostNames are what sbx calls the host's loopback.
var hostNames = []string{"localhost", "host.docker.internal"}

// notPublic is what the open tier leaves out, beside hostNames.
var notPublic = []string{
	"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
	"192.168.0.0/16", "168.63.129.16/32", "::1/128", "fc00::/7", "fe80::/10",
}

// namedRules lists the rules that acq's own gateway would honour, and apart from them the host's ports that it would refuse all the same.
func (p hostPolicy) namedRules(n spec.Network, tunnel bool) (named []netrule.Rule, refused []string) {
	var all []netrule.Rule
	if len(p.preset) == 0 {
		all = slices.Clone(n.Baseline)
	}
	for _, allowed := range n.Allow {
		all = append(all, allowed.Rule)
	}
	for _, rule := range all {
		honoured := policy.Check(n, tunnel, strings.TrimPrefix(rule.Target(), "*."), rule.Port()).Allowed
		for _, name := range hostNames {
			if rule.MatchesName(name) && !policy.CheckAnswer(n, tunnel, name, rule.Port(), netip.IPv6Loopback()).Allowed {
				refused, honoured = append(refused, fmt.Sprint(name, ":", rule.Port())), honoured && rule.Target() != name
			}
		}
		if honoured {
			named = append(named, rule)
		}
	}
	return named, refused
}

// rulesFor gives a machine its network on top of the host-wide policy.
func (p hostPolicy) rulesFor(m spec.Machine, tunnel bool) rules {
	named, deny := p.namedRules(m.Network, tunnel)
	var allow, closed []string
	if m.Network.Tier == spec.Open {
		allow, closed = []string{everything}, slices.Concat(hostNames, notPublic)
	} else {
		for _, rule := range named {
			allow = append(allow, patterns(string(rule))...)
		}
	}
	// Where more is allowed than is named, a secret could go out as plain HTTP.
	if m.Network.Tier == spec.Open || len(p.preset) > 0 {
		for _, secret := range m.Secrets {
			for _, host := range secret.Hosts {
				closed = append(closed, string(host.OnPort(80)))
			}
		}
	}
	for _, text := range closed {
		denied, _ := netrule.Parse(text) // These are well formed.
		// A deny would outrank what the file names, too.
		if !slices.ContainsFunc(named, func(r netrule.Rule) bool {
			return denied.Covers(r) || denied.Port() != 80 && denied.OnPort(r.Port()).Covers(r)
		}) {
			deny = append(deny, patterns(text)...)
		}
	}
	return rules{allow: without(allow, deny), deny: sortedSet(deny)}
}

// reachOf lists all that a machine is allowed, by its own rules or the host's.
func (p hostPolicy) reachOf(m spec.Machine, tunnel bool) []string {
	return slices.Concat(p.preset, p.added, p.rulesFor(m, tunnel).allow)
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func without(items, others []string) []string {
	return slices.DeleteFunc(sortedSet(items), func(item string) bool { return slices.Contains(others, item) })
}

// callsTo lists the calls that turn a sandbox's rules into wanted. Those that allow come last.
func (r rules) callsTo(wanted rules, name string) (calls [][]string) {
	add := func(verb string, resources []string, flags ...string) {
		if len(resources) > 0 {
			calls = append(calls, slices.Concat([]string{"policy", verb, "network", "--sandbox", name}, flags, []string{strings.Join(resources, ",")}))
		}
	}
	for _, id := range r.others {
		add("rm", []string{id}, "--force", "--id")
	}
	add("rm", append(without(r.allow, wanted.allow), without(r.deny, wanted.deny)...), "--force", "--resource")
	add("deny", without(wanted.deny, r.deny))
	add("allow", without(wanted.allow, r.allow))
	return calls
}

// policy asks sbx once, and after that only if afresh.
func (d *driver) policy(ctx context.Context, afresh bool) (hostPolicy, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.known == nil || afresh {
		stored, err := list[storedRule](ctx, d.sbx, "rules", "policy", "ls", "--include-inactive")
		if err != nil {
			return hostPolicy{}, err
		}
		read, err := readPolicy(stored)
		if err != nil {
			return read, err
		}
		d.known = &read
	}
	return *d.known, nil
}

// noteRules keeps what is known of the policy true after a change.
func (d *driver) noteRules(name string, now rules) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.known.scoped = maps.Clone(d.known.scoped)
	d.known.scoped[name] = now
}

// setRules tries again from a new listing, since a rule may have come or gone while the user read the plan.
func (d *driver) setRules(ctx context.Context, name string, m spec.Machine, tunnel bool) (failure error) {
	for _, afresh := range []bool{false, true} {
		host, err := d.policy(ctx, afresh)
		if err != nil {
			return err
		}
		wanted := host.rulesFor(m, tunnel)
		failure = nil
		for _, call := range host.scoped[name].callsTo(wanted, name) {
			if failure == nil {
				failure = d.sbx.Do(ctx, call...)
			}
		}
		if failure == nil {
			d.noteRules(name, wanted)
			break
		}
	}
	return failure
}

package project

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"acq/kits/netrule"
	"acq/kits/suggest"
	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/expr"
)

// A tier is a built-in tier, or a custom one and what it extends.
type tier struct {
	name    string
	base    spec.Tier
	allow   []netrule.Rule
	extends *tier
	// block is nil for a built-in tier.
	block *blocks.Block
}

func (l *loader) readTiers() {
	l.tiers = map[string]*tier{}
	for _, builtin := range spec.Tiers() {
		l.tiers[string(builtin)] = &tier{name: string(builtin), base: builtin}
	}
	var order []*tier
	for _, block := range l.root.Of("tier") {
		if l.tiers[block.Label] != nil {
			l.scope.Errorf(block.At, "Invalid name", "%q is a built-in tier. Choose another name, and write extends = %[1]q.", block.Label)
			continue
		}
		t := &tier{name: block.Label, block: block, extends: l.tiers[string(spec.Strict)]}
		l.tiers[t.name], order = t, append(order, t)
	}
	for _, t := range order {
		scope := l.scope.In(t.block.String())
		t.allow = expr.ParseEach(scope.List(t.block, "allow"), netrule.Parse)
		if parent, ok := referred(scope.Get(t.block, "extends"), "tier", l.tiers); ok {
			t.extends = parent
		}
	}
	visiting := map[*tier]bool{}
	var settle func(t *tier) spec.Tier
	settle = func(t *tier) spec.Tier {
		if t.base == "" && visiting[t] {
			l.scope.Errorf(t.block.At, "Tiers form a cycle", "tier.%s extends itself, through tier.%s. Let one of them extend a built-in tier.", t.name, t.extends.name)
			t.extends, t.base = nil, spec.Strict
		} else if t.base == "" {
			visiting[t] = true
			t.base = settle(t.extends)
		}
		return t.base
	}
	for _, t := range order {
		settle(t)
	}
}

func (l *loader) readSecrets() {
	l.secrets = map[string]spec.Secret{}
	for _, block := range l.root.Of("secret") {
		scope := l.scope.In(block.String())
		secret, builtin := spec.BuiltinSecret(block.Label)
		secret.Name = block.Label
		secret.Optional, _ = scope.Get(block, "optional").Bool()
		env, hosts := scope.Get(block, "env"), scope.Get(block, "hosts")
		if name, ok := env.Text(); ok && !env.Fail(spec.CheckSecretEnv(name)) {
			secret.Env = name
		}
		// Written hosts replace the built-in ones, so a token for an enterprise host goes nowhere else.
		if hosts.Present() {
			items := scope.List(block, "hosts")
			secret.Hosts = sortedSet(expr.ParseEach(items, parseSecretHost))
			if len(items) == 0 && hosts.Raw.CanIterateElements() {
				hosts.Errorf("A secret needs at least one host to be sent to.")
			}
		}
		if !builtin && (env.Raw.IsNull() || hosts.Raw.IsNull()) {
			scope.Errorf(block.At, "Incomplete secret", "%q is not a built-in service, so it needs both env and hosts. %s",
				block.Label, strings.Replace(suggest.Hint(block.Label, spec.BuiltinSecretNames()), "Choose from", "Built in are", 1))
		}
		l.secrets[secret.Name] = secret
	}
}

func parseSecretHost(text string) (netrule.Rule, error) {
	rule, err := netrule.Parse(text)
	if rule.IsCIDR() {
		return "", errors.New("a secret is sent to hosts whose certificate names them, so it cannot have a CIDR")
	}
	return rule, err
}

// network gathers a sandbox's rules. Where several sources have one, the first here is named as its reason.
func (i instance) network(pins pins, listed []*kit, secrets []spec.Secret) spec.Network {
	network := spec.Network{Tier: i.tier.base}
	if network.Tier == spec.Balanced {
		network.Baseline = pins.baseline
	}
	add := func(from string, rules []netrule.Rule) {
		for _, rule := range rules {
			network.Allow = append(network.Allow, spec.Allowed{Rule: rule, Private: from == "allow_private", From: from})
		}
	}
	for _, attribute := range []string{"allow_private", "allow"} {
		add(attribute, expr.ParseEach(i.scope.List(i.block, attribute), netrule.Parse))
	}
	for t := i.tier; t != nil; t = t.extends {
		add("tier."+t.name, t.allow)
	}
	if agent, _, known := i.knownAgent(); known {
		add("agent."+agent.Name, pins.agents[agent.Name].Hosts)
	}
	for _, k := range listed {
		add("kit."+k.Name, k.Allow)
	}
	for _, secret := range secrets {
		add("secret."+secret.Name, secret.Hosts)
	}
	slices.SortStableFunc(network.Allow, func(a, b spec.Allowed) int { return strings.Compare(string(a.Rule), string(b.Rule)) })
	network.Allow = slices.CompactFunc(network.Allow, func(a, b spec.Allowed) bool { return a.Rule == b.Rule })
	return network
}

// networkNotes points out what is asked of the network and will not be given.
func networkNotes(network spec.Network, listed []*kit) []string {
	var notes []string
	for _, allowed := range network.Allow {
		if prefix, ok := allowed.Rule.Addresses(); ok && !allowed.Private && (prefix.Addr().IsPrivate() || prefix.Addr().IsLoopback()) {
			notes = append(notes, fmt.Sprintf("%s (from %s) is not a public address, and is refused unless it is in allow_private", allowed.Rule, allowed.From))
		}
	}
	for _, k := range listed {
		if slices.Index(spec.Tiers(), k.tier) > slices.Index(spec.Tiers(), network.Tier) {
			notes = append(notes, fmt.Sprintf("kit.%s expects the %s tier, and gets the sandbox's, which is %s", k.Name, k.tier, network.Tier))
		}
	}
	return notes
}

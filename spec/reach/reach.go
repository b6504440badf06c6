// Package reach compares what two versions of a project let their agents reach. It goes by meaning, not by text.
package reach

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"acq/kits/netrule"
	"acq/spec"
)

// A Kind is a way in which a sandbox reaches something.
type Kind string

// The kinds, each with the form of its subject.
const (
	Sandbox     Kind = "sandbox"      // empty
	Isolation   Kind = "isolation"    // empty
	Driver      Kind = "driver"       // empty
	Tier        Kind = "tier"         // empty
	Host        Kind = "host"         // the rule
	PrivateHost Kind = "private_host" // the rule
	Secret      Kind = "secret"       // its name
	Mount       Kind = "mount"        // the host path
	Read        Kind = "read"         // the host path
	Socket      Kind = "socket"       // the host path
	HostPort    Kind = "host_port"    // the host's port number
	SSHAgent    Kind = "ssh_agent"    // empty
	Image       Kind = "image"        // empty
	Kit         Kind = "kit"          // its name
	Agent       Kind = "agent"        // its name
	// Incomparable is reach that differs between machines. Its subject is the attribute.
	Incomparable Kind = "incomparable"
)

// An Effect is what a change does to reach.
type Effect string

// The effects.
const (
	Widens  Effect = "widens"
	Narrows Effect = "narrows"
	Neutral Effect = "neutral"
)

// A Change is one difference in a sandbox's reach.
type Change struct {
	Effect  Effect `json:"effect"`
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject,omitempty"`
	// From and To are the values of what has more states than there and not there.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Via is what brings a host, as in [spec.Allowed.From].
	Via string `json:"via,omitempty"`
	// Hosts are where a secret goes, or what a tier brings, that it did not before; or no longer, if it narrows.
	Hosts []netrule.Rule `json:"hosts,omitempty"`
}

// A Difference is how one sandbox changed.
type Difference struct {
	Name    string
	Changes []Change
}

// A Comparer tells changes apart.
type Comparer struct {
	// IsVM reports whether a driver gives each sandbox a kernel of its own.
	IsVM func(driver string) bool
}

// Compare returns the sandboxes that changed, sorted by name.
func (c Comparer) Compare(before, after []spec.Sandbox, moves []spec.Move) []Difference {
	left, former := map[string]spec.Sandbox{}, map[string][]string{}
	for _, sandbox := range before {
		left[sandbox.Name] = sandbox
	}
	for _, move := range moves {
		former[move.To] = append(former[move.To], move.From)
	}
	var all []Difference
	for _, now := range after {
		var changes []Change
		existed, seen := false, map[string]bool{}
		// A chain of moves can join several sandboxes, and which of them a machine has is not known.
		for _, name := range append([]string{now.Name}, former[now.Name]...) {
			old, found := left[name]
			if !found {
				continue
			}
			delete(left, name)
			existed = true
			for _, change := range append(when(name != now.Name, Change{Effect: Neutral, Kind: Sandbox, From: name, To: now.Name}), c.sandbox(old, now)...) {
				key := fmt.Sprintf("%q", change)
				changes, seen[key] = append(changes, when(!seen[key], change)...), true
			}
		}
		if !existed {
			changes = append([]Change{{Effect: Widens, Kind: Sandbox, To: "new"}}, c.sandbox(spec.Sandbox{Isolation: now.Isolation, Driver: now.Driver}, now)...)
		}
		if len(changes) > 0 {
			all = append(all, Difference{now.Name, changes})
		}
	}
	for name := range left {
		all = append(all, Difference{name, []Change{{Effect: Narrows, Kind: Sandbox, To: "removed"}}})
	}
	slices.SortFunc(all, func(a, b Difference) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func (c Comparer) sandbox(old, now spec.Sandbox) []Change {
	a, b := old.Machine, now.Machine
	return slices.Concat(
		c.isolation(old, now), network(a.Network, b.Network), secrets(a.Secrets, b.Secrets), mounts(a.Workspaces, b.Workspaces),
		bothWays(old.Grants, now.Grants, reads),
		bothWays(a.Sockets, b.Sockets, added(Socket, func(s spec.Socket) string { return s.Host })),
		bothWays(a.HostPorts, b.HostPorts, added(HostPort, func(p spec.HostPort) string { return strconv.Itoa(int(p.Host)) })),
		bothWays(a.SSHAgent, b.SSHAgent, func(had, has bool) []Change { return when(has && !had, Change{Kind: SSHAgent}) }),
		image(a, b), agent(old.Setup, now.Setup), gitKits(old.Setup.Kits, now.Setup.Kits),
	)
}

// bothWays takes what now has beyond old as widening, and what old has beyond now as narrowing.
func bothWays[T any](old, now T, beyond func(had, has T) []Change) []Change {
	changes := beyond(old, now)
	gained := len(changes)
	changes = append(changes, beyond(now, old)...)
	for i := range changes {
		changes[i].Effect = widensIf(i < gained)
	}
	return changes
}

func widensIf(wider bool) Effect {
	if wider {
		return Widens
	}
	return Narrows
}

func when(condition bool, change Change) []Change {
	if !condition {
		return nil
	}
	return []Change{change}
}

// added compares lists of which only each item's subject matters.
func added[T any](kind Kind, subject func(T) string) func(had, has []T) []Change {
	return func(had, has []T) (changes []Change) {
		known := map[string]bool{}
		for i, item := range slices.Concat(had, has) {
			changes = append(changes, when(i >= len(had) && !known[subject(item)], Change{Kind: kind, Subject: subject(item)})...)
			known[subject(item)] = true
		}
		return changes
	}
}

func (c Comparer) isolation(old, now spec.Sandbox) []Change {
	changes := when(old.Isolation != now.Isolation, Change{
		Effect: widensIf(old.Isolation == spec.VM), Kind: Isolation, From: cmp.Or(string(old.Isolation), "any"), To: cmp.Or(string(now.Isolation), "any"),
	})
	// A choice that is left open falls on a VM where one is usable.
	strength := func(driver string) int {
		switch {
		case now.Isolation == spec.VM || c.IsVM(driver):
			return 2
		case driver == "":
			return 1
		}
		return 0
	}
	effect := Neutral
	if a, b := strength(old.Driver), strength(now.Driver); a != b {
		effect = widensIf(b < a)
	}
	return append(changes, when(old.Driver != now.Driver, Change{Effect: effect, Kind: Driver, From: cmp.Or(old.Driver, "any"), To: cmp.Or(now.Driver, "any")})...)
}

package spec

import (
	"cmp"
	"slices"
	"strings"

	"acq/kits/netrule"
)

// GrantTunnel accepts answers in 100.64.0.0/10. It has no subject, and holds for the machine.
const GrantTunnel GrantKind = "tunnel"

// SecretGrant lets a secret go to one host.
func SecretGrant(name string, host netrule.Rule) Grant {
	return Grant{GrantSecret, name + " -> " + string(host)}
}

// String gives the kind and then the subject.
func (g Grant) String() string { return strings.TrimSpace(string(g.Kind) + " " + g.Subject) }

// SortGrants sorts grants in place, and returns each once.
func SortGrants(grants []Grant) []Grant {
	slices.SortFunc(grants, func(a, b Grant) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject)) })
	return slices.Compact(grants)
}

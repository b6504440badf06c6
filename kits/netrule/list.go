package netrule

import (
	"strconv"
	"strings"
)

// Covers reports whether r allows all that other does.
func (r Rule) Covers(other Rule) bool {
	if r.Port() != other.Port() {
		return false
	}
	if inner, isAddress := other.Addresses(); isAddress {
		outer, isAddress := r.Addresses()
		return isAddress && outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
	}
	domain, wildcard := strings.CutPrefix(other.Target(), "*.")
	return r.MatchesName(domain) && (!wildcard || r[0] == '*')
}

// OnPort returns the rule for the same target and another port.
func (r Rule) OnPort(port uint16) Rule {
	return r[:strings.LastIndex(string(r), ":")+1] + Rule(strconv.Itoa(int(port)))
}

// Join lists rules for people.
func Join(rules []Rule) string {
	texts := make([]string, len(rules))
	for i, rule := range rules {
		texts[i] = string(rule)
	}
	return strings.Join(texts, ", ")
}

// Package netrule parses and matches the entries of an allow-list.
package netrule

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// DefaultPort is the port of a rule that names none.
const DefaultPort = 443

// A Rule allows one TCP port on a host name, a domain ("*.example.org"), an address or a CIDR.
// It is the canonical "target:port" that [Parse] returns, so equal rules are equal strings.
type Rule string

var hostNames = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.VerifyDNSLength(true), idna.BidiRule())

// Parse reads a rule as people write it.
func Parse(text string) (Rule, error) {
	text = strings.TrimSpace(text)
	// No script needs more than four bytes for a character, and encoding a long name takes quadratic time.
	if len(text) > 4*256 {
		return "", errors.New("a host name is at most 253 characters long")
	}
	if _, rest, isURL := strings.Cut(text, "://"); isURL {
		host, _, _ := strings.Cut(rest, "/")
		return "", fmt.Errorf("this is a URL; write only the host, such as %q", host[strings.LastIndex(host, "@")+1:])
	}
	target, port, err := splitPort(text)
	if err != nil {
		return "", err
	}
	if target, err = canonicalTarget(target); err != nil {
		return "", err
	}
	if strings.Contains(target, ":") {
		target = "[" + target + "]"
	}
	return Rule(target + ":" + strconv.Itoa(int(port))), nil
}

func splitPort(text string) (target string, port uint16, err error) {
	colon := strings.LastIndex(text, ":")
	bracketed := strings.HasPrefix(text, "[")
	bareIPv6 := !bracketed && strings.Count(text, ":") > 1
	target, port = text, DefaultPort
	if colon >= 0 && !bareIPv6 && !strings.HasSuffix(text, "]") {
		number, err := strconv.ParseUint(text[colon+1:], 10, 16)
		if err != nil || number == 0 {
			return "", 0, fmt.Errorf("%q is not a port from 1 to 65535", text[colon+1:])
		}
		target, port = text[:colon], uint16(number)
	}
	if bracketed && strings.HasSuffix(target, "]") {
		target = target[1 : len(target)-1]
	}
	return target, port, nil
}

func canonicalTarget(target string) (string, error) {
	if addr, err := netip.ParseAddr(target); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	if strings.Contains(target, "/") {
		prefix, err := netip.ParsePrefix(target)
		if err != nil {
			return "", errors.New("a rule names a host, an address or a CIDR, and has no path")
		}
		if prefix != prefix.Masked() {
			return "", fmt.Errorf("the CIDR has bits set past its length; write %q", prefix.Masked())
		}
		return prefix.String(), nil
	}
	domain, wildcard := strings.CutPrefix(target, "*.")
	if strings.Contains(domain, "*") {
		return "", errors.New(`a wildcard stands only at the start, as in "*.example.org"`)
	}
	name, err := HostName(domain)
	if err != nil || !wildcard {
		return name, err
	}
	if !strings.Contains(name, ".") {
		return "", errors.New(`a wildcard cannot cover a whole top-level domain; name one below it, as in "*.example.org"`)
	}
	return "*." + name, nil
}

// HostName returns a DNS name in lower-case ASCII, without a final dot.
func HostName(text string) (string, error) {
	name, err := hostNames.ToASCII(strings.TrimSuffix(text, "."))
	lastLabel := name[strings.LastIndex(name, ".")+1:]
	if err != nil || !utf8.ValidString(text) ||
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" ||
		strings.Trim(lastLabel, "0123456789") == "" {
		return "", fmt.Errorf("%q is not a host name or an IP address", text)
	}
	return name, nil
}

// Target is the rule without its port.
func (r Rule) Target() string {
	return strings.Trim(string(r[:max(strings.LastIndex(string(r), ":"), 0)]), "[]")
}

// Port is the TCP port that the rule allows.
func (r Rule) Port() uint16 {
	port, _ := strconv.ParseUint(string(r[strings.LastIndex(string(r), ":")+1:]), 10, 16)
	return uint16(port)
}

// IsCIDR reports whether the rule names a range of addresses.
func (r Rule) IsCIDR() bool { return strings.Contains(string(r), "/") }

// Addresses returns the addresses of a rule that names an address or a CIDR.
func (r Rule) Addresses() (netip.Prefix, bool) {
	if r.IsCIDR() {
		prefix, err := netip.ParsePrefix(r.Target())
		return prefix, err == nil
	}
	addr, err := netip.ParseAddr(r.Target())
	return netip.PrefixFrom(addr, addr.BitLen()), err == nil
}

// MatchesName reports whether the rule covers a name from [HostName], on any port.
// A wildcard covers its domain and names at any depth below it.
func (r Rule) MatchesName(name string) bool {
	domain, wildcard := strings.CutPrefix(r.Target(), "*.")
	return name == domain || wildcard && strings.HasSuffix(name, "."+domain)
}

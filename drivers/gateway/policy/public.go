package policy

import (
	"net/netip"
	"slices"
	"sync"
)

type addressRanges struct {
	tunnel, nat64, globalIPv6 netip.Prefix
	notPublic                 []netip.Prefix
}

var ranges = sync.OnceValue(func() addressRanges {
	r := addressRanges{
		tunnel:     netip.MustParsePrefix("100.64.0.0/10"),
		nat64:      netip.MustParsePrefix("64:ff9b::/96"),
		globalIPv6: netip.MustParsePrefix("2000::/3"),
	}
	for _, text := range []string{
		"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", // This machine and its link.
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", // Private networks.
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // Documentation.
		"192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "2001::/23", "2002::/16", // Protocols, relays and benchmarks.
		"224.0.0.0/3",                            // Multicast, reserved and broadcast.
		"100.100.100.200/32", "168.63.129.16/32", // Cloud metadata services outside the ranges above.
	} {
		r.notPublic = append(r.notPublic, netip.MustParsePrefix(text))
	}
	return r
})

// IsTunnel reports whether an address is in 100.64.0.0/10, where corporate tunnels answer.
func IsTunnel(addr netip.Addr) bool { return ranges().tunnel.Contains(addr.Unmap()) }

// reachable reports whether an address may be reached without allow_private.
func reachable(addr netip.Addr, tunnel bool) bool {
	r := ranges()
	if r.nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	switch {
	case slices.ContainsFunc(r.notPublic, func(p netip.Prefix) bool { return p.Contains(addr) }):
		return false
	case IsTunnel(addr):
		return tunnel
	}
	return addr.Is4() || r.globalIPv6.Contains(addr)
}

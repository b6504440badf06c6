//go:build linux

package guestnet

import (
	"errors"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"acq/drivers/gateway/dns"
	"acq/drivers/gateway/splice"
)

// Both namespaces are new, so these interface indexes are free. If the link's two ends had the same one,
// the kernel would take up to a second to notice its carrier, and drop packets meanwhile.
const (
	loopbackIndex = 1
	guestIndex    = 100
	gatewayIndex  = 101
)

const (
	linkMTU      = 65520
	vethInfoPeer = 1
	create       = unix.NLM_F_CREATE | unix.NLM_F_EXCL
)

// A subnet joins a guest and its gateway in one address family.
type subnet struct {
	family         uint8
	gateway, guest netip.Addr
}

func subnets() (ipv4, ipv6 subnet) {
	gateway4, gateway6 := netip.MustParseAddr(dns.Server), netip.MustParseAddr("fd61:6371::1")
	return subnet{unix.AF_INET, gateway4, gateway4.Next()}, subnet{unix.AF_INET6, gateway6, gateway6.Next()}
}

// connect joins the two namespaces. The guest sends everything to the gateway, where every address is local.
func connect(guest, gateway netlink, guestNamespace int) error {
	peer := attribute(vethInfoPeer, linkEnd("eth0", guestIndex), attribute(unix.IFLA_NET_NS_FD, native(uint32(guestNamespace))))
	pair := message(unix.RTM_NEWLINK, create, linkEnd("guest", gatewayIndex),
		nested(unix.IFLA_LINKINFO, text(unix.IFLA_INFO_KIND, "veth"), nested(unix.IFLA_INFO_DATA, peer)))
	if err := gateway.send(pair, raise(loopbackIndex), raise(gatewayIndex)); err != nil {
		return err
	}
	ipv4, ipv6 := subnets()
	if err := errors.Join(guest.send(raise(loopbackIndex), raise(guestIndex)), ipv4.configure(guest, gateway)); err != nil {
		return err
	}
	_ = ipv6.configure(guest, gateway) // Names need only IPv4, and a host may have IPv6 turned off.
	return nil
}

func linkEnd(name string, index int32) []byte {
	return slices.Concat(native(unix.IfInfomsg{Index: index}), text(unix.IFLA_IFNAME, name), attribute(unix.IFLA_MTU, native(uint32(linkMTU))),
		attribute(unix.IFLA_NUM_TX_QUEUES, native(uint32(1))), attribute(unix.IFLA_NUM_RX_QUEUES, native(uint32(1))))
}

func raise(index int32) []byte {
	return message(unix.RTM_NEWLINK, 0, native(unix.IfInfomsg{Index: index, Flags: unix.IFF_UP, Change: unix.IFF_UP}))
}

func (s subnet) configure(guest, gateway netlink) error {
	return errors.Join(
		gateway.send(s.address(s.gateway, gatewayIndex), s.defaultRoute(unix.RTN_LOCAL, unix.RT_SCOPE_HOST, loopbackIndex, nil)),
		guest.send(s.address(s.guest, guestIndex), s.defaultRoute(unix.RTN_UNICAST, unix.RT_SCOPE_UNIVERSE, guestIndex, attribute(unix.RTA_GATEWAY, s.gateway.AsSlice()))))
}

func (s subnet) address(addr netip.Addr, device uint32) []byte {
	header := unix.IfAddrmsg{Family: s.family, Prefixlen: uint8(addr.BitLen() - 2), Flags: unix.IFA_F_NODAD, Index: device}
	return message(unix.RTM_NEWADDR, create, native(header), attribute(unix.IFA_LOCAL, addr.AsSlice()))
}

func (s subnet) defaultRoute(kind, scope uint8, device uint32, via []byte) []byte {
	header := unix.RtMsg{Family: s.family, Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_BOOT, Scope: scope, Type: kind}
	metrics := nested(unix.RTA_METRICS, text(unix.RTAX_CC_ALGO, splice.CongestionControl))
	return message(unix.RTM_NEWROUTE, create, native(header), attribute(unix.RTA_OIF, native(device)), metrics, via)
}

//go:build linux

package guestnet

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Attributes of the tproxy expression, which x/sys lacks.
const (
	tproxyFamily       = 1
	tproxyPortRegister = 3
)

// divert hands every TCP connection that enters the calling thread's namespace to the listener on a port,
// with its destination unchanged. In the words of nft, it adds this rule to a prerouting chain:
//
//	meta l4proto tcp tproxy to :PORT
func divert(port uint16) error {
	filter, err := openNetlink(unix.NETLINK_NETFILTER)
	if err != nil {
		return err
	}
	// Closing waits until the kernel has retired the previous rule set, which takes longer than a whole boot.
	defer func() { go filter.close() }()

	const table, chain = "acq", "divert"
	batch := []byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, unix.NFNL_SUBSYS_NFTABLES}
	return filter.send(
		message(unix.NFNL_MSG_BATCH_BEGIN, 0, batch),
		add(unix.NFT_MSG_NEWTABLE, text(unix.NFTA_TABLE_NAME, table)),
		add(unix.NFT_MSG_NEWCHAIN, text(unix.NFTA_CHAIN_TABLE, table), text(unix.NFTA_CHAIN_NAME, chain), text(unix.NFTA_CHAIN_TYPE, "filter"),
			nested(unix.NFTA_CHAIN_HOOK, number(unix.NFTA_HOOK_HOOKNUM, unix.NF_INET_PRE_ROUTING), number(unix.NFTA_HOOK_PRIORITY, 0))),
		add(unix.NFT_MSG_NEWRULE, text(unix.NFTA_RULE_TABLE, table), text(unix.NFTA_RULE_CHAIN, chain), nested(unix.NFTA_RULE_EXPRESSIONS,
			expression("meta", number(unix.NFTA_META_KEY, unix.NFT_META_L4PROTO), number(unix.NFTA_META_DREG, unix.NFT_REG_1)),
			expression("cmp", number(unix.NFTA_CMP_SREG, unix.NFT_REG_1), number(unix.NFTA_CMP_OP, unix.NFT_CMP_EQ),
				data(unix.NFTA_CMP_DATA, []byte{unix.IPPROTO_TCP})),
			expression("immediate", number(unix.NFTA_IMMEDIATE_DREG, unix.NFT_REG_1),
				data(unix.NFTA_IMMEDIATE_DATA, binary.BigEndian.AppendUint16(nil, port))),
			expression("tproxy", number(tproxyFamily, unix.NFPROTO_UNSPEC), number(tproxyPortRegister, unix.NFT_REG_1)))),
		message(unix.NFNL_MSG_BATCH_END, 0, batch))
}

func add(kind uint16, attributes ...[]byte) []byte {
	header := []byte{unix.NFPROTO_INET, unix.NFNETLINK_V0, 0, 0}
	return message(unix.NFNL_SUBSYS_NFTABLES<<8|kind, unix.NLM_F_CREATE, append([][]byte{header}, attributes...)...)
}

func expression(name string, attributes ...[]byte) []byte {
	return nested(unix.NFTA_LIST_ELEM, text(unix.NFTA_EXPR_NAME, name), nested(unix.NFTA_EXPR_DATA, attributes...))
}

func number(kind uint16, value uint32) []byte {
	return attribute(kind, binary.BigEndian.AppendUint32(nil, value))
}

func data(kind uint16, value []byte) []byte {
	return nested(kind, attribute(unix.NFTA_DATA_VALUE, value))
}

package dns

import (
	"net/netip"
	"sync"
)

// Server is the address of a guest's resolver, which is also its router.
// Names get the addresses of 198.19.0.0/16. Both are in a range that the internet does not route.
const Server = "198.18.0.1"

const maxNames = 1 << 15

// Names gives each name an address of its own, so that a connection tells which name was meant.
// When all are taken, a name that has not been used lately loses its address.
type Names struct {
	mu    sync.Mutex
	slots []slot
	index map[string]int
	hand  int
}

type slot struct {
	name string
	used bool
}

// Address returns a name's address.
func (n *Names) Address(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	i, known := n.index[name]
	if !known {
		i = n.freeSlot()
		n.index[name] = i
	}
	n.slots[i] = slot{name: name, used: true}
	// Some programs take an address that ends in 0 or 255 for a network or a broadcast.
	return netip.AddrFrom4([4]byte{198, 19, byte(i / 254), byte(i%254 + 1)})
}

func (n *Names) freeSlot() int {
	if n.index == nil {
		n.index = map[string]int{}
	}
	if len(n.slots) < maxNames {
		n.slots = append(n.slots, slot{})
		return len(n.slots) - 1
	}
	for ; n.slots[n.hand].used; n.hand = (n.hand + 1) % maxNames {
		n.slots[n.hand].used = false
	}
	delete(n.index, n.slots[n.hand].name)
	return n.hand
}

// Name is the inverse of [Names.Address].
func (n *Names) Name(addr netip.Addr) (string, bool) {
	if !addr.Is4() {
		return "", false
	}
	b := addr.As4()
	i := int(b[2])*254 + int(b[3]) - 1
	n.mu.Lock()
	defer n.mu.Unlock()
	if b[0] != 198 || b[1] != 19 || b[3] == 0 || b[3] == 255 || i >= len(n.slots) {
		return "", false
	}
	n.slots[i].used = true
	return n.slots[i].name, true
}

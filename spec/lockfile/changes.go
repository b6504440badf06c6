package lockfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Change is one difference between two locks.
type Change struct {
	Sign   Sign
	Entry  Entry
	Detail string
}

// A Sign says what became of an entry.
type Sign string

// The signs.
const (
	Added   Sign = "+"
	Moved   Sign = "~"
	Dropped Sign = "-"
)

func (c Change) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", c.Sign, c.Entry, c.Detail))
}

// Changes describes how after differs from before.
func Changes(before, after Lock) []Change {
	var all []Change
	for _, kind := range kinds {
		all = append(all, kind.changes(before, after)...)
	}
	return all
}

func (k Kind[K, V]) changes(before, after Lock) []Change {
	var all []Change
	for _, key := range slices.Sorted(maps.Keys(k.In(after))) {
		pin := k.In(after)[key]
		switch old, existed := k.In(before)[key]; {
		case !existed:
			all = append(all, Change{Added, k.Entry(key), "(" + k.describe(pin) + ")"})
		case k.differ != nil:
			for _, difference := range k.differ(old, pin) {
				all = append(all, Change{Moved, k.Entry(key), difference})
			}
		case k.encode(old) != k.encode(pin):
			all = append(all, Change{Moved, k.Entry(key), k.describe(old) + " -> " + k.describe(pin)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(k.In(before))) {
		if _, kept := k.In(after)[key]; !kept {
			all = append(all, Change{Sign: Dropped, Entry: k.Entry(key)})
		}
	}
	return all
}

package lockfile

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"acq/spec/blocks"
	"acq/spec/expr"
)

// An Entry names one pin.
type Entry struct{ Kind, Key string }

// String names the entry as its block does.
func (e Entry) String() string { return fmt.Sprintf("%s %q", e.Kind, e.Key) }

// A Kind is one type of block in the lockfile: its keys K, its pins V, and how they are written.
type Kind[K ~string, V any] struct {
	// format is the first that has this kind.
	format int
	schema blocks.Schema
	field  func(*Lock) *map[K]V
	parse  func(expr.Scope, *blocks.Block) V
	// encode returns the lines inside the block.
	encode   func(V) string
	describe func(V) string
	// differ, unless it is nil, words a move in place of "FROM -> TO".
	differ func(from, to V) []string
}

// Entry names the pin of key.
func (k Kind[K, V]) Entry(key K) Entry { return Entry{k.schema.Type, string(key)} }

// In returns the pins of this kind in a lock from [New], [Parse] or [Lock.Clone], to read or change.
func (k Kind[K, V]) In(l Lock) map[K]V { return *k.field(&l) }

// A section is a [Kind] of any keys and pins.
type section interface {
	shape() blocks.Schema
	// needs returns the format that l's pins of this kind need, or 0 if it has none.
	needs(l Lock) int
	detach(*Lock)
	keep(l Lock, wanted func(Entry) bool)
	read(l Lock, scope expr.Scope, root *blocks.Block)
	write(w io.Writer, l Lock)
	changes(before, after Lock) []Change
}

func (k Kind[K, V]) shape() blocks.Schema { return k.schema }

func (k Kind[K, V]) needs(l Lock) int { return min(len(k.In(l)), 1) * k.format }

func (k Kind[K, V]) detach(l *Lock) {
	own := map[K]V{}
	maps.Copy(own, k.In(*l))
	*k.field(l) = own
}

func (k Kind[K, V]) keep(l Lock, wanted func(Entry) bool) {
	maps.DeleteFunc(k.In(l), func(key K, _ V) bool { return !wanted(k.Entry(key)) })
}

func (k Kind[K, V]) read(l Lock, scope expr.Scope, root *blocks.Block) {
	for _, block := range root.Of(k.schema.Type) {
		k.In(l)[K(block.Label)] = k.parse(scope.In(block.String()), block)
	}
}

func (k Kind[K, V]) write(w io.Writer, l Lock) {
	for _, key := range slices.Sorted(maps.Keys(k.In(l))) {
		fmt.Fprintf(w, "\n%s %s {\n%s}\n", k.schema.Type, hclwrite.TokensForValue(cty.StringVal(string(key))).Bytes(), k.encode(k.In(l)[key]))
	}
}

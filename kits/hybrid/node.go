package hybrid

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"acq/kits"
	"acq/kits/suggest"
	"acq/kits/textfile"
)

// A node is a value in spec.yaml. It is absent when Node is nil. The tree is walked by hand, and not
// decoded, so that every error has its place and a scalar such as 0644 is seen as it was written.
type node struct {
	*yaml.Node
	name string
	// place is where errors point: the value, the alias that stands for it, or the mapping that lacks it.
	place  *yaml.Node
	reader *reader
}

// Aliases let a small file repeat its parts without end, so every visit is counted.
const (
	maxVisited = kits.MaxBytes / 2
	visitBytes = 128
)

func (r *reader) node(name string, written *yaml.Node) node {
	n := node{Node: written, name: name, place: written, reader: r}
	if written.Kind == yaml.AliasNode {
		n.Node = written.Alias
	}
	if r.visited += visitBytes + len(n.Value); r.visited > maxVisited {
		r.stop(n, fmt.Errorf("its aliases expand past the limit of %d MiB; repeat less", maxVisited>>20))
	}
	if r.stopped || n.ShortTag() == "!!null" {
		n.Node = nil
	}
	return n
}

func (n node) errorf(format string, args ...any) { n.fail(fmt.Errorf(format, args...)) }

// fail records err, unless it is nil, and reports whether it did.
func (n node) fail(err error) bool {
	const maxProblems = 200
	if r := n.reader; err != nil && !r.stopped {
		line, _ := textfile.Line(r.source, n.place.Line)
		if hint := textfile.Hint(line); hint != "" {
			err = fmt.Errorf("%s. %s", strings.TrimSuffix(err.Error(), "."), hint)
		}
		r.problems = append(r.problems, Problem{Line: n.place.Line, Column: n.place.Column, Field: n.name, Err: err})
		r.stopped = len(r.problems) == maxProblems
	}
	return err != nil
}

func (n node) is(kind yaml.Kind, wanted string) bool {
	if n.Node != nil && n.Kind != kind {
		n.errorf("this must be %s", wanted)
	}
	return n.Node != nil && n.Kind == kind
}

func (n node) required() node {
	if n.Node == nil || n.Kind == yaml.ScalarNode && strings.TrimSpace(n.Value) == "" {
		n.errorf("this field is required, and cannot be empty")
		n.Node = nil
	}
	return n
}

func (n node) text() (string, bool) {
	if !n.is(yaml.ScalarNode, "a single value") {
		return "", false
	}
	return n.Value, true
}

// literal is text for a value that a guest is given. YAML takes curly quotes for part of it, which is rarely meant.
func (n node) literal() (string, bool) {
	text, ok := n.text()
	if ok && n.Style == 0 && strings.IndexAny(text, "“‘") == 0 {
		n.errorf("this value starts with a quote that YAML does not know; if that belongs to the text, put straight quotes around it all")
	}
	return text, ok
}

func parse[T any](n node, read func(string) (T, error)) (T, bool) {
	var none T
	text, ok := n.text()
	if !ok {
		return none, false
	}
	value, err := read(text)
	if n.fail(err) {
		return none, false
	}
	return value, true
}

func (n node) oneOf(choices ...string) string {
	text, ok := n.text()
	if ok && !slices.Contains(choices, text) {
		n.errorf("%q is not a choice here. %s", text, suggest.Hint(text, choices))
		return ""
	}
	return text
}

func (n node) isTrue() bool {
	value, _ := parse(n, func(text string) (bool, error) {
		if !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
			return false, fmt.Errorf("%q is neither true nor false", text)
		}
		return strings.EqualFold(text, "true"), nil
	})
	return value
}

func (n node) port() (uint16, bool) {
	return parse(n, func(text string) (uint16, error) {
		number, err := strconv.ParseUint(text, 10, 16)
		if err != nil || number == 0 {
			return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
		}
		return uint16(number), nil
	})
}

func (n node) items() []node {
	if !n.is(yaml.SequenceNode, `a list, with "- " before each item`) {
		return nil
	}
	var items []node
	for i, item := range n.Content {
		if n.reader.stopped {
			break
		}
		items = append(items, n.reader.node(fmt.Sprintf("%s[%d]", n.name, i), item))
	}
	return items
}

// An entry is a key of a mapping. The key's node has the same name as its value's.
type entry struct{ key, value node }

func (n node) entries() []entry {
	if !n.is(yaml.MappingNode, `a mapping of "key: value" lines`) {
		return nil
	}
	var entries []entry
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := n.reader.node(n.name, pair[0]).required()
		text, ok := key.text()
		if !ok {
			continue
		}
		key.name = n.child(text)
		switch {
		case key.ShortTag() == "!!merge":
			key.errorf("acq does not expand merge keys; write the fields out")
		case seen[text]:
			key.errorf("this key is given twice; remove one")
		default:
			seen[text] = true
			entries = append(entries, entry{key, n.reader.node(key.name, pair[1])})
		}
	}
	return entries
}

func (n node) child(key string) string { return strings.TrimPrefix(n.name+"."+key, ".") }

// fields refuses keys other than the known ones, and returns a look-up for those.
func (n node) fields(known ...string) func(key string) node {
	entries := n.entries()
	for _, e := range entries {
		if !slices.Contains(known, e.key.Value) {
			e.key.errorf("hybrid/v1 has no such field. %s", suggest.Hint(e.key.Value, known))
		}
	}
	return func(key string) node {
		if i := slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == key }); i >= 0 {
			return entries[i].value
		}
		return node{name: n.child(key), place: n.place, reader: n.reader}
	}
}

// mappings returns the items of a list that are mappings, and refuses the others.
func (n node) mappings() []node {
	return slices.DeleteFunc(n.items(), func(item node) bool {
		return !item.required().is(yaml.MappingNode, `a mapping of "key: value" lines`)
	})
}

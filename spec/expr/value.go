package expr

import (
	"math/big"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"acq/kits/suggest"
)

// A Value is an evaluated expression with its place. Each reader returns false
// for a value that is null, unknown or wrong, and records an error for the last.
type Value struct {
	Raw cty.Value
	At  hcl.Range

	scope      Scope
	name       string
	expression hclsyntax.Expression
}

// An Entry is one key of a map.
type Entry struct {
	Key   string
	Value Value
}

// Errorf records that the value is wrong.
func (v Value) Errorf(detail string, args ...any) {
	v.scope.Errorf(v.At, "Invalid value for "+v.name, detail, args...)
}

// Fail records err, unless it is nil, and reports whether it did.
func (v Value) Fail(err error) bool {
	return err != nil && v.scope.Fail(v.At, "Invalid value for "+v.name, err)
}

// Present reports whether there is a value to read.
func (v Value) Present() bool { return v.Raw.IsKnown() && !v.Raw.IsNull() }

func (v Value) as(kind cty.Type, wanted string) (cty.Value, bool) {
	if !v.Present() {
		return cty.NilVal, false
	}
	converted, err := convert.Convert(v.Raw, kind)
	if err != nil {
		v.mismatch(wanted)
	}
	return converted, err == nil
}

func (v Value) mismatch(wanted string) {
	switch kind := v.Raw.Type(); {
	case kind == cty.String:
		v.Errorf("Expected %s, not the string %q.", wanted, v.Raw.AsString())
	case isList(kind):
		v.Errorf("Expected %s, not a list.", wanted)
	case isMap(kind):
		v.Errorf("Expected %s, not a map.", wanted)
	default:
		v.Errorf("Expected %s, not a %s.", wanted, kind.FriendlyName())
	}
}

// Text reads a string.
func (v Value) Text() (string, bool) {
	value, ok := v.as(cty.String, "a string")
	if !ok {
		return "", false
	}
	return value.AsString(), true
}

// Bool reads true or false.
func (v Value) Bool() (value, ok bool) {
	converted, ok := v.as(cty.Bool, "true or false")
	return ok && converted.True(), ok
}

// Int reads a whole number in a range.
func (v Value) Int(least, most int64) (int64, bool) {
	value, ok := v.as(cty.Number, "a number")
	if !ok {
		return 0, false
	}
	number, accuracy := value.AsBigFloat().Int64()
	if accuracy != big.Exact || number < least || number > most {
		v.Errorf("Write a whole number from %d to %d.", least, most)
		return 0, false
	}
	return number, true
}

// OneOf reads a string that is one of the choices.
func (v Value) OneOf(choices ...string) (string, bool) {
	text, ok := v.Text()
	if ok && !slices.Contains(choices, text) {
		v.Errorf("%q is not a choice for %s. %s", text, v.name, suggest.Hint(text, choices))
		return "", false
	}
	return text, ok
}

// Parse reads a string and hands it to parse.
func Parse[T any](v Value, parse func(string) (T, error)) (T, bool) {
	var none T
	text, ok := v.Text()
	if !ok {
		return none, false
	}
	parsed, err := parse(text)
	if v.Fail(err) {
		return none, false
	}
	return parsed, true
}

// ParseEach is [Parse] for every item. It leaves out those that are absent or wrong.
func ParseEach[T any](items []Value, parse func(string) (T, error)) []T {
	var all []T
	for _, item := range items {
		if parsed, ok := Parse(item, parse); ok {
			all = append(all, parsed)
		}
	}
	return all
}

// IsMap reports whether the value has keys.
func (v Value) IsMap() bool { return isMap(v.Raw.Type()) }

// Items reads a list or a set. Those of a literal list each have their own place.
func (v Value) Items() []Value {
	if !v.Present() {
		return nil
	}
	if !isList(v.Raw.Type()) {
		v.mismatch("a list in [brackets]")
		return nil
	}
	written, _ := elementsOf(v.expression)
	items := make([]Value, 0, v.Raw.LengthInt())
	for i, raw := range v.Raw.AsValueSlice() {
		item := v.part(raw, nil)
		if i < len(written) {
			item = v.part(raw, written[i].ValueExpr)
		}
		if raw.IsNull() {
			item.Errorf("The list holds a null. Remove it, or use compact().")
		}
		items = append(items, item)
	}
	return items
}

// Entries reads a map, sorted by key.
func (v Value) Entries() []Entry {
	if !v.Present() {
		return nil
	}
	if !v.IsMap() {
		v.mismatch(`a map, such as { NAME = "value" }`)
		return nil
	}
	written, _ := elementsOf(v.expression)
	places := make(map[string]hclsyntax.Expression, len(written))
	for _, item := range written {
		key, _ := item.KeyExpr.Value(v.scope.context)
		if key.Type() != cty.String || !key.IsKnown() || key.IsNull() {
			continue
		}
		if places[key.AsString()] != nil {
			v.scope.Errorf(item.KeyExpr.Range(), "Duplicate key", "%q is set twice in %s. Remove one of them.", key.AsString(), v.name)
		}
		places[key.AsString()] = item.ValueExpr
	}
	var entries []Entry
	for elements := v.Raw.ElementIterator(); elements.Next(); {
		key, raw := elements.Element()
		entries = append(entries, Entry{key.AsString(), v.part(raw, places[key.AsString()])})
	}
	return entries
}

func (v Value) part(raw cty.Value, written hclsyntax.Expression) Value {
	v.Raw, v.expression = raw, nil
	if written != nil {
		v.expression, v.At = bare(written), written.Range()
	}
	return v
}

// elementsOf returns the parts of a literal list or map; a list's have no keys.
func elementsOf(expression hclsyntax.Expression) ([]hclsyntax.ObjectConsItem, bool) {
	switch literal := expression.(type) {
	case *hclsyntax.ObjectConsExpr:
		return literal.Items, true
	case *hclsyntax.TupleConsExpr:
		items := make([]hclsyntax.ObjectConsItem, len(literal.Exprs))
		for i, item := range literal.Exprs {
			items[i].ValueExpr = item
		}
		return items, true
	}
	return nil, false
}

func isList(kind cty.Type) bool { return kind.IsTupleType() || kind.IsListType() || kind.IsSetType() }
func isMap(kind cty.Type) bool  { return kind.IsObjectType() || kind.IsMapType() }

package funcs

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func anyValues() *function.Parameter {
	return &function.Parameter{Name: "values", Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true}
}

var measured = cty.Capsule("length", reflect.TypeFor[int]())

// Measured returns all that length needs of its argument, since cty walks the whole of one at each call.
func Measured(value cty.Value) cty.Value {
	// Unknown items of a set may turn out to be equal.
	if !value.IsKnown() || value.IsNull() || !value.CanIterateElements() || value.Type().IsSetType() {
		return value
	}
	return cty.CapsuleVal(measured, new(value.LengthInt()))
}

func length() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		switch {
		case args[0].Type() == measured:
			return cty.NumberIntVal(int64(*args[0].EncapsulatedValue().(*int))), nil
		case args[0].Type() == cty.String:
			return stdlib.Strlen(args[0])
		case args[0].CanIterateElements():
			return cty.NumberIntVal(int64(args[0].LengthInt())), nil
		}
		return cty.NilVal, errors.New("only a string, a list or a map has a length")
	}, nil, cty.DynamicPseudoType)
}

// lookup takes its map as a closure, because cty walks all of any other argument at each call.
func lookup() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		table, diagnostics := customdecode.ExpressionClosureFromVal(args[0]).Value()
		switch kind, key := table.Type(), args[1].AsString(); {
		case diagnostics.HasErrors():
			return cty.NilVal, errors.New(strings.TrimSuffix(diagnostics[0].Detail, "."))
		case !table.IsKnown():
			return cty.DynamicVal, nil
		case len(args) > 3 || table.IsNull() || !kind.IsObjectType() && !kind.IsMapType():
			return cty.NilVal, errors.New("it takes a map, a key and a default")
		case kind.IsObjectType() && kind.HasAttribute(key):
			return table.GetAttr(key), nil
		case kind.IsMapType() && table.HasIndex(args[1]).True():
			return table.Index(args[1]), nil
		case len(args) == 3:
			return args[2], nil
		default:
			return cty.NilVal, fmt.Errorf("the map has no key %q, and no default is given", key)
		}
	}, anyValues(), customdecode.ExpressionClosureType, cty.String)
}

// coalesce skips empty strings as well as nulls.
func coalesce() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		for _, arg := range args {
			if !arg.IsNull() && !arg.RawEquals(cty.StringVal("")) {
				return arg, nil
			}
		}
		return cty.NilVal, errors.New("every argument is null or empty")
	}, anyValues())
}

// onList defines a function whose first argument is a list or a set.
func onList(body func(items, others []cty.Value) (cty.Value, error), kinds ...cty.Type) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		if kind := args[0].Type(); !kind.IsListType() && !kind.IsTupleType() && !kind.IsSetType() {
			return cty.NilVal, function.NewArgErrorf(0, "a list is required")
		}
		return body(args[0].AsValueSlice(), args[1:])
	}, nil, kinds...)
}

func contains() function.Function {
	return onList(func(items, others []cty.Value) (cty.Value, error) {
		return cty.BoolVal(slices.ContainsFunc(items, equalTo(others[0]))), nil
	}, cty.DynamicPseudoType, cty.DynamicPseudoType)
}

func equalTo(value cty.Value) func(cty.Value) bool {
	return func(item cty.Value) bool { return item.Equals(value).RawEquals(cty.True) }
}

func index() function.Function {
	return onList(func(items, others []cty.Value) (cty.Value, error) {
		at := slices.IndexFunc(items, equalTo(others[0]))
		if at < 0 {
			return cty.NilVal, errors.New("the list does not hold this value")
		}
		return cty.NumberIntVal(int64(at)), nil
	}, cty.DynamicPseudoType, cty.DynamicPseudoType)
}

// distinct takes linear time, where cty's own compares every pair.
func distinct() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		if args[0].LengthInt() == 0 {
			return args[0], nil
		}
		seen := cty.NewValueSet(args[0].Type().ElementType())
		return cty.ListVal(slices.DeleteFunc(args[0].AsValueSlice(), func(item cty.Value) bool {
			repeated := seen.Has(item)
			seen.Add(item)
			return repeated
		})), nil
	}, nil, cty.List(cty.DynamicPseudoType))
}

func matchKeys() function.Function {
	return onList(func(items, others []cty.Value) (cty.Value, error) {
		keys := others[0].AsValueSlice()
		if len(keys) != len(items) {
			return cty.NilVal, errors.New("it takes as many keys as values")
		}
		wanted := cty.NewValueSet(cty.String)
		for _, key := range others[1].AsValueSlice() {
			wanted.Add(key)
		}
		var found []cty.Value
		for i, key := range keys {
			if wanted.Has(key) {
				found = append(found, items[i])
			}
		}
		return cty.TupleVal(found), nil
	}, cty.List(cty.DynamicPseudoType), cty.List(cty.String), cty.List(cty.String))
}

func one() function.Function {
	return onList(func(items, _ []cty.Value) (cty.Value, error) {
		if len(items) > 1 {
			return cty.NilVal, errors.New("the list has more than one item")
		}
		return append(items, cty.NullVal(cty.DynamicPseudoType))[0], nil
	}, cty.DynamicPseudoType)
}

func sum() function.Function {
	return onList(func(items, _ []cty.Value) (cty.Value, error) {
		if len(items) == 0 || slices.ContainsFunc(items, cty.Value.IsNull) {
			return cty.NilVal, errors.New("it takes one number or more, and no null")
		}
		total := cty.Zero
		for _, item := range items {
			total = total.Add(item)
		}
		return total, nil
	}, cty.List(cty.Number))
}

// boolFold yields decisive if any item is, and otherwise its opposite. A null counts as false.
func boolFold(decisive bool) function.Function {
	return onList(func(items, _ []cty.Value) (cty.Value, error) {
		found := slices.ContainsFunc(items, func(item cty.Value) bool { return item.RawEquals(cty.True) == decisive })
		return cty.BoolVal(found == decisive), nil
	}, cty.List(cty.Bool))
}

func transpose() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		keys := map[string][]cty.Value{}
		for entries := args[0].ElementIterator(); entries.Next(); {
			key, list := entries.Element()
			if list.IsNull() || slices.ContainsFunc(list.AsValueSlice(), cty.Value.IsNull) {
				return cty.NilVal, errors.New("the map holds a null")
			}
			for _, item := range list.AsValueSlice() {
				keys[item.AsString()] = append(keys[item.AsString()], key)
			}
		}
		if len(keys) == 0 {
			return cty.MapValEmpty(cty.List(cty.String)), nil
		}
		lists := make(map[string]cty.Value, len(keys))
		for item, found := range keys {
			lists[item] = cty.ListVal(found)
		}
		return cty.MapVal(lists), nil
	}, nil, cty.Map(cty.List(cty.String)))
}

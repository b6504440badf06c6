package expr

import (
	"maps"
	"math"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"acq/kits/suggest"
	"acq/spec/funcs"
)

// provide makes the function that call names available. One that does not exist is an error
// even where it is never reached, and then yields an unknown value.
func (s Scope) provide(call *hclsyntax.FunctionCallExpr) {
	if _, ok := s.functions[call.Name]; ok {
		return
	}
	table := funcs.Table()
	if found, ok := table[call.Name]; ok {
		s.functions[call.Name] = s.meter.guard(call.Name, found)
		return
	}
	hint := "Its result would depend on more than this file. To give a kit a file, use source in a file block; for other values, use a variable."
	if !funcs.Impure(call.Name) && !s.Flooded() {
		hint = suggest.Hint(call.Name, slices.Collect(maps.Keys(table)))
	}
	s.Errorf(call.NameRange, "Call to unknown function", "There is no function named %q. %s", call.Name, hint)
	s.functions[call.Name] = function.New(&function.Spec{
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func([]cty.Value, cty.Type) (cty.Value, error) { return cty.DynamicVal, nil },
	})
}

// argumentUse says what a function does with its argument at an index.
func argumentUse(name string, index int) use {
	called, ok := funcs.Table()[name]
	if !ok {
		return reading
	}
	kind := cty.DynamicPseudoType
	if parameters := called.Params(); index < len(parameters) {
		kind = parameters[index].Type
	} else if rest := called.VarParam(); rest != nil {
		kind = rest.Type
	}
	switch {
	case kind == cty.Number || name == "tonumber":
		return counting
	case strings.HasPrefix(name, "format"):
		return counting | printing
	case kind.Equals(cty.List(cty.Number)):
		return counting | unifying
	case kind == cty.String || name == "tostring":
		return asText
	case kind.Equals(cty.List(cty.String)):
		return printing | unifying
	case kind.IsSetType():
		return building | unifying
	case strings.HasSuffix(name, "encode"):
		return building | printing
	case kind.IsCollectionType() || slices.Contains([]string{"tolist", "tomap", "toset", "setproduct"}, name):
		return unifying
	}
	return reading
}

// guard charges for a function's result, and beforehand for the work that its arguments ask for.
func (m *meter) guard(name string, inner function.Function) function.Function {
	if name == "try" || name == "can" {
		return inner
	}
	open := func(parameter function.Parameter) function.Parameter {
		parameter.AllowUnknown, parameter.AllowDynamicType, parameter.AllowMarked = true, true, true
		return parameter
	}
	spec := &function.Spec{
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if !m.spend(elementBytes + foreseenCost(name, args)) {
				return cty.DynamicVal, nil
			}
			result, err := inner.Call(args)
			if err == nil {
				m.charge(result, building, 0)
			}
			if m.exhausted() {
				return cty.DynamicVal, nil
			}
			return result, err
		},
	}
	for _, parameter := range inner.Params() {
		spec.Params = append(spec.Params, open(parameter))
	}
	if rest := inner.VarParam(); rest != nil {
		spec.VarParam = new(open(*rest))
	}
	return function.New(spec)
}

// foreseenCost bounds the functions whose work can be far larger than their arguments.
func foreseenCost(name string, args []cty.Value) float64 {
	switch name {
	case "setproduct":
		product := 1.0
		for _, arg := range args {
			product *= count(arg)
		}
		if slices.ContainsFunc(args, func(arg cty.Value) bool { return arg.Type().IsSetType() }) {
			return sortCost(product, cty.EmptyTuple)
		}
		return product * float64(elementBytes*len(args))
	case "trim":
		return size(args[0]) * size(args[1]) / elementBytes
	case "indent":
		if args[0].IsKnown() {
			spaces, _ := args[0].AsBigFloat().Float64()
			return spaces * float64(1+strings.Count(text(args[1]), "\n"))
		}
	case "join":
		items := 0.0
		for _, list := range args[1:] {
			items += count(list)
		}
		return items * size(args[0])
	case "replace":
		if pattern, ok := funcs.Pattern(text(args[1])); ok {
			return matchCost(pattern, args[0]) + (1+size(args[0]))*size(args[2])
		}
		return float64(1+strings.Count(text(args[0]), text(args[1]))) * size(args[2])
	case "split":
		return elementBytes * float64(strings.Count(text(args[1]), text(args[0])))
	case "regex", "regexall":
		return matchCost(text(args[0]), args[1]) + elementBytes*size(args[1])/readingDiscount
	case "jsondecode", "yamldecode":
		// Each level of nesting can read the text again, and each YAML merge can copy it.
		levels := 0
		for _, opener := range []string{"[", "{", "- -", "? ", "<<"} {
			levels += strings.Count(text(args[0]), opener)
		}
		cost := size(args[0])*float64(elementBytes+levels/readingDiscount)/2 + float64(elementBytes*strings.Count(text(args[0]), ","))
		for digits := range strings.FieldsFuncSeq(text(args[0]), notDigit) {
			cost += float64(len(digits)) * float64(len(digits)) / 1000
		}
		return cost
	case "csvdecode":
		return size(args[0]) * elementBytes / 2
	case "parseint":
		return size(args[0]) * size(args[0])
	case "format", "formatlist":
		return formatCost(name, args)
	}
	return 0
}

// formatCost assumes that each verb prints the largest argument, at the greatest width that is asked for.
func formatCost(name string, args []cty.Value) float64 {
	rows, largest := 1.0, 0.0
	for _, arg := range args[1:] {
		var one meter
		one.charge(arg, building, 0)
		each := float64(one.spent)
		if name == "formatlist" && count(arg) > 0 {
			rows, each = max(rows, count(arg)), each/count(arg)
		}
		largest = max(largest, each)
	}
	cost := size(args[0])
	for _, verb := range strings.Split(text(args[0]), "%")[1:] {
		flags := verb[:len(verb)-len(strings.TrimLeft(verb, "0123456789#+-. []"))]
		for digits := range strings.FieldsFuncSeq(flags, notDigit) {
			width, _ := strconv.ParseFloat(digits, 64)
			cost += math.Min(width, budgetBytes)
		}
		cost += largest / 2
	}
	return rows * cost
}

func notDigit(r rune) bool { return r < '0' || r > '9' }

// matchCost is that of compiling a regular expression, and of taking each of its steps at each byte.
func matchCost(pattern string, subject cty.Value) float64 {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return elementBytes * float64(len(pattern))
	}
	return steps(parsed) * (elementBytes/4 + size(subject))
}

func steps(pattern *syntax.Regexp) float64 {
	sum := 1.0
	if pattern.Op == syntax.OpLiteral {
		sum = float64(len(pattern.Rune))
	}
	for _, part := range pattern.Sub {
		sum += steps(part)
	}
	return sum * float64(max(1, pattern.Min, pattern.Max))
}

func text(value cty.Value) string {
	if value.Type() != cty.String || !value.IsKnown() || value.IsNull() {
		return ""
	}
	return value.AsString()
}

func size(value cty.Value) float64 { return float64(len(text(value))) }

func count(value cty.Value) float64 {
	if !value.IsKnown() || value.IsNull() || !value.CanIterateElements() {
		return 0
	}
	return float64(value.LengthInt())
}

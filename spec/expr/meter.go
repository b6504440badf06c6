package expr

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"acq/kits/textfile"
)

// Costs are in bytes, each of which also stands for about ten nanoseconds.
const (
	budgetBytes  = 96 << 20
	elementBytes = 128
	// maxExponent is a float64's, in bits. The digits of far larger numbers take minutes to print.
	maxExponent = 1100
	// readingDiscount is how much cheaper it is to read a value than to build one.
	readingDiscount = 8
)

// A use is what is done with a value, which decides its cost.
type use uint8

const (
	reading  use = 0
	building use = 1 << iota
	// unifying gives the elements a common type, for which cty compares every pair.
	unifying
	// counting reads strings as numbers.
	counting
)

// A meter bounds the work of all the expressions in a project, since a few lines of nested
// for, or of values that double each other, can describe more than any machine holds.
type meter struct{ spent int64 }

func (m *meter) exhausted() bool { return m.spent > budgetBytes }

// spend reports whether the budget covers cost.
func (m *meter) spend(cost float64) bool {
	m.spent += int64(min(max(cost, 0), budgetBytes+1))
	return !m.exhausted()
}

// charge spends the cost of using value. It stops as soon as the budget is gone.
func (m *meter) charge(value cty.Value, how use, depth int) {
	discount := int64(readingDiscount)
	if how&building != 0 {
		discount = 1
	}
	m.spent += elementBytes / discount
	switch kind := value.Type(); {
	case !value.IsKnown() || value.IsNull():
	case depth > textfile.MaxDepth:
		m.spend(budgetBytes)
	case kind == cty.String:
		m.spent += int64(len(value.AsString())) / discount
		if how&counting != 0 {
			m.spend(digitsCost(value.AsString()))
		}
	case kind == cty.Number:
		if exponent := value.AsBigFloat().MantExp(nil); max(exponent, -exponent) > maxExponent {
			m.spend(budgetBytes)
		}
	case value.CanIterateElements():
		if kind.IsSetType() {
			// Each walk of a set sorts it.
			m.spend(count(value) * elementBytes * 4)
		} else if how&unifying != 0 && !kind.IsCollectionType() {
			m.spend(count(value) * count(value))
		}
		for elements := value.ElementIterator(); !m.exhausted() && elements.Next(); {
			_, element := elements.Element()
			m.charge(element, how, depth+1)
		}
	}
}

// digitsCost is the work of reading text as a number and writing it out, if it is one.
func digitsCost(text string) float64 {
	mantissa, power, _ := strings.Cut(strings.Map(func(r rune) rune {
		if strings.ContainsRune("EpP", r) {
			return 'e'
		}
		return r
	}, text), "e")
	if strings.Trim(mantissa, "0123456789+-._") != "" {
		return 0
	}
	exponent, _ := strconv.Atoi(power)
	digits := float64(len(mantissa)) + math.Abs(float64(exponent))
	return digits * digits / 1000
}

// uniform gives a long tuple or object whose elements have one type as a list or map,
// which is what unifying would make of it, but in linear time.
func uniform(value cty.Value) cty.Value {
	const long = 32
	switch kind := value.Type(); {
	case count(value) < long:
	case kind.IsTupleType() && oneType(kind.TupleElementTypes()):
		return cty.ListVal(value.AsValueSlice())
	case kind.IsObjectType() && oneType(slices.Collect(maps.Values(kind.AttributeTypes()))):
		return cty.MapVal(value.AsValueMap())
	}
	return value
}

func oneType(kinds []cty.Type) bool {
	return !kinds[0].HasDynamicTypes() && !slices.ContainsFunc(kinds, func(kind cty.Type) bool { return !kind.Equals(kinds[0]) })
}

// metered charges for an expression's value. Once the budget is gone it yields an unknown value,
// which ends the loops around it; an error would be swallowed by try and can.
type metered struct {
	*hclsyntax.ParenthesesExpr
	meter *meter
	how   use
}

func (e metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if e.meter.exhausted() {
		return cty.DynamicVal, nil
	}
	value, diagnostics := e.Expression.Value(ctx)
	if e.how&unifying != 0 {
		value = uniform(value)
	}
	e.meter.charge(value, e.how, 0)
	if !e.meter.spend(float64(4 * elementBytes * len(diagnostics))) {
		return cty.DynamicVal, nil
	}
	return value, diagnostics
}

func (m *meter) wrap(how use, slots ...*hclsyntax.Expression) {
	for _, slot := range slots {
		if *slot != nil {
			*slot = metered{&hclsyntax.ParenthesesExpr{Expression: *slot, SrcRange: (*slot).Range()}, m, how}
		}
	}
}

func (m *meter) wrapAll(how use, expressions []hclsyntax.Expression) {
	for i := range expressions {
		m.wrap(how, &expressions[i])
	}
}

// instrument meters each value that node copies or walks. Looking a key up in a large value stays free.
func (m *meter) instrument(node hclsyntax.Node) {
	switch e := node.(type) {
	case *hclsyntax.TupleConsExpr:
		m.wrapAll(building, e.Exprs)
	case *hclsyntax.ObjectConsExpr:
		for i := range e.Items {
			m.wrap(reading, &e.Items[i].KeyExpr)
			m.wrap(building, &e.Items[i].ValueExpr)
		}
	case *hclsyntax.TemplateExpr:
		if !e.IsStringLiteral() {
			m.wrapAll(building, e.Parts)
		}
	case *hclsyntax.ForExpr:
		m.wrap(reading, &e.CollExpr)
		m.wrap(building, &e.KeyExpr, &e.ValExpr, &e.CondExpr)
	case *hclsyntax.SplatExpr:
		m.wrap(building, &e.Each)
	case *hclsyntax.FunctionCallExpr:
		for i := range e.Args {
			if e.Name != "lookup" || i > 0 {
				m.wrap(argumentUse(e.Name, i), &e.Args[i])
			}
		}
	case *hclsyntax.ConditionalExpr:
		m.wrap(unifying, &e.TrueResult, &e.FalseResult)
	case *hclsyntax.BinaryOpExpr:
		how := counting
		if e.Op == hclsyntax.OpEqual || e.Op == hclsyntax.OpNotEqual {
			how = reading
		}
		m.wrap(how, &e.LHS, &e.RHS)
	case *hclsyntax.UnaryOpExpr:
		m.wrap(counting, &e.Val)
	case *hclsyntax.IndexExpr:
		m.wrap(reading, &e.Key)
	}
}

// bare returns the expression as it was written.
func bare(e hclsyntax.Expression) hclsyntax.Expression {
	if wrapper, ok := e.(metered); ok {
		return wrapper.Expression
	}
	return e
}

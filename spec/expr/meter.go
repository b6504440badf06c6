package expr

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"acq/kits/textfile"
	"acq/spec/funcs"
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
	// printing writes numbers out, and converting says that only that text is needed.
	printing
	converting
	// measuring needs only a length.
	measuring
	asText = printing | converting
)

// A meter bounds the work of all the expressions in a project, since a few lines of nested
// for, or of values that double each other, can describe more than any machine holds.
type meter struct {
	spent int64
	// long counts the numbers in one value that a set cannot tell apart by their first ten digits.
	long int64
}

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
	if depth == 0 {
		m.long = 0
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
		m.chargeNumber(value.AsBigFloat(), how)
	case value.CanIterateElements():
		if kind.IsSetType() {
			m.spend(sortCost(count(value), kind.ElementType()))
		} else if how&unifying != 0 && !kind.IsCollectionType() {
			m.spend(count(value) * count(value))
		}
		if m.exhausted() {
			return
		}
		for elements := value.ElementIterator(); !m.exhausted() && elements.Next(); {
			_, element := elements.Element()
			m.charge(element, how, depth+1)
		}
	}
}

func (m *meter) chargeNumber(number *big.Float, how use) {
	const tenDigits = 33
	exponent := number.MantExp(nil)
	if max(exponent, -exponent) > maxExponent {
		m.spend(budgetBytes)
	}
	// cty also prints a fraction to compare it.
	if how&printing != 0 || !number.IsInt() {
		m.spent += 4*int64(number.Prec()) + 8*int64(max(exponent, -exponent))
	}
	if how&unifying != 0 && (exponent > tenDigits || !number.IsInt()) {
		m.long++
		m.spent += m.long * elementBytes
	}
}

// sortCost is that of one walk of a set, which sorts it. Only strings are cheap to compare.
func sortCost(elements float64, kind cty.Type) float64 {
	steps := 4.0
	if kind != cty.String {
		steps = max(steps, math.Log2(elements)*4)
	}
	return elements * elementBytes * steps
}

// printed gives a small whole number as text, fifty times as fast as cty does.
func printed(value cty.Value) cty.Value {
	if value.Type() == cty.Number && value.IsKnown() && !value.IsNull() {
		number := value.AsBigFloat()
		if whole, accuracy := number.Int64(); accuracy == big.Exact && !number.Signbit() && whole <= math.MaxInt32 {
			return cty.StringVal(strconv.FormatInt(whole, 10))
		}
	}
	return value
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
	if e.how&measuring != 0 {
		value = funcs.Measured(value)
	}
	if e.how&converting != 0 {
		value = printed(value)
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
			m.wrap(asText, &e.Items[i].KeyExpr)
			m.wrap(building, &e.Items[i].ValueExpr)
		}
	case *hclsyntax.TemplateExpr:
		if !e.IsStringLiteral() {
			m.wrapAll(building|asText, e.Parts)
		}
	case *hclsyntax.ForExpr:
		m.wrap(reading, &e.CollExpr)
		m.wrap(building|asText, &e.KeyExpr)
		m.wrap(building, &e.ValExpr, &e.CondExpr)
	case *hclsyntax.SplatExpr:
		m.wrap(building, &e.Each)
	case *hclsyntax.FunctionCallExpr:
		for i := range e.Args {
			if e.Name == "length" && !e.ExpandFinal {
				m.wrap(measuring, &e.Args[i])
			} else if e.Name != "lookup" || i > 0 {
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

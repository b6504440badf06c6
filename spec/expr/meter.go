package expr

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"acq/kits/textfile"
)

// Costs are in bytes. Reading a value is cheaper than building one, and keeps no memory.
const (
	budgetBytes  = 96 << 20
	elementBytes = 128
	building     = 1
	reading      = 8
	// maxExponent is a float64's, in bits. The digits of far larger numbers take minutes to print.
	maxExponent = 1100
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

// charge spends the size of value, divided by discount. It stops as soon as the budget is gone.
func (m *meter) charge(value cty.Value, discount int64, depth int) {
	m.spent += elementBytes / discount
	switch kind := value.Type(); {
	case !value.IsKnown() || value.IsNull():
	case depth > textfile.MaxDepth:
		m.spend(budgetBytes)
	case kind == cty.String:
		m.spent += int64(len(value.AsString())) / discount
	case kind == cty.Number:
		if exponent := value.AsBigFloat().MantExp(nil); max(exponent, -exponent) > maxExponent {
			m.spend(budgetBytes)
		}
	case value.CanIterateElements():
		if kind.IsSetType() {
			// Each walk of a set sorts it.
			discount = building
		}
		for elements := value.ElementIterator(); !m.exhausted() && elements.Next(); {
			_, element := elements.Element()
			m.charge(element, discount, depth+1)
		}
	}
}

// metered charges for an expression's value. Once the budget is gone it yields an unknown value,
// which ends the loops around it; an error would be swallowed by try and can.
type metered struct {
	*hclsyntax.ParenthesesExpr
	meter    *meter
	discount int64
}

func (e metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if e.meter.exhausted() {
		return cty.DynamicVal, nil
	}
	value, diagnostics := e.Expression.Value(ctx)
	e.meter.charge(value, e.discount, 0)
	if !e.meter.spend(float64(4 * elementBytes * len(diagnostics))) {
		return cty.DynamicVal, nil
	}
	return value, diagnostics
}

func (m *meter) wrap(discount int64, slots ...*hclsyntax.Expression) {
	for _, slot := range slots {
		if *slot != nil {
			*slot = metered{&hclsyntax.ParenthesesExpr{Expression: *slot, SrcRange: (*slot).Range()}, m, discount}
		}
	}
}

func (m *meter) wrapAll(discount int64, expressions []hclsyntax.Expression) {
	for i := range expressions {
		m.wrap(discount, &expressions[i])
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
		m.wrapAll(reading, e.Args)
	case *hclsyntax.ConditionalExpr:
		m.wrap(building, &e.TrueResult, &e.FalseResult)
	case *hclsyntax.BinaryOpExpr:
		m.wrap(reading, &e.LHS, &e.RHS)
	case *hclsyntax.UnaryOpExpr:
		m.wrap(reading, &e.Val)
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

package expr

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// A Type is a variable's type constraint.
type Type struct {
	kind     cty.Type
	defaults *typeexpr.Defaults
}

// Type reads a constraint such as list(string). Without an attribute, any value fits.
func (s Scope) Type(attribute *hclsyntax.Attribute) Type {
	if attribute == nil {
		return Type{kind: cty.DynamicPseudoType}
	}
	// The default in optional(TYPE, DEFAULT) is the one part of a type that is evaluated.
	for _, node := range nodesOf(attribute.Expr) {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && call.Name == "optional" && len(call.Args) == 2 {
			s.prepare(call.Args[1])
			s.meter.wrap(unifying, &call.Args[1])
		}
	}
	kind, defaults, diagnostics := typeexpr.TypeConstraintWithDefaults(attribute.Expr)
	if s.overBudget(attribute.Expr.Range()) {
		return Type{kind: cty.DynamicPseudoType}
	}
	s.problems.AddHCL(diagnostics, s.within)
	return Type{kind, defaults}
}

// TakesText reports whether a value from the command line is the text itself, and not an expression.
func (t Type) TakesText() bool { return t.kind.IsPrimitiveType() || t.kind == cty.DynamicPseudoType }

// Conform converts a value to the type. If it cannot, it records an error at at, which calls the value origin.
func (s Scope) Conform(value cty.Value, t Type, at hcl.Range, origin string) cty.Value {
	if t.kind.IsCollectionType() {
		value = uniform(value)
	}
	if t.kind != cty.DynamicPseudoType {
		s.meter.charge(value, unifying, 0)
	}
	if s.overBudget(at) {
		return cty.DynamicVal
	}
	if t.defaults != nil && !value.IsNull() {
		value = t.defaults.Apply(value)
	}
	converted, err := convert.Convert(value, t.kind)
	if err != nil {
		s.Fail(at, "Invalid value for variable", fmt.Errorf("%s does not fit the type %s: %w", origin, typeexpr.TypeString(t.kind), err))
		return cty.DynamicVal
	}
	return converted
}

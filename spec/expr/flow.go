package expr

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A Flow says how values that differ between machines get into an expression's value.
type Flow uint8

// The flows, which combine.
const (
	// HoldsPath and HoldsInput have the project's path, or a variable, in the value just as it was given.
	HoldsPath Flow = 1 << iota
	HoldsInput
	// Decides means that such a value is looked at, so the result on one machine says nothing of another's.
	Decides
)

// FlowOf works from the text, and so covers the branches that are not taken. named gives the flow of a reference.
func FlowOf(expression hclsyntax.Expression, named func(hcl.Traversal) Flow) (flow Flow) {
	hold := func(parts ...hclsyntax.Expression) {
		for _, part := range parts {
			flow |= FlowOf(part, named)
		}
	}
	inspect := func(part hclsyntax.Expression) {
		if part != nil && slices.ContainsFunc(part.Variables(), func(name hcl.Traversal) bool { return named(name) != 0 }) {
			flow |= Decides
		}
	}
	switch e := bare(expression).(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return named(e.Traversal)
	case *hclsyntax.ParenthesesExpr:
		hold(e.Expression)
	case *hclsyntax.RelativeTraversalExpr:
		hold(e.Source)
	case *hclsyntax.TemplateWrapExpr:
		hold(e.Wrapped)
	case *hclsyntax.TemplateExpr:
		hold(e.Parts...)
	case *hclsyntax.TupleConsExpr:
		hold(e.Exprs...)
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			inspect(item.KeyExpr)
			hold(item.ValueExpr)
		}
	case *hclsyntax.IndexExpr:
		inspect(e.Key)
		hold(e.Collection)
	case *hclsyntax.ConditionalExpr:
		inspect(e.Condition)
		hold(e.TrueResult, e.FalseResult)
	case *hclsyntax.ForExpr:
		inspect(e.CollExpr)
		inspect(e.KeyExpr)
		inspect(e.CondExpr)
		hold(e.ValExpr)
	case *hclsyntax.FunctionCallExpr:
		hold(e.Args...)
		// A set is sorted, so the place of its other items tells something of a path in it.
		if flow != 0 && !slices.Contains([]string{"concat", "merge", "join"}, e.Name) && (e.Name != "toset" || flow != HoldsInput) {
			flow |= Decides
		}
	default:
		inspect(e)
	}
	return flow
}

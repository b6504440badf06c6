// Package expr evaluates HCL expressions within a budget, and reads their values as Go types.
// A value that is unknown, because of an error or an unset variable, reads as absent without a further error.
package expr

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"acq/spec/blocks"
	"acq/spec/diag"
)

// A Scope is where expressions are evaluated and their errors go.
type Scope struct {
	*evaluation
	context *hcl.EvalContext
	within  string
}

// evaluation is what the scopes of one project share.
type evaluation struct {
	problems  *diag.List
	meter     meter
	refused   bool
	functions map[string]function.Function
	prepared  map[hclsyntax.Expression]bool
}

// NewScope returns a scope with functions and no names.
func NewScope(problems *diag.List) Scope {
	shared := &evaluation{problems: problems, functions: map[string]function.Function{}, prepared: map[hclsyntax.Expression]bool{}}
	return Scope{evaluation: shared, context: &hcl.EvalContext{Functions: shared.functions}}
}

// With returns a scope that also has these names.
func (s Scope) With(names map[string]cty.Value) Scope {
	s.context = s.context.NewChild()
	s.context.Variables = names
	return s
}

// In returns a scope whose errors say that they are within a block or instance.
func (s Scope) In(within string) Scope {
	s.within = within
	return s
}

// Errorf records an error.
func (s Scope) Errorf(at hcl.Range, summary, detail string, args ...any) {
	s.problems.Add(diag.Problem{At: at, Summary: summary, Detail: fmt.Sprintf(detail, args...), Within: s.within})
}

// Fail records err, unless it is nil, and reports whether it did.
func (s Scope) Fail(at hcl.Range, summary string, err error) bool {
	if err != nil {
		s.Errorf(at, summary, "%s", diag.Sentence(err))
	}
	return err != nil
}

// Get evaluates the last definition of an attribute. One that is not there is null.
func (s Scope) Get(block *blocks.Block, name string) Value {
	attribute := block.Last(name)
	if attribute == nil {
		return Value{scope: s, name: name, At: block.At, Raw: cty.NullVal(cty.DynamicPseudoType)}
	}
	value := s.Eval(name, attribute.Expr)
	if value.Raw.IsNull() && block.Requires(name) {
		value.Errorf("The argument %q is required, so it cannot be null.", name)
	}
	return value
}

// List returns the items of a list attribute, those of each file after the one before.
func (s Scope) List(block *blocks.Block, name string) []Value {
	var items []Value
	for _, attribute := range block.Attributes[name] {
		items = append(items, s.Eval(name, attribute.Expr).Items()...)
	}
	return items
}

// Map returns the entries of a map attribute, those of each file after the one before.
func (s Scope) Map(block *blocks.Block, name string) []Entry {
	var entries []Entry
	for _, attribute := range block.Attributes[name] {
		entries = append(entries, s.Eval(name, attribute.Expr).Entries()...)
	}
	return entries
}

// Eval evaluates an expression, which it rewrites to count its work. Errors call the value name.
func (s Scope) Eval(name string, expression hclsyntax.Expression) Value {
	value := Value{scope: s, name: name, expression: expression, At: expression.Range(), Raw: cty.DynamicVal}
	if s.refused {
		return value
	}
	s.prepare(expression)
	raw, diagnostics := expression.Value(s.context)
	if s.meter.charge(raw, reading, 0); s.overBudget(value.At) {
		return value
	}
	s.problems.AddHCL(diagnostics, s.within)
	// What survives an error is kept only where it is certain: the other items of a literal list or map.
	if _, ok := elementsOf(expression); ok || !diagnostics.HasErrors() {
		value.Raw = raw
	}
	return value
}

// overBudget reports whether the budget is gone, and says so the first time.
func (s Scope) overBudget(at hcl.Range) bool {
	if s.meter.exhausted() && !s.refused {
		s.refused = true
		s.Errorf(at, "Limit exceeded", "The file's expressions expand past the limit of %d MiB, or to a value that is nested too deeply "+
			"or has too many digits. Look for nested for expressions, and for values that are built from copies of each other.", budgetBytes>>20)
	}
	return s.refused
}

func (s Scope) prepare(expression hclsyntax.Expression) {
	if s.prepared[expression] {
		return
	}
	s.prepared[expression] = true
	for _, node := range nodesOf(expression) {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
			s.provide(call)
		}
		s.meter.instrument(node)
	}
}

// nodesOf lists a tree's nodes, so that they can be changed without disturbing a walk.
func nodesOf(expression hclsyntax.Expression) []hclsyntax.Node {
	var nodes []hclsyntax.Node
	_ = hclsyntax.VisitAll(expression, func(node hclsyntax.Node) hcl.Diagnostics {
		nodes = append(nodes, node)
		return nil
	})
	return nodes
}

// Flooded reports that further errors will not be shown, so that working out a hint is wasted.
func (s Scope) Flooded() bool { return s.problems.Flooded() }

package project

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"acq/kits/suggest"
	"acq/spec/blocks"
	"acq/spec/diag"
	"acq/spec/hclfile"
)

const variablePrefix = "ACQ_VAR_"

// An input is a variable's value from outside the file.
type input struct{ origin, text string }

func (l *loader) variables() map[string]cty.Value {
	inputs := map[string]input{}
	for _, entry := range l.options.Environ {
		if name, text, _ := strings.Cut(entry, "="); strings.HasPrefix(name, variablePrefix) {
			inputs[name[len(variablePrefix):]] = input{name, text}
		}
	}
	declared := l.root.Labels("variable")
	for _, name := range slices.Sorted(maps.Keys(l.options.Vars)) {
		inputs[name] = input{"--var " + name, l.options.Vars[name]}
		// The environment serves many projects, so only a flag must name a variable of this one.
		// A review leaves that to [Reviewed.UnknownVars].
		if !slices.Contains(declared, name) && l.review == nil {
			l.problems.Add(unknownVariable(name, declared))
		}
	}
	values := map[string]cty.Value{}
	for _, block := range l.root.Of("variable") {
		values[block.Label] = l.variable(block, inputs[block.Label])
	}
	return values
}

func unknownVariable(name string, declared []string) diag.Problem {
	return diag.Problem{Summary: "Unknown variable", Detail: fmt.Sprintf("--var sets %q, which %s does not declare. %s", name, FileName, suggest.Hint(name, declared))}
}

// UnknownVars has an error for each --var that neither the project nor its base declares. base may be nil.
func (r *Reviewed) UnknownVars(base *Reviewed) (problems []diag.Problem) {
	if r.loader.root == nil {
		return nil
	}
	declared := r.loader.root.Labels("variable")
	if base != nil && base.loader.root != nil {
		declared = append(declared, base.loader.root.Labels("variable")...)
	}
	for _, name := range slices.Sorted(maps.Keys(r.loader.options.Vars)) {
		if !slices.Contains(declared, name) {
			problems = append(problems, unknownVariable(name, declared))
		}
	}
	return problems
}

func (l *loader) variable(block *blocks.Block, given input) cty.Value {
	scope := l.scope.In(block.String())
	scope.Get(block, "description").Text()
	kind := scope.Type(block.Last("type"))
	value := cty.DynamicVal
	switch {
	case block.Last("default") != nil:
		written := scope.Get(block, "default")
		value = scope.Conform(written.Raw, kind, written.At, "The default")
	case given.origin == "" && l.review != nil && l.review.past:
		l.review.unset = append(l.review.unset, block.Label)
	case given.origin == "" && !l.offline:
		scope.Errorf(block.At, "No value for variable", "Pass --var %[1]s=…, set %[2]s%[1]s, or give the variable a default.", block.Label, variablePrefix)
	}
	switch {
	case given.origin == "":
		return value
	case kind.TakesText():
		return scope.Conform(cty.StringVal(given.text), kind, block.At, fmt.Sprintf("The value %q from %s", given.text, given.origin))
	}
	expression, ok := hclfile.ParseExpression(given.origin, given.text, l.problems)
	if !ok {
		return cty.DynamicVal
	}
	return scope.Conform(scope.Eval(block.Label, expression).Raw, kind, block.At, "The value from "+given.origin)
}

func (l *loader) validateVariables(values map[string]cty.Value) {
	for _, block := range l.root.Of("variable") {
		scope := l.scope.In(block.String())
		for _, rule := range block.Of("validation") {
			condition := scope.Get(rule, "condition")
			message, _ := scope.Get(rule, "error_message").Text()
			if holds, ok := condition.Bool(); ok && !holds && values[block.Label].IsWhollyKnown() {
				scope.Errorf(condition.At, "Invalid value for variable", "%s", message)
			}
		}
	}
}

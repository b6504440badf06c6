package project

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"acq/kits/suggest"
	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/expr"
)

// namespaces holds what expressions can name, by root: var.NAME, kit.NAME and so on.
type namespaces map[string]map[string]cty.Value

// bindNames evaluates variables and locals, and gives l.scope every name.
func (l *loader) bindNames() {
	names := namespaces{
		"var":   l.variables(),
		"local": {},
		"path":  {"project": cty.StringVal(filepath.ToSlash(l.host.dir))},
		"each":  {"key": cty.UnknownVal(cty.String), "value": cty.DynamicVal},
	}
	// A reference is its own text. As a string, it passes through conditionals, functions and variables.
	for _, kind := range []string{"kit", "tier", "secret"} {
		names[kind] = map[string]cty.Value{}
		for _, label := range l.root.Labels(kind) {
			names[kind][label] = cty.StringVal(kind + "." + label)
		}
	}
	for _, builtin := range spec.Tiers() {
		names["tier"][string(builtin)] = cty.StringVal(string(builtin))
	}
	locals := &blocks.Block{}
	if found := l.root.Of("locals"); len(found) > 0 {
		locals = found[0]
	}
	for name := range locals.Attributes {
		names["local"][name] = cty.DynamicVal
	}

	checker := referenceChecker{names: names}
	for _, block := range l.root.Children {
		checker.block(l.scope.In(block.String()), block, block.Type == "sandbox" && block.Last("for_each") != nil)
	}
	// A wrong name has been reported; as an unknown value, it causes no further error.
	roots := map[string]cty.Value{}
	for _, wrong := range checker.wrong {
		if root, name := wrong[0], wrong[1]; names[root] == nil {
			roots[root] = cty.DynamicVal
		} else {
			names[root][name] = cty.DynamicVal
		}
	}
	for root, members := range names {
		roots[root] = cty.ObjectVal(members)
	}
	l.scope = l.scope.With(roots)
	evaluateLocals(l.scope.In("locals"), locals, names["local"])
	roots["local"] = cty.ObjectVal(names["local"])
	l.validateVariables(names["var"])
}

// member returns the NAME of a reference ROOT.NAME or ROOT["NAME"].
func member(reference hcl.Traversal) (string, bool) {
	if len(reference) > 1 {
		switch step := reference[1].(type) {
		case hcl.TraverseAttr:
			return step.Name, true
		case hcl.TraverseIndex:
			if step.Key.Type() == cty.String {
				return step.Key.AsString(), true
			}
		}
	}
	return "", false
}

// A referenceChecker finds wrong names, also in branches and blocks that are never evaluated.
type referenceChecker struct {
	names namespaces
	wrong [][2]string
}

func (c *referenceChecker) block(scope expr.Scope, block *blocks.Block, hasEach bool) {
	// The attributes of these two are types, constants and addresses.
	if block.Type != "variable" && block.Type != "moved" {
		for _, name := range slices.Sorted(maps.Keys(block.Attributes)) {
			for _, attribute := range block.Attributes[name] {
				for _, reference := range attribute.Expr.Variables() {
					c.reference(scope, reference, hasEach && name != "for_each")
				}
			}
		}
	}
	for _, child := range block.Children {
		c.block(scope, child, hasEach)
	}
}

func (c *referenceChecker) reference(scope expr.Scope, reference hcl.Traversal, hasEach bool) {
	root, at := reference.RootName(), reference.SourceRange()
	name, named := member(reference)
	members, known := c.names[root]
	if _, declared := members[name]; !known || named && !declared {
		c.wrong = append(c.wrong, [2]string{root, name})
		if !scope.Flooded() {
			scope.Errorf(at, "Unknown name", "%s", c.explain(root, name))
		}
	} else if root == "each" && !hasEach {
		scope.Errorf(at, "Unknown name", "each.key and each.value exist only inside a sandbox block that has for_each.")
	}
}

func (c *referenceChecker) explain(root, name string) string {
	members, known := c.names[root]
	if known {
		if nearest, ok := suggest.Nearest(name, slices.Collect(maps.Keys(members))); ok {
			return fmt.Sprintf("There is no %s.%s. Did you mean %s.%s?", root, name, root, nearest)
		}
		fix := fmt.Sprintf("Declare it with: %s %q { … }", root, name)
		switch root {
		case "var":
			fix = fmt.Sprintf("Declare it with: variable %q { … }", name)
		case "local":
			fix = fmt.Sprintf("Declare it with: locals { %s = … }", name)
		case "path", "each":
			fix = suggest.Hint(name, slices.Collect(maps.Keys(members)))
		}
		return fmt.Sprintf("There is no %s.%s. %s", root, name, fix)
	}
	roots := slices.Sorted(maps.Keys(c.names))
	if name != "" {
		return fmt.Sprintf("No reference starts with %q; text needs quotes. %s", root, suggest.Hint(root, roots))
	}
	for _, other := range roots {
		if _, ok := c.names[other][root]; ok {
			return fmt.Sprintf("There is nothing named %s. Did you mean %s.%s?", root, other, root)
		}
	}
	if root == strings.ToUpper(root) {
		return fmt.Sprintf("There is nothing named %s. To leave a variable to the guest's shell, write $${%[1]s} or $%[1]s inside the string.", root)
	}
	return fmt.Sprintf("There is nothing named %s. If it is text, put it in quotes: %q.", root, root)
}

// evaluateLocals fills values, each after those that it refers to.
func evaluateLocals(scope expr.Scope, locals *blocks.Block, values map[string]cty.Value) {
	var chain []string
	started, finished := map[string]bool{}, map[string]bool{}
	var evaluate func(name string)
	evaluate = func(name string) {
		attribute := locals.Last(name)
		if attribute == nil || finished[name] {
			return
		}
		if started[name] && scope.Flooded() {
			finished[name] = true
			return
		}
		if started[name] {
			cycle := slices.Concat(chain[slices.Index(chain, name):], []string{name})
			scope.Errorf(attribute.NameRange, "Local values form a cycle", "local.%s. Make one of them independent of the others.", strings.Join(cycle, " needs local."))
			finished[name] = true
			return
		}
		started[name], chain = true, append(chain, name)
		// An object of all the locals, made anew for each one, would take quadratic time.
		used := map[string]cty.Value{}
		whole := false
		for _, reference := range attribute.Expr.Variables() {
			if other, named := member(reference); reference.RootName() == "local" && named {
				evaluate(other)
				used[other] = values[other]
			} else if reference.RootName() == "local" {
				scope.Errorf(reference.SourceRange(), "Local values form a cycle", "A local value cannot use all of local, which holds it too. Name one, as in local.NAME.")
				whole = true
			}
		}
		if !whole {
			values[name] = scope.With(map[string]cty.Value{"local": cty.ObjectVal(used)}).Get(locals, name).Raw
		}
		finished[name], chain = true, chain[:len(chain)-1]
	}
	for _, name := range slices.Sorted(maps.Keys(locals.Attributes)) {
		evaluate(name)
	}
}

// referred returns what a reference such as kit.node stands for.
func referred[T any](value expr.Value, kind string, declared map[string]T) (T, bool) {
	return expr.Parse(value, func(text string) (T, error) {
		name := strings.TrimPrefix(text, kind+".")
		found, ok := declared[name]
		if ok {
			return found, nil
		}
		hint := fmt.Sprintf("Declare it with a %s block, and refer to it as %s.NAME.", kind, kind)
		if nearest, ok := suggest.Nearest(name, slices.Collect(maps.Keys(declared))); ok {
			hint = fmt.Sprintf("Did you mean %s.%s?", kind, nearest)
		}
		return found, fmt.Errorf("%q is not a %s of this project. %s", text, kind, hint)
	})
}

package project

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"acq/kits/suggest"
	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/diag"
	"acq/spec/expr"
)

func (l *loader) moves(instances []instance) []spec.Move {
	scope := l.scope.In("moved")
	declared, keys := map[string]bool{}, map[string][]string{}
	for _, i := range instances {
		declared[i.name] = declared[i.name] || !i.placeholder
		if i.key != "" || i.placeholder {
			keys[i.block.Label] = append(keys[i.block.Label], i.key)
		}
	}
	next, origin, arrival := map[string]string{}, map[string]*blocks.Block{}, map[string]*blocks.Block{}
	// Which instances a for_each has can depend on variables, so a move to a missing one is no error.
	mayBeMissing := map[string]bool{}
	for _, block := range l.root.Of("moved") {
		from, _, fromOK := address(scope, block, "from")
		to, label, toOK := address(scope, block, "to")
		mayBeMissing[to] = mayBeMissing[to] || keys[label] != nil
		switch {
		case !fromOK || !toOK:
		case declared[from]:
			scope.Errorf(block.Last("from").Expr.Range(), "Moved sandbox still exists", "The sandbox %q is still declared. Rename its block, or remove this moved block.", from)
		case origin[from] != nil:
			scope.Errorf(block.At, "Duplicate move", "The sandbox %q is already moved on line %d. Remove one of the moved blocks.", from, origin[from].At.Start.Line)
		default:
			// An apply goes by which of the two the machine has, which a reviewer cannot know.
			if earlier := arrival[to]; earlier != nil && l.review != nil {
				l.review.faults = append(l.review.faults, diag.Problem{At: block.At, Summary: "Duplicate move", Detail: fmt.Sprintf(
					"Another sandbox is moved to %q on line %d. Remove one of the moved blocks; or, for a sandbox that was renamed twice, move its oldest name to the next.",
					to, earlier.At.Start.Line)})
			}
			next[from], origin[from], arrival[to] = to, block, block
		}
	}

	var moves []spec.Move
	for _, from := range slices.Sorted(maps.Keys(next)) {
		to, ok := endOfChain(next, from)
		switch {
		case !ok:
			scope.Errorf(origin[from].At, "Moves form a cycle", "The moves that start at %q never end at a sandbox. Remove one of them.", from)
			return nil
		case declared[to]:
			moves = append(moves, spec.Move{From: from, To: to})
		case keys[to] != nil:
			// A block with for_each moves whole: each instance keeps its key.
			for _, key := range keys[to] {
				if old := from + "-" + key; key != "" && !declared[old] && origin[old] == nil {
					moves = append(moves, spec.Move{From: old, To: to + "-" + key})
				}
			}
		case !mayBeMissing[to] && !scope.Flooded():
			scope.Errorf(origin[from].Last("to").Expr.Range(), "Unknown sandbox", "No sandbox %q is declared; if it is gone for good, remove this moved block. %s",
				to, suggest.Hint(to, slices.Collect(maps.Keys(declared))))
		}
	}
	slices.SortFunc(moves, func(a, b spec.Move) int { return strings.Compare(a.From, b.From) })
	return moves
}

// endOfChain follows moves from a name, and shortens the chain for the next caller.
func endOfChain(next map[string]string, name string) (string, bool) {
	var passed []string
	for ; next[name] != ""; name = next[name] {
		if passed = append(passed, name); len(passed) > len(next) {
			return "", false
		}
	}
	for _, earlier := range passed {
		next[earlier] = name
	}
	return name, true
}

// address reads sandbox.LABEL or sandbox.LABEL["KEY"] as a sandbox's name.
func address(scope expr.Scope, block *blocks.Block, attribute string) (name, label string, ok bool) {
	written := block.Last(attribute)
	if written == nil {
		return "", "", false
	}
	steps, diagnostics := hcl.AbsTraversalForExpr(written.Expr)
	label, ok = member(steps)
	name = label
	if ok && len(steps) == 3 {
		var key string
		key, ok = member(steps[1:])
		name += "-" + key
	}
	if diagnostics.HasErrors() || !ok || len(steps) > 3 || steps.RootName() != "sandbox" {
		scope.Errorf(written.Expr.Range(), "Invalid address", `Write sandbox.NAME without quotes, or sandbox.NAME["KEY"] for one instance of a for_each.`)
		return "", "", false
	}
	return name, label, !scope.Fail(written.Expr.Range(), "Invalid address", checkName("sandbox", name))
}

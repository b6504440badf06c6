package project

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/expr"
)

// An instance is a sandbox block under one name, with its each.key and each.value.
type instance struct {
	name, key string
	block     *blocks.Block
	scope     expr.Scope
	tier      *tier
	image     string
	// placeholder stands in for a for_each that is empty or unknown, so that its block is still checked.
	placeholder bool
}

func (l *loader) instances() []instance {
	var all []instance
	// Names end up in file names, which some systems compare without case.
	taken := map[string]instance{}
	for _, block := range l.root.Of("sandbox") {
		for _, i := range l.expand(block) {
			if !i.placeholder {
				if earlier, ok := taken[strings.ToLower(i.name)]; ok {
					i.scope.Errorf(block.At, "Duplicate sandbox", "The name %q is already taken by %q, on line %d. Names must differ by more than case.",
						i.name, earlier.name, earlier.block.At.Start.Line)
					continue
				}
				if taken[strings.ToLower(i.name)] = i; len(taken) > spec.MaxSandboxes {
					l.scope.Fail(block.At, "Limit exceeded", spec.ErrTooManySandboxes)
					return nil
				}
			}
			i.tier = l.tierOf(i.scope.Get(block, "tier"))
			i.image, _ = expr.Parse(i.scope.Get(block, "image"), parseImage)
			all = append(all, i)
		}
	}
	l.guardClones(all)
	return all
}

// tierOf takes a tier that is wrong or unknown as strict, which needs no pin and so causes no further error.
func (l *loader) tierOf(value expr.Value) *tier {
	if value.Raw.IsNull() {
		return l.tiers[string(spec.Balanced)]
	}
	named, _ := referred(value, "tier", l.tiers)
	return cmp.Or(named, l.tiers[string(spec.Strict)])
}

func (l *loader) expand(block *blocks.Block) []instance {
	plain := instance{name: block.Label, block: block, scope: l.scope.In(block.String())}
	each := plain.scope.Get(block, "for_each")
	if block.Last("for_each") == nil {
		return []instance{plain}
	}
	var entries []expr.Entry
	switch {
	case each.Raw.IsNull():
		each.Errorf("for_each cannot be null. For no sandboxes, give it an empty map.")
	case each.IsMap():
		entries = each.Entries()
	case each.Present() && !each.Raw.CanIterateElements():
		each.Errorf(`for_each takes a map or a set of strings, such as toset(["a", "b"]).`)
	default:
		for _, item := range each.Items() {
			if key, ok := item.Text(); ok {
				entries = append(entries, expr.Entry{Key: key, Value: item})
			}
		}
	}
	var expanded []instance
	for _, entry := range entries[:min(len(entries), spec.MaxSandboxes+1)] {
		i := instance{name: block.Label + "-" + entry.Key, key: entry.Key, block: block}
		if entry.Key == "" {
			each.Errorf("A key cannot be empty, since it ends the sandbox's name.")
		} else if !each.Fail(checkName("sandbox", i.name)) {
			names := map[string]cty.Value{"each": cty.ObjectVal(map[string]cty.Value{"key": cty.StringVal(entry.Key), "value": entry.Value.Raw})}
			i.scope = l.scope.With(names).In(fmt.Sprintf("%s with each.key = %q", block, entry.Key))
			expanded = append(expanded, i)
		}
	}
	if len(expanded) == 0 {
		plain.placeholder = true
		return []instance{plain}
	}
	return expanded
}

// claimHostPorts refuses a fixed host port that two ports of running sandboxes ask for.
func (i instance) claimHostPorts(sandbox spec.Sandbox, claimed map[uint16]string) {
	for _, port := range sandbox.Machine.Ports {
		if port.Host == 0 || sandbox.Lifecycle.Running == spec.Never {
			continue
		}
		user := fmt.Sprintf("port %q of sandbox %q", port.Name, sandbox.Name)
		if earlier, ok := claimed[port.Host]; ok {
			i.scope.Errorf(i.block.At, "Duplicate host port", "Both %s and %s ask for the host's port %d. Give one a port block with another host, or with none for a free port.",
				earlier, user, port.Host)
		} else {
			claimed[port.Host] = user
		}
	}
}

package plan

import (
	"slices"
	"strings"

	"acq/kits"
	"acq/spec"
)

func (p *planner) destroy() {
	r := p.Record
	if r.Storage == "" || p.Goal == Converge && len(r.Instances())+len(r.Leftovers) == 0 && r.HasData() {
		return
	}
	p.plan.Action = Remove
	switch {
	case p.Wanted != nil && p.Wanted.Lifecycle.PreventDestroy:
		p.problem("it has lifecycle.prevent_destroy; remove that to destroy it")
	case p.Wanted == nil && r.Lifecycle.PreventDestroy:
		p.problem("it had lifecycle.prevent_destroy; restore its block without that, and apply, before destroying it")
	}
	if r.Next != nil {
		p.step(StepDiscardNext)
	}
	if r.Instance != nil {
		p.change(Change{Path: "instance", From: r.Instance.Ref.Name, Cause: Config})
	}
	if p.Goal == Converge {
		p.setAside()
	} else {
		p.guardDeletion()
	}
	// A retired instance that still ran would hold the volumes and ports of the next.
	if p.instance != nil && !p.plan.Has(StepStop) {
		p.step(StepStop)
	}
	if r.Instance != nil {
		p.step(StepRetire)
	}
	p.removeRetired()
	if p.Goal == Destroy {
		p.step(StepDelete)
	} else if !r.HasData() {
		p.step(StepDeleteIfEmpty)
	}
}

// setAside keeps the data of a sandbox whose block has gone.
func (p *planner) setAside() {
	if p.instance == nil {
		return
	}
	machine, paths := p.instance.Machine, p.keptPaths()
	// The block may return without the volume in which a kept path, or a part of one, now lies.
	p.save(paths, spec.Machine{Volumes: slices.DeleteFunc(slices.Clone(machine.Volumes), func(volume kits.Volume) bool {
		return slices.ContainsFunc(paths, func(kept string) bool { return overlap(kept, volume.Path) })
	})})
	p.describeLosses(machine)
	p.note("what is kept returns if the block does; `acq prune` or `acq destroy --target %s` deletes it", p.Name)
}

// guardDeletion lets no work in a clone go unnoticed, unless a snapshot is to hold it.
func (p *planner) guardDeletion() {
	var lost []string
	if p.Record.Instance != nil {
		lost = stored(p.Record.Instance.Machine)
	}
	p.note("deleted with it: %s", strings.Join(append(append(lost, p.Record.Lifecycle.Keep...), history), ", "))
	switch {
	case p.Snapshot != "":
		if p.canSnapshot() {
			p.snapshotStopped("the sandbox is being removed")
		}
	case len(p.Unfetched) > 0 && p.Force:
		for _, line := range p.Unfetched {
			p.note("lost for good: %s", line)
		}
	case len(p.Unfetched) > 0:
		p.problem("%s", DescribeUnfetched(p.Unfetched, p.Record.Instance != nil))
	case len(p.Record.Clones) > 0 && !p.Force && p.instance != nil:
		// An agent may be at work while the user reads the plan.
		p.step(StepStop)
		p.step(StepCheckClones)
	}
}

// DescribeUnfetched words the refusal to delete a clone.
func DescribeUnfetched(work []string, hasInstance bool) string {
	text := "its clone holds work that the host lacks:\n  " + strings.Join(work, "\n  ") + "\nRescue that, or pass --force to delete it"
	if !hasInstance {
		text += ". `acq exec` needs the sandbox's block back, and an apply"
	}
	return text
}

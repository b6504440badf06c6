package plan

import (
	"slices"

	"acq/drivers"
	"acq/spec"
	"acq/state/record"
)

// CloneState is what the host has of the clone that a sandbox wants of a workspace.
type CloneState struct {
	Workspace string
	Exists    bool
	// Connected says that the workspace has the remote from which to fetch.
	Connected bool
	// LeftOut says, of one that is yet to be made, that the workspace has work that is not committed.
	LeftOut bool
}

// prepareClones makes what is missing before any instance is disturbed.
func (p *planner) prepareClones() {
	for _, clone := range p.Clones {
		known := slices.ContainsFunc(p.Record.Clones, func(c record.Clone) bool { return c.Workspace == clone.Workspace })
		mounted := p.instance != nil && slices.ContainsFunc(p.instance.Machine.Workspaces, func(w spec.Workspace) bool {
			return w.Path == clone.Workspace && w.Mode == spec.Cloned
		})
		switch {
		case clone.Exists && clone.Connected:
			continue
		case !clone.Exists && mounted:
			p.change(Change{Path: "workspace", Detail: "the clone of " + clone.Workspace + " is gone", Cause: Drift, Effect: drivers.Restart})
		case known && mounted && p.Record.Name == p.Name:
			p.change(Change{Path: "workspace", Detail: clone.Workspace + " lacks the remote for its clone", Cause: Drift})
		}
		if clone.LeftOut {
			p.note("the clone holds what is committed in %s, and not its edits or untracked files; commit those, or use `acq cp`", clone.Workspace)
		}
		if !p.plan.Has(StepClone) {
			p.step(StepClone)
		}
	}
	if p.instance == nil {
		return
	}
	for _, old := range p.instance.Machine.Workspaces {
		if old.Mode == spec.Cloned && !slices.ContainsFunc(p.Clones, func(c CloneState) bool { return c.Workspace == old.Path }) &&
			slices.ContainsFunc(p.Record.Clones, func(c record.Clone) bool { return c.Workspace == old.Path }) {
			p.note("the clone of %s and its remote stay until the sandbox is destroyed", old.Path)
		}
	}
}

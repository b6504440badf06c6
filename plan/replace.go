package plan

import "slices"

func (p *planner) recreate() {
	p.plan.Action = Recreate
	if p.Wanted.Lifecycle.PreventDestroy {
		p.problem("it has lifecycle.prevent_destroy, and this change would recreate it")
	}
	next := p.Wanted.Machine
	if p.instance.Driver != p.Capabilities.Name && Stores(p.instance.Machine) {
		p.note("its volumes and private folders stay with %s, and start empty on %s", p.instance.Driver, p.Capabilities.Name)
		next.Volumes, next.Workspaces = nil, slices.Clone(next.Workspaces)
		for i := range next.Workspaces {
			next.Workspaces[i].Private = nil
		}
	}
	p.describeLosses(next)
	create := Step{Kind: StepCreateNext, Paths: p.copyOf(p.keptPaths(), next).Paths}
	create.Direct = len(create.Paths) > 0 && p.copiesDirectly(create.Paths)
	p.replace(create, !create.Direct && p.save(create.Paths, next))
}

// rebuild loses nothing, so to the user it is a change in place.
func (p *planner) rebuild(moving []string) {
	p.note("this needs a restart: the instance is replaced by one with the same disk; only what is in memory is lost, /tmp included")
	p.replace(Step{Kind: StepRebuild}, p.save(moving, p.Wanted.Machine))
}

func (p *planner) replace(create Step, saved bool) {
	p.step(StepStop)
	p.plan.Steps = append(p.plan.Steps, create)
	if saved || p.Record.Kept {
		p.step(StepRestore)
	}
	p.step(StepProvision)
	p.step(StepSwitch)
	if !p.wantsRunning() {
		p.step(StepStop)
	}
	p.step(StepRemove)
}

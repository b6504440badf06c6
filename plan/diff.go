package plan

import (
	"fmt"
	"slices"

	"acq/drivers"
	"acq/kits"
	"acq/spec"
	"acq/state/record"
)

// A planner builds the plan of one sandbox.
type planner struct {
	Input
	plan Sandbox
	// instance is nil unless the record's instance exists.
	instance *record.Instance
}

// Unfinished is the warning for an instance whose kits have never all run.
const Unfinished = "its first apply did not finish, so its kits have not all run; `acq apply` goes on with it"

const onlyApplyCan = "its rules or secrets have changed in a way that only `acq apply` can make"

// Diff plans one sandbox.
func Diff(in Input) Sandbox {
	p := &planner{Input: in, plan: Sandbox{
		Name: in.Name, Driver: in.Capabilities.Name, Isolation: in.Capabilities.Isolation, Action: None, Warnings: in.Seen.Warnings,
	}}
	if p.Record == nil {
		p.Record = &record.Sandbox{Name: in.Name}
	}
	if p.admit() {
		p.decide()
	}
	if p.Seen.Guest.Sessions > 0 && p.plan.Has(StepStart, StepStop, StepRetire) {
		p.plan.EndsSessions = true
		p.note("this ends %s", count(p.Seen.Guest.Sessions, "live session"))
	}
	if len(p.plan.Problems) > 0 {
		p.plan.Steps = nil
	}
	return p.plan
}

// admit reports whether enough is known of the instance to plan.
func (p *planner) admit() bool {
	recorded := p.Record.Instance
	switch {
	case recorded == nil:
	case recorded.Quarantine != "" && (p.Replace || p.Goal == Destroy || p.Goal == Stop),
		p.Seen.Status == drivers.Unknown && p.Goal == Stop: // A stop loses nothing, and is then needed most.
		p.instance = recorded
	case recorded.Quarantine != "":
		p.problem("it is quarantined, because %s; `acq apply --replace %s` retires it", recorded.Quarantine, p.Name)
	case p.Seen.Status == drivers.Unknown:
		p.problem("its state is unknown: %s", p.Seen.Reason)
	case p.Seen.Status.Present():
		p.instance = recorded
	case p.Seen.Status == drivers.Foreign:
		p.plan.Warnings = append(p.plan.Warnings, recorded.Ref.Name+" is not the instance that acq made under that name, and is left alone")
	}
	return len(p.plan.Problems) == 0
}

func (p *planner) decide() {
	switch {
	case p.Goal == Destroy, p.Goal == Converge && p.Wanted == nil:
		p.destroy()
		return
	case p.Goal == Stop:
		p.stop()
		return
	case p.Goal == Rotate:
		p.rotate()
		return
	case p.Goal == Snapshot:
		p.snapshot()
		return
	case p.Goal == Restore:
		p.restore()
		return
	case p.Goal != Converge && p.instance == nil:
		p.problem("it has no instance; `acq apply` creates one")
		return
	}
	p.checkFeatures()
	if p.Goal == Converge {
		p.checkPaths()
	}
	if p.Goal != Converge && !p.instance.Complete {
		p.plan.Warnings = append(p.plan.Warnings, Unfinished)
	}
	p.prepare()
	if p.instance == nil {
		p.create()
	} else {
		p.update()
	}
	if len(p.Record.Retired)+len(p.Record.Leftovers) > 0 && p.Goal == Converge {
		p.removeRetired()
	}
	if p.plan.Action == None {
		p.plan.Action = p.inPlaceAction()
	}
	if len(p.plan.Steps) > 0 || p.plan.Action != None {
		p.step(StepRecord)
		p.addCaveats()
	}
}

// prepare plans what comes before any work on the instance.
func (p *planner) prepare() {
	if p.Record.Name != p.Name {
		p.change(Change{Path: "name", From: p.Record.Name, To: p.Name, Cause: Config})
		p.step(StepRename)
	}
	if p.Record.MovedFrom != "" && p.Goal == Converge {
		p.change(Change{Path: "project", From: p.Record.MovedFrom, To: p.Record.Project, Cause: Config, Effect: drivers.Live})
	}
	p.discardNext()
	p.prepareClones()
}

func (p *planner) discardNext() {
	if p.Record.Next != nil {
		p.change(Change{Path: "instance", Detail: "a recreate or a restore was cut off", Cause: Drift})
		p.step(StepDiscardNext)
	}
}

func (p *planner) removeRetired() {
	for _, old := range p.Record.Retired {
		detail := old.Ref.Name + " is yet to be removed"
		if old.Quarantine != "" {
			detail = fmt.Sprintf("%s is quarantined, because %s", old.Ref.Name, old.Quarantine)
		}
		p.change(Change{Path: "instance", Detail: detail, Cause: Drift})
	}
	if len(p.Record.Leftovers) > 0 {
		p.change(Change{Path: "storage", Detail: "a snapshot or a restore has left copies that are yet to be removed", Cause: Drift})
	}
	if !p.plan.Has(StepRemove) {
		p.step(StepRemove)
	}
}

func (p *planner) inPlaceAction() Action {
	switch {
	case slices.ContainsFunc(p.plan.Changes, func(c Change) bool { return c.Cause != Drift }):
		return Apply
	case len(p.plan.Changes) > 0:
		return Heal
	}
	return None
}

func (p *planner) wantsRunning() bool {
	wanted := p.Wanted.Lifecycle.Running
	return p.Goal != Converge || wanted == spec.Always || wanted == spec.UnlessStopped && !p.Record.Stopped
}

func (p *planner) create() {
	p.plan.Action = Create
	if p.Unrecorded != "" && !p.Replace {
		p.problem("%s was made for it, but acq has no record of that instance. `acq import %s` takes it over; "+
			"`acq apply --replace %[2]s` leaves it alone and creates another", p.Unrecorded, p.Name)
	}
	if old := p.Record.Instance; old != nil && old.Ref.Identity != "" {
		p.change(Change{Path: "instance", Detail: old.Ref.Name + " is gone", Cause: Drift})
	}
	if p.Record.HasData() && p.Record.Instance == nil {
		p.note("its volumes and kept paths return, with any clone and %s", history)
	}
	p.instance = &record.Instance{}
	p.compareMachines()
	p.compareSetups()
	p.compareLifecycles(spec.Lifecycle{})
	p.clearEffects()
	p.step(StepCreate)
	p.finishBoot(p.Record.Kept)
}

// clearEffects is for a plan whose steps do not follow from its changes.
func (p *planner) clearEffects() {
	for i := range p.plan.Changes {
		p.plan.Changes[i].Effect = 0
	}
}

// finishBoot plans what follows every boot.
func (p *planner) finishBoot(restore bool) {
	if restore {
		p.step(StepRestore)
	}
	p.step(StepProvision)
	if !p.wantsRunning() {
		p.step(StepStop)
	}
}

func (p *planner) update() {
	p.compareDrivers()
	p.compareMachines()
	machineEffect := p.effect()
	p.compareSetups()
	p.compareLifecycles(p.Record.Lifecycle)
	running := p.Seen.Status == drivers.Running
	ready := running && p.Seen.Ref.Boot == p.instance.Ref.Boot
	var report *drivers.GuestReport
	if ready {
		report = &p.Seen.Guest
	}
	work := p.compareKits(report)
	moving, displaced := p.compareMounts()
	needsGuest := displaced || len(work) > 0 || p.Record.Kept || !p.instance.Complete && p.Goal == Converge
	p.comparePower(running, ready)
	if p.Record.Name != p.Name {
		machineEffect = max(machineEffect, drivers.Live) // The driver keeps the name too, for an import.
	}
	for _, loss := range p.Seen.Lost {
		p.change(Change{Path: loss.Path, Detail: loss.Detail, Cause: Drift, Effect: loss.Cure})
		machineEffect = max(machineEffect, loss.Cure)
	}

	switch effect := p.effect(); {
	case effect > drivers.Restart && p.Goal != Converge:
		p.problem("%s", onlyApplyCan)
	case effect == drivers.Recreate:
		p.recreate()
	case effect == drivers.Rebuild:
		p.rebuild(moving)
	case !p.wantsRunning() && !needsGuest:
		if running {
			p.step(StepStop)
		}
	case !ready || effect == drivers.Restart || p.Record.Kept:
		if ready && p.Goal == Converge && p.wantsRunning() {
			p.note("this needs a restart")
		}
		saved := p.save(moving, p.Wanted.Machine)
		p.step(StepStart)
		p.finishBoot(saved || p.Record.Kept)
	default:
		if machineEffect == drivers.Live {
			p.step(StepUpdate)
		}
		if needsGuest {
			p.plan.Steps = append(p.plan.Steps, Step{Kind: StepProvision, Work: append([]kits.Work{}, work...)})
		}
		if !p.wantsRunning() {
			p.step(StepStop)
		}
	}
}

func (p *planner) compareDrivers() {
	switch {
	case p.instance.Driver != p.Capabilities.Name && !p.Replace:
		p.problem("it runs on %s; `acq apply --replace %s` moves it to %s", p.instance.Driver, p.Name, p.Capabilities.Name)
	case p.instance.Driver != p.Capabilities.Name:
		p.change(Change{Path: "driver", From: p.instance.Driver, To: p.Capabilities.Name, Cause: Config, Effect: drivers.Recreate})
	case p.Replace:
		p.change(Change{Path: "instance", Detail: "a replacement was asked for", Cause: Config, Effect: drivers.Recreate})
	}
}

func (p *planner) comparePower(running, ready bool) {
	// A change to `running` in the file has been listed already.
	edited := p.Record.Lifecycle.Running != p.Wanted.Lifecycle.Running
	switch {
	case p.Goal == Restart && running:
		p.change(Change{Path: "running", Detail: "a restart was asked for", Cause: Config, Effect: drivers.Restart})
	case !p.instance.Complete && p.Goal == Converge, running && !ready, p.Record.Kept:
		p.change(Change{Path: "instance", Detail: "its last start or apply did not finish", Cause: Drift})
	case edited:
	case running && !p.wantsRunning():
		p.change(Change{Path: "running", Detail: "it runs, and should be stopped", Cause: Drift})
	case !running && p.wantsRunning():
		p.change(Change{Path: "running", Detail: "it is stopped", Cause: Drift})
	}
}

func (p *planner) stop() {
	if p.instance == nil {
		return
	}
	if p.Seen.Status != drivers.Stopped || !p.Record.Stopped {
		p.plan.Action = Apply
		p.step(StepStop)
		p.change(Change{Path: "running", From: "true", To: "false", Cause: Config})
	}
}

func (p *planner) rotate() {
	if p.instance == nil || p.Seen.Status != drivers.Running {
		p.note("not running; its next start takes the change")
		return
	}
	p.compareMachines()
	switch p.effect() {
	case 0:
		p.note("unchanged, since another value outranks this one")
	case drivers.Live:
		p.plan.Action = Apply
		p.step(StepUpdate)
	default:
		p.problem("%s cannot change this secret while the sandbox runs; run `acq apply`", p.Capabilities.Name)
	}
}

// effect is the most that any change so far takes.
func (p *planner) effect() (most drivers.Effect) {
	for _, change := range p.plan.Changes {
		most = max(most, change.Effect)
	}
	return most
}

func (p *planner) step(kind StepKind)   { p.plan.Steps = append(p.plan.Steps, Step{Kind: kind}) }
func (p *planner) change(change Change) { p.plan.Changes = append(p.plan.Changes, change) }

func (p *planner) note(format string, args ...any) {
	p.plan.Notes = append(p.plan.Notes, fmt.Sprintf(format, args...))
}

func (p *planner) problem(format string, args ...any) {
	p.plan.Problems = append(p.plan.Problems, fmt.Sprintf(format, args...))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

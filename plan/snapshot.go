package plan

import (
	"time"

	"acq/drivers"
	"acq/spec"
	"acq/state/record"
)

func (p *planner) canSnapshot() bool {
	switch {
	case p.Capabilities.Snapshots.Refused != "":
		p.problem("snapshots are unsupported on this backend, %s: %s", p.Capabilities.Name, p.Capabilities.Snapshots.Refused)
	case p.instance == nil || p.instance.Unbooted || !p.Seen.Status.Present():
		p.problem("it has no instance to take a snapshot of; `acq apply` creates one")
	case p.Record.MovedFrom != "":
		p.problem("its project has moved, and it has yet to follow; run `acq apply` first")
	case p.Record.Kept:
		p.problem("its last apply did not finish, so its kept paths are not in it; run `acq apply` first")
	}
	return len(p.plan.Problems) == 0
}

func (p *planner) takeSnapshot(whyNotFull string) {
	p.plan.Steps = append(p.plan.Steps, Step{Kind: StepSnapshot, WhyNotFull: whyNotFull})
}

// snapshotStopped plans the snapshot of an instance that is not to run again.
func (p *planner) snapshotStopped(why string) {
	p.note("first, it is saved as the disk snapshot %s", p.Snapshot)
	p.step(StepStop)
	p.takeSnapshot(why)
}

func (p *planner) whyNotFull() string {
	if p.Seen.Status != drivers.Running {
		return "the sandbox is not running"
	}
	config := drivers.Config{Machine: p.instance.Machine, Tunnel: p.instance.Tunnel, Secrets: map[string]spec.SecretValue{}}
	for name := range p.instance.Secrets.Revisions {
		config.Secrets[name] = spec.SecretValue{}
	}
	return p.Capabilities.Snapshots.WhyNotFull(config)
}

func (p *planner) snapshot() {
	if !p.canSnapshot() {
		return
	}
	why := p.whyNotFull()
	if why != "" && p.Full {
		p.problem("a full snapshot cannot be taken, since %s; without --full, acq takes a disk one", why)
	}
	p.plan.Action = Apply
	p.discardNext()
	if why == "" || p.Seen.Status != drivers.Running || p.Capabilities.Snapshots.WhileRunning {
		p.takeSnapshot(why)
		return
	}
	if p.compareMachines(); p.effect() > drivers.Restart {
		p.problem("%s", onlyApplyCan)
	}
	p.plan.Warnings = append(p.plan.Warnings, "it is restarted, since "+p.Capabilities.Name+" copies only a stopped disk")
	p.step(StepStop)
	p.takeSnapshot(why)
	p.step(StepStart)
	p.step(StepProvision)
}

func (p *planner) restore() {
	from := p.From
	p.plan.Action = Recreate
	p.checkFeatures()
	p.discardNext()
	p.change(Change{Path: "instance", Cause: Config, Detail: "is restored from the " + from.Kind() + " snapshot " + from.Name + ", of " + from.Time.UTC().Format(time.DateTime) + " UTC"})
	switch {
	case p.instance == nil && p.Record.HasData():
		p.problem("it has data and no instance, so that data could not be saved first; bring its block back and apply, or delete it with `acq destroy --target %s`", p.Name)
	case p.instance == nil:
		p.plan.Action, p.instance = Create, &record.Instance{}
	case p.instance.Driver != from.Instance.Driver:
		p.problem("it runs on %s, and the snapshot is of %s; move it there with `acq --backend %[2]s recreate %s`", p.instance.Driver, from.Instance.Driver, p.Name)
	case p.canSnapshot():
		p.snapshotStopped("the sandbox was stopped for a restore")
	}
	if len(p.plan.Problems) > 0 {
		return
	}
	p.compareMachines()
	p.compareSetups()
	p.clearEffects()
	p.note("its disk, volumes, private folders, clones and settings become the snapshot's; shared workspaces stay as they are")
	p.step(StepCreateFrom)
	if !from.Full {
		p.step(StepProvision)
	}
	p.step(StepSwitch)
	if len(from.Clones)+len(p.Record.Clones) > 0 {
		p.step(StepClone)
	}
	p.step(StepRemove)
	p.addCaveats()
}

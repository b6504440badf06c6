package plan

import (
	"slices"
	"strings"

	"acq/drivers"
	"acq/kits"
	"acq/spec"
)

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
	keep := slices.Concat(p.Record.Lifecycle.Keep, p.Wanted.Lifecycle.Keep)
	if p.instance.Quarantine != "" && !p.Seen.Status.Present() {
		keep = nil // It cannot be read.
	}
	p.describeLosses(next, keep)
	p.replace(StepCreateNext, p.save(keep, []spec.Machine{p.instance.Machine, next}))
}

// rebuild loses nothing, so to the user it is a change in place.
func (p *planner) rebuild(moving []string) {
	p.note("this needs a restart: the instance is replaced by one with the same disk; only what is in memory is lost, /tmp included")
	p.replace(StepRebuild, p.save(moving, []spec.Machine{p.instance.Machine, p.Wanted.Machine}))
}

func (p *planner) replace(create StepKind, saved bool) {
	p.step(StepStop)
	p.step(create)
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

// save plans the copy of the kept paths, if the instance holds the newest one.
func (p *planner) save(keep []string, machines []spec.Machine) bool {
	var mounts []string
	for _, machine := range machines {
		for _, workspace := range machine.Workspaces {
			mounts = append(mounts, workspace.Path)
			if workspace.GitDir != "" {
				mounts = append(mounts, workspace.GitDir)
			}
		}
	}
	// Only a volume that stays needs no copy.
	for _, volume := range volumePaths(machines[0]) {
		if slices.Contains(volumePaths(machines[len(machines)-1]), volume) {
			mounts = append(mounts, volume)
		}
	}
	paths := slices.DeleteFunc(sortedSet(keep), func(path string) bool {
		return slices.ContainsFunc(mounts, func(mount string) bool { return kits.Within(path, mount) })
	})
	if len(paths) == 0 || p.Record.Kept {
		return false
	}
	p.plan.Steps = append(p.plan.Steps, Step{Kind: StepSave, Paths: paths, Skip: sortedSet(mounts)})
	return true
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// stored lists what a sandbox keeps apart from its instance's own disk.
func stored(machine spec.Machine, keep []string) (items []string) {
	for _, volume := range volumePaths(machine) {
		items = append(items, "volume "+volume)
	}
	for _, workspace := range machine.Workspaces {
		for _, folder := range workspace.Private {
			items = append(items, "private "+folder)
		}
	}
	return append(items, sortedSet(keep)...)
}

func (p *planner) describeLosses(machine spec.Machine, keep []string) {
	kept := stored(machine, keep)
	if len(machine.Workspaces) > 0 {
		kept = append([]string{"workspaces"}, kept...)
	}
	if len(kept) == 0 {
		p.note("lost: all that was written in the sandbox")
		return
	}
	p.note("kept: %s", strings.Join(kept, ", "))
	p.note("lost: all else that was written in the sandbox")
}

func (p *planner) destroy() {
	r := p.Record
	if r.Storage == "" || p.Goal == Converge && len(r.Instances()) == 0 {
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
	var machine spec.Machine
	if r.Instance != nil {
		machine = r.Instance.Machine
		p.change(Change{Path: "instance", From: r.Instance.Ref.Name, Cause: Config})
	}
	hasData := r.Stores || r.Kept
	if p.Goal == Converge && p.instance != nil {
		// The block may return without the volume in which a kept path now lies.
		later := spec.Machine{Volumes: slices.DeleteFunc(slices.Clone(machine.Volumes), func(volume kits.Volume) bool {
			return slices.ContainsFunc(r.Lifecycle.Keep, func(kept string) bool { return kits.Within(kept, volume.Path) })
		})}
		hasData = p.save(r.Lifecycle.Keep, []spec.Machine{machine, later}) || hasData
		p.describeLosses(machine, r.Lifecycle.Keep)
	}
	if p.Goal == Converge && hasData {
		p.note("what is kept returns if the block does; `acq destroy --target %s` deletes it", p.Name)
	}
	if r.Instance != nil {
		p.step(StepRetire)
	}
	p.removeRetired()
	if p.Goal == Destroy || !hasData {
		if lost := stored(machine, r.Lifecycle.Keep); len(lost) > 0 {
			p.note("deleted with it: %s", strings.Join(lost, ", "))
		}
		p.step(StepDelete)
	}
}

// checkFeatures refuses what the driver cannot enforce.
func (p *planner) checkFeatures() {
	refuse := func(what, reason string, can func(drivers.Capabilities) bool) {
		other := "no other usable driver can"
		if i := slices.IndexFunc(p.Alternatives, can); i >= 0 {
			other = "the " + p.Alternatives[i].Name + " driver can"
		}
		p.problem("the %s driver cannot provide %s: %s; %s", p.Capabilities.Name, what, reason, other)
	}
	if p.Wanted.Isolation == spec.VM && p.Capabilities.Isolation != spec.VM {
		refuse(`isolation = "vm"`, "it shares the host's kernel", func(c drivers.Capabilities) bool { return c.Isolation == spec.VM })
	}
	for _, feature := range drivers.Features(p.Wanted.Machine, p.Wanted.Tunnel) {
		if reason, refused := p.Capabilities.Refuses[feature]; refused {
			refuse(string(feature), reason, func(c drivers.Capabilities) bool { return c.Refuses[feature] == "" })
		}
	}
	for _, path := range mountPaths(p.Wanted.Machine) {
		if bad := p.Capabilities.UnmountableCharacters; strings.ContainsAny(path, bad) {
			refuse("the mount "+path, "it cannot mount a path with any of "+bad,
				func(c drivers.Capabilities) bool { return !strings.ContainsAny(path, c.UnmountableCharacters) })
		}
	}
}

func (p *planner) addCaveats() {
	p.plan.Notes = append(p.plan.Notes, p.Wanted.Notes...)
	if p.Wanted.Machine.SSHAgent {
		p.note("your ssh-agent is forwarded, so the sandbox can sign with your keys; ssh_agent = false turns that off")
	}
	for _, feature := range drivers.Features(p.Wanted.Machine, p.Wanted.Tunnel) {
		if caveat := p.Capabilities.Caveats[feature]; caveat != "" {
			p.note("%s", caveat)
		}
	}
}

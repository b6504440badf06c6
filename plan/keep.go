package plan

import (
	"slices"
	"strings"

	"acq/drivers"
	"acq/kits"
	"acq/spec"
)

// keepPaths lists the paths that the file asks to keep, or did when it was last applied.
func (p *planner) keepPaths() []string {
	if p.Wanted == nil {
		return p.Record.Lifecycle.Keep
	}
	return sortedSet(slices.Concat(p.Record.Lifecycle.Keep, p.Wanted.Lifecycle.Keep))
}

// keptPaths adds the agents' history to those.
func (p *planner) keptPaths() []string {
	envs := []map[string]string{p.instance.Setup.Env}
	if p.Wanted != nil {
		envs = append(envs, p.Wanted.Setup.Env)
	}
	history := slices.DeleteFunc(append(spec.HistoryPaths(envs...), p.Record.History...), func(path string) bool { return p.unkeepable(path, p.instance.Machine) != "" })
	return sortedSet(append(history, p.keepPaths()...))
}

// unkeepable returns the folder that keeps a path from being kept, or "".
func (p *planner) unkeepable(path string, machine spec.Machine) string {
	i := slices.IndexFunc(p.Capabilities.Unkeepable, func(dir string) bool { return overlap(path, dir) })
	if i < 0 || machine.Image != drivers.HostImage {
		return ""
	}
	return p.Capabilities.Unkeepable[i]
}

// readable reports whether the instance may hold something to keep, and is to be read for it.
func (p *planner) readable() bool {
	return p.Seen.Status.Present() && (!p.instance.Unbooted || p.Seen.Status == drivers.Running)
}

// copyOf returns the step that copies what of paths would not be there after a change to the machine next.
// Its Paths are empty if the instance does not hold the newest copy of any.
func (p *planner) copyOf(paths []string, next spec.Machine) Step {
	var mounts []string
	for _, workspace := range slices.Concat(p.instance.Machine.Workspaces, next.Workspaces) {
		mounts = append(mounts, workspace.Path)
		if workspace.GitDir != "" {
			mounts = append(mounts, workspace.GitDir)
		}
	}
	// Only a volume that stays needs no copy.
	for _, volume := range volumePaths(p.instance.Machine) {
		if slices.Contains(volumePaths(next), volume) {
			mounts = append(mounts, volume)
		}
	}
	return Step{Kind: StepSave, Skip: sortedSet(mounts), Paths: slices.DeleteFunc(sortedSet(paths), func(path string) bool {
		return p.Record.Kept || !p.readable() || slices.ContainsFunc(mounts, func(mount string) bool { return kits.Within(path, mount) })
	})}
}

// save plans a copy to the host, and reports whether there is one.
func (p *planner) save(paths []string, next spec.Machine) bool {
	step := p.copyOf(paths, next)
	if len(step.Paths) > 0 {
		p.plan.Steps = append(p.plan.Steps, step)
	}
	return len(step.Paths) > 0
}

// copiesDirectly reports whether the driver can take paths from the old disk to the new, since they lie on both.
func (p *planner) copiesDirectly(paths []string) bool {
	old, next := p.instance.Machine, p.Wanted.Machine
	elsewhere := []string{"/run", "/var/run", "/dev"}
	for _, volume := range slices.Concat(old.Volumes, next.Volumes) {
		if volume.Tmpfs {
			elsewhere = append(elsewhere, volume.Path)
		}
	}
	return p.Capabilities.CopiesKept && p.instance.Driver == p.Capabilities.Name &&
		(old.Image == drivers.HostImage) == (next.Image == drivers.HostImage) && slices.Equal(volumePaths(old), volumePaths(next)) &&
		!slices.ContainsFunc(paths, func(path string) bool {
			return slices.ContainsFunc(elsewhere, func(dir string) bool { return overlap(path, dir) })
		})
}

// inMemory lists the machine's tmpfs volumes that overlap a kept path.
func (p *planner) inMemory(machine spec.Machine) (paths []string) {
	for _, volume := range machine.Volumes {
		if volume.Tmpfs && slices.ContainsFunc(p.keptPaths(), func(kept string) bool { return overlap(kept, volume.Path) }) {
			paths = append(paths, volume.Path)
		}
	}
	return paths
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// stored lists what a sandbox keeps apart from its instance's own disk.
func stored(machine spec.Machine) (items []string) {
	for _, volume := range volumePaths(machine) {
		items = append(items, "volume "+volume)
	}
	for _, workspace := range machine.Workspaces {
		for _, folder := range workspace.Private {
			items = append(items, "private "+folder)
		}
		if workspace.Mode == spec.Cloned {
			items = append(items, "the clone of "+workspace.Path)
		}
	}
	return items
}

const history = "agents' history and logins"

// describeLosses says what outlives the instance, given the machine that is to follow it.
func (p *planner) describeLosses(next spec.Machine) {
	kept, lost := stored(next), "all else that was written in the sandbox"
	if len(next.Workspaces) > 0 {
		kept = append([]string{"workspaces"}, kept...)
	}
	if onDisk := append(slices.Clone(p.keepPaths()), history); p.readable() || p.Record.Kept {
		kept = append(kept, onDisk...)
		for _, path := range p.inMemory(p.instance.Machine) {
			lost = "what " + path + " held before it was a tmpfs, and " + lost
		}
	} else if !p.instance.Unbooted {
		lost = strings.Join(onDisk, ", ") + ", and " + lost
	}
	if len(kept) > 0 {
		p.note("kept: %s", strings.Join(kept, ", "))
	}
	p.note("lost: %s", lost)
	if p.Force && p.readable() {
		p.note("with --force, kept paths and history are lost too if the instance cannot be read")
	}
}

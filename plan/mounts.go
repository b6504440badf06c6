package plan

import (
	"path"
	"slices"

	"acq/kits"
	"acq/spec"
	"acq/state/record"
)

// volumePaths lists the volumes that outlive a boot.
func volumePaths(machine spec.Machine) (paths []string) {
	for _, volume := range machine.Volumes {
		if !volume.Tmpfs {
			paths = append(paths, volume.Path)
		}
	}
	return paths
}

func privatePaths(machine spec.Machine) (paths []string) {
	for _, workspace := range machine.Workspaces {
		for _, folder := range workspace.Private {
			paths = append(paths, path.Join(workspace.Path, folder))
		}
	}
	return paths
}

// MountPaths lists every guest path at which a machine has a mount.
func MountPaths(machine spec.Machine) []string {
	paths := privatePaths(machine)
	for _, workspace := range machine.Workspaces {
		paths = append(paths, workspace.Path, workspace.GitDir)
	}
	for _, volume := range machine.Volumes {
		paths = append(paths, volume.Path)
	}
	return paths
}

// Stores reports whether a machine has storage that outlives its instances.
func Stores(machine spec.Machine) bool {
	return len(volumePaths(machine))+len(privatePaths(machine)) > 0
}

func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

func overlap(a, b string) bool { return kits.Within(a, b) || kits.Within(b, a) }

// compareMounts returns the kept paths that a change of volumes would hide or take away,
// and whether there is work to do in the guest for that or for a change of private folders.
func (p *planner) compareMounts() (moving []string, displaced bool) {
	old, wanted := volumePaths(p.instance.Machine), volumePaths(p.Wanted.Machine)
	for _, volume := range without(wanted, old) {
		p.note("the volume %s hides what the sandbox has there now, other than `keep` paths and agents' history", volume)
	}
	for _, path := range without(p.inMemory(p.Wanted.Machine), p.inMemory(p.instance.Machine)) {
		p.note("the tmpfs %s hides the kept files or agents' history that are there now, and a recreate would lose them", path)
	}
	if changed := append(without(wanted, old), without(old, wanted)...); len(changed) > 0 {
		moving = slices.DeleteFunc(p.keptPaths(), func(kept string) bool {
			return !slices.ContainsFunc(changed, func(volume string) bool { return overlap(kept, volume) })
		})
	}
	stale := DisplacedInstalls(p.instance, *p.Wanted)
	for _, install := range stale {
		p.change(Change{Path: "kit." + install.Kit, Detail: install.Command.String() + " runs again: its workspace's private folders changed, or it is now a clone or no longer one", Cause: Config})
	}
	return moving, len(moving)+len(stale) > 0
}

// An Install is one finished install step.
type Install struct {
	Kit     string
	Key     kits.Digest
	Command kits.Command
}

// DisplacedInstalls lists the install steps that ran in a workspace which is to gain or lose a private folder or a clone.
// What they put in that folder will be out of sight.
func DisplacedInstalls(instance *record.Instance, wanted Wanted) (installs []Install) {
	for _, workspace := range wanted.Machine.Workspaces {
		if !slices.ContainsFunc(instance.Machine.Workspaces, func(old spec.Workspace) bool {
			return old.Path == workspace.Path && (!slices.Equal(old.Private, workspace.Private) || (old.Mode == spec.Cloned) != (workspace.Mode == spec.Cloned))
		}) {
			continue
		}
		for _, kit := range wanted.Setup.Kits {
			keys := kit.InstallKeys()
			for i, command := range kit.Commands {
				if _, ran := instance.Kits[kit.Name].Installs[keys[i]]; ran && kits.Within(command.Workdir, workspace.Path) {
					installs = append(installs, Install{kit.Name, keys[i], command})
				}
			}
		}
	}
	return installs
}

// checkPaths refuses kit files that would be the host's, and kept paths that could not be put back.
func (p *planner) checkPaths() {
	machine := p.Wanted.Machine
	own := append(volumePaths(machine), privatePaths(machine)...)
	for _, workspace := range machine.Workspaces {
		for _, kit := range p.Wanted.Setup.Kits {
			if i := slices.IndexFunc(kit.Files, func(file kits.File) bool {
				return !file.Served && kits.Within(file.Path, workspace.Path) &&
					!slices.ContainsFunc(own, func(dir string) bool { return kits.Within(file.Path, dir) && kits.Within(dir, workspace.Path) })
			}); i >= 0 {
				p.problem("kit.%s writes %s, in a workspace, where healing or removing the kit would overwrite or delete your own file; "+
					"write it elsewhere or in a private folder, or have a command of the kit copy it", kit.Name, kit.Files[i].Path)
			}
		}
	}
	for _, kept := range p.Wanted.Lifecycle.Keep {
		if dir := p.unkeepable(kept, machine); dir != "" {
			p.problem("the %s driver cannot keep %s, since %s holds the host's own files; keep a path outside it", p.Capabilities.Name, kept, dir)
		}
	}
}

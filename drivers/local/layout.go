//go:build linux

package local

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"acq/drivers"
	"acq/drivers/gateway/guestnet"
	"acq/drivers/local/rootfs"
	"acq/drivers/supervisor"
	"acq/kits"
	"acq/spec"
)

// A bootMessage is all that a supervisor is told.
type bootMessage struct {
	Dir    supervisor.Dir `json:"dir"`
	Boot   string         `json:"boot"`
	Layout rootfs.Layout  `json:"layout"`
	// Own lists the sources that acq made for the guest, as opposed to the user's folders.
	Own      []string            `json:"own"`
	Pins     []rootfs.Cover      `json:"pins"`
	Private  []privateFolder     `json:"private"`
	Settings supervisor.Settings `json:"settings"`
	Environ  []string            `json:"environ"`
	SetAside string              `json:"set_aside"`
}

// A privateFolder is a folder of a workspace that the guest has its own copy of.
type privateFolder struct {
	Workspace string `json:"workspace"`
	Relative  string `json:"relative"`
	// From is where the copy is mounted in the guest.
	From string `json:"from"`
}

func (p privateFolder) cover() rootfs.Cover {
	return rootfs.Cover{Path: path.Join(p.Workspace, p.Relative), From: p.From}
}

func (d *driver) bootMessage(dir supervisor.Dir, config drivers.Config) (bootMessage, error) {
	program, err := os.Executable()
	if err != nil {
		return bootMessage{}, err
	}
	// Sources are opened with no link followed, and a home folder is often behind one.
	base, err := filepath.EvalSymlinks(d.Dir)
	if err != nil {
		return bootMessage{}, err
	}
	m := bootMessage{
		Dir: dir, Boot: rand.Text(), Settings: supervisor.SettingsOf(config), Environ: supervisorEnviron(d.Environ),
		SetAside: d.store.SetAsideDir(filepath.Base(string(dir))),
		Layout: rootfs.Layout{
			Hostname: config.Owner.Sandbox[:min(len(config.Owner.Sandbox), 63)],
			Mounts:   sharedMounts(config.Machine.Workspaces),
			Writable: config.KitFiles,
			Hidden:   append([]string{config.Owner.Project, base}, d.Hidden...),
			Resolver: guestnet.ResolvConf,
		},
	}
	m.Pins = pins(m.Layout.Mounts)
	own := func(folder string) string {
		m.Own = append(m.Own, base+strings.TrimPrefix(folder, d.Dir))
		return m.Own[len(m.Own)-1]
	}
	stored := func(kind, key string) string {
		return own(filepath.Join(d.store.StorageDir(config.Owner.Storage), kind, string(kits.DigestOf([]byte(key))[:20])))
	}
	m.Layout.Disk = rootfs.Mount{Source: own(dir.File("disk"))}
	mounts := append(slices.Clone(m.Layout.Mounts), rootfs.Mount{Source: program, Target: rootfs.Program, ReadOnly: true})
	for _, volume := range config.Machine.Volumes {
		if volume.Tmpfs {
			mounts = append(mounts, rootfs.Mount{Target: volume.Path, Size: volume.Size})
		} else {
			mounts = append(mounts, rootfs.Mount{Target: volume.Path, Source: stored("volumes", volume.Path)})
		}
	}
	for _, workspace := range config.Machine.Workspaces {
		for _, relative := range workspace.Private {
			folder := privateFolder{workspace.Path, relative, fmt.Sprintf("%s/private/%d", rootfs.OwnDir, len(m.Private))}
			// Keyed by its place in the project, so that the copy is found after the project has moved.
			key, err := filepath.Rel(config.Owner.Project, folder.cover().Path)
			if err != nil {
				return m, err
			}
			m.Private = append(m.Private, folder)
			mounts = append(mounts, rootfs.Mount{Target: folder.From, Source: stored("private", key)})
		}
	}
	slices.SortStableFunc(mounts, func(a, b rootfs.Mount) int { return cmp.Compare(a.Target, b.Target) })
	m.Layout.Mounts = mounts
	return m, nil
}

// supervisorEnviron keeps what the gateway and the git guard need.
func supervisorEnviron(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return !strings.HasSuffix(name, "_PROXY") && !strings.HasPrefix(name, "SSL_CERT_") &&
			!slices.Contains([]string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"}, name)
	})
}

// sharedMounts shows each workspace, and each git folder that none of them already holds.
func sharedMounts(workspaces []spec.Workspace) (mounts []rootfs.Mount) {
	for _, workspace := range workspaces {
		mounts = append(mounts, rootfs.Mount{Source: workspace.Path, Target: workspace.Path, ReadOnly: workspace.Mode == spec.ReadOnly})
	}
	for _, workspace := range workspaces {
		if workspace.GitDir == "" || slices.ContainsFunc(mounts, func(m rootfs.Mount) bool { return kits.Within(workspace.GitDir, m.Target) }) {
			continue
		}
		written := slices.ContainsFunc(workspaces, func(w spec.Workspace) bool { return w.GitDir == workspace.GitDir && w.Mode != spec.ReadOnly })
		mounts = append(mounts, rootfs.Mount{Source: workspace.GitDir, Target: workspace.GitDir, ReadOnly: !written})
	}
	return mounts
}

// pins fixes the folders between a writable mount and one inside it, parents first.
// The guest could otherwise rename one, and put what it likes at the inner mount's path.
func pins(mounts []rootfs.Mount) (covers []rootfs.Cover) {
	for _, outer := range mounts {
		for _, inner := range mounts {
			for dir := path.Dir(inner.Target); !outer.ReadOnly && dir != outer.Target && kits.Within(dir, outer.Target); dir = path.Dir(dir) {
				covers = append(covers, rootfs.Cover{Path: dir})
			}
		}
	}
	slices.SortFunc(covers, func(a, b rootfs.Cover) int { return cmp.Compare(a.Path, b.Path) })
	return slices.Compact(covers)
}

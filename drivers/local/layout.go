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
	"acq/drivers/images"
	"acq/drivers/local/rootfs"
	"acq/drivers/shares"
	"acq/drivers/supervisor"
	"acq/kits"
)

// A bootMessage is all that a supervisor is told.
type bootMessage struct {
	Dir    supervisor.Dir `json:"dir"`
	Boot   string         `json:"boot"`
	Layout rootfs.Layout  `json:"layout"`
	// Own lists the sources that acq made for the guest, as opposed to the user's folders.
	Own []string `json:"own"`
	// Covers pin the folders above nested mounts, and show the private folders.
	Covers   []rootfs.Cover       `json:"covers"`
	Private  []shares.Private     `json:"private"`
	Settings supervisor.Settings  `json:"settings"`
	Guard    shares.GuardSettings `json:"guard"`
	// Environ is the gateway's.
	Environ []string `json:"environ"`
}

func (d *driver) bootMessage(dir supervisor.Dir, config drivers.Config, image images.Image) (bootMessage, error) {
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
		Dir: dir, Boot: rand.Text(), Settings: supervisor.SettingsOf(config), Environ: gatewayEnviron(d.Environ),
		Guard: shares.NewGuardSettings(d.Environ, d.store.SetAsideDir(filepath.Base(string(dir)))), Private: shares.PrivateFolders(config),
		Layout: rootfs.Layout{
			Hostname: config.Owner.Sandbox[:min(len(config.Owner.Sandbox), 63)],
			Writable: config.KitFiles,
			Hidden:   append([]string{config.Owner.Project, base}, d.Hidden...),
			Resolver: guestnet.ResolvConf,
		},
	}
	var mounts []rootfs.Mount
	for _, folder := range shares.Folders(config.Machine.Workspaces) {
		mounts = append(mounts, rootfs.Mount{Source: folder.Source, Target: folder.Path, ReadOnly: folder.ReadOnly})
	}
	m.Covers = pins(mounts)
	own := func(folder string) string {
		m.Own = append(m.Own, base+strings.TrimPrefix(folder, d.Dir))
		return m.Own[len(m.Own)-1]
	}
	stored := func(kind, key string) string {
		return own(filepath.Join(d.store.StorageDir(config.Owner.Storage), kind, key))
	}
	m.Layout.Disk = rootfs.Mount{Source: own(dir.File("disk"))}
	if image.Root != "" {
		m.Layout.Image, m.Layout.Env = own(image.Root), image.Env
	}
	mounts = append(mounts, rootfs.Mount{Source: program, Target: rootfs.Program, ReadOnly: true})
	for _, volume := range config.Machine.Volumes {
		if volume.Tmpfs {
			mounts = append(mounts, rootfs.Mount{Target: volume.Path, Size: volume.Size})
		} else {
			mounts = append(mounts, rootfs.Mount{Target: volume.Path, Source: stored("volumes", shares.StorageKey(volume.Path))})
		}
	}
	for i, folder := range m.Private {
		from := fmt.Sprintf("%s/private/%d", rootfs.OwnDir, i)
		m.Covers = append(m.Covers, rootfs.Cover{Path: folder.Path(), From: from})
		mounts = append(mounts, rootfs.Mount{Target: from, Source: stored("private", folder.Key)})
	}
	slices.SortStableFunc(mounts, func(a, b rootfs.Mount) int { return cmp.Compare(a.Target, b.Target) })
	m.Layout.Mounts = mounts
	return m, nil
}

func gatewayEnviron(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool { return !drivers.SteersNetwork(entry) })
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

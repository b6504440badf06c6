//go:build linux || darwin

package shares

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"acq/drivers"
	"acq/drivers/gitguard"
	"acq/drivers/supervisor"
	"acq/spec"
)

// A Watch looks after the workspaces of one boot.
type Watch struct {
	workspaces []spec.Workspace
	folders    []Folder
	// mounted is what each folder was when the guest booted.
	mounted []os.FileInfo
	guard   *gitguard.Guard
}

// NewWatch notes which folders the workspaces are now.
func NewWatch(workspaces []spec.Workspace) (*Watch, error) {
	// The host's git never runs in a folder of acq's own, so that needs no guard.
	shared := slices.DeleteFunc(slices.Clone(workspaces), func(w spec.Workspace) bool { return w.Mode == spec.Cloned || w.Mode == spec.Served })
	w := &Watch{workspaces: shared, folders: Folders(workspaces)}
	for _, folder := range w.folders {
		info, err := os.Lstat(folder.Source)
		if err != nil {
			return nil, fmt.Errorf("the workspace %s: %w", folder.Path, errors.Unwrap(err))
		}
		w.mounted = append(w.mounted, info)
	}
	return w, nil
}

// GuardSettings say where the git guard finds the user's config, and where it keeps what it sets aside.
type GuardSettings struct {
	Environ  []string `json:"environ"`
	SetAside string   `json:"set_aside"`
}

// NewGuardSettings takes from environ only what the guard needs.
func NewGuardSettings(environ []string, setAside string) GuardSettings {
	return GuardSettings{slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains([]string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"}, name)
	}), setAside}
}

// Guard starts the git guard. No command may run in the guest before it has returned.
func (w *Watch) Guard(dir supervisor.Dir, settings GuardSettings, mount func([]gitguard.Cover) error) (err error) {
	w.guard, err = gitguard.Start(gitguard.Options{
		Workspaces: w.workspaces, Keep: settings.SetAside, Environ: settings.Environ, Report: dir.Warn,
		Mount: func(covers []gitguard.Cover) error {
			if err := mount(covers); !errors.Is(err, drivers.ErrNotRunning) {
				return err
			}
			return nil
		},
	})
	return err
}

// Lost lists the workspaces that the host has replaced, and a guard that does not hold.
func (w *Watch) Lost() (lost []drivers.Loss) {
	for i, folder := range w.folders {
		if now, err := os.Lstat(folder.Source); err != nil || !os.SameFile(now, w.mounted[i]) {
			lost = append(lost, drivers.Loss{Path: "workspace", Detail: folder.Path + " is no longer the folder that was mounted", Cure: drivers.Restart})
		}
	}
	if err := w.guard.Check(); err != nil {
		lost = append(lost, drivers.Loss{Path: "workspace", Detail: err.Error(), Cure: drivers.Restart})
	}
	return lost
}

// LostMount is the loss of a mount inside a guest.
func LostMount(path string, cure drivers.Effect) drivers.Loss {
	return drivers.Loss{Path: "workspace", Detail: "the mount on " + path + " is gone", Cure: cure}
}

// Close makes the guard's last sweep, once the guest has ended.
func (w *Watch) Close(dir supervisor.Dir) {
	if err := w.guard.Close(); err != nil {
		dir.Warn(err.Error())
	}
}

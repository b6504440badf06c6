package apply

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"acq/kits"
	"acq/plan"
	"acq/spec"
	"acq/spec/hostpath"
)

// servedFolder holds what the sandbox's guests see at [kits.ServedDir]. It goes with its other saved files.
// Its path stays as its files change, since some backends fix an instance's mounts for life.
func (j *job) servedFolder() string {
	return hostpath.Real(filepath.Join(j.engine.State.SavedDir(j.record.Storage), "served"))
}

// addServed mounts that folder in a sandbox whose kits have files for it.
func (j *job) addServed(declared *spec.Sandbox) {
	if len(declared.Setup.Served()) == 0 {
		return
	}
	mount := spec.Workspace{Path: kits.ServedDir, Mode: spec.Served}
	if j.record != nil {
		mount.Folder = j.servedFolder()
	}
	declared.Machine.Workspaces = append(slices.Clone(declared.Machine.Workspaces), mount)
}

// serve readies the folder for a step: a guest boots, and its kits run, only with the wanted files in it.
func (j *job) serve(step plan.Step) error {
	switch step.Kind {
	case plan.StepSave:
		// The old instance may have to boot, but runs no kit.
		if _, mounted := j.record.Instance.Machine.Served(); mounted {
			return os.MkdirAll(j.servedFolder(), 0o700)
		}
	case plan.StepCreate, plan.StepCreateNext, plan.StepRebuild, plan.StepCreateFrom, plan.StepStart, plan.StepProvision:
		if _, mounted := j.input.Wanted.Machine.Served(); mounted {
			files := j.input.Wanted.Setup.Served()
			contents, err := j.contents(files)
			if err == nil {
				err = fillFolder(j.servedFolder(), files, contents)
			}
			if err != nil {
				return fmt.Errorf("writing its kits' read-only files: %w", err)
			}
		}
	}
	return nil
}

// fillFolder makes top hold files and nothing else. Each is replaced whole, and one that is right stays as it is.
func fillFolder(top string, files []kits.File, contents kits.Contents) error {
	hostPath := func(guest string) string { return filepath.Join(top, strings.TrimPrefix(guest, kits.ServedDir)) }
	// To a kit, an empty folder of providers says that there are none, and a missing one that it must wait.
	providers := hostPath(kits.ProvidersDir)
	wanted := map[string]bool{top: true, providers: true, filepath.Dir(providers): true}
	for _, file := range files {
		wanted[hostPath(file.Path)], wanted[filepath.Dir(hostPath(file.Path))] = true, true
	}
	if err := os.MkdirAll(filepath.Dir(top), 0o700); err != nil {
		return err
	}
	err := filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil // It is new, or has just been removed.
		}
		if err == nil && (!wanted[name] || entry.Type()&fs.ModeSymlink != 0) {
			return os.RemoveAll(name)
		}
		return err
	})
	err = errors.Join(err, os.MkdirAll(providers, 0o755))
	for i := 0; i < len(files) && err == nil; i++ {
		name, content := hostPath(files[i].Path), contents[files[i].Digest]
		if held, unread := os.ReadFile(name); unread != nil || !bytes.Equal(held, content) {
			err = errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), atomicwriter.WriteFile(name, content, fs.FileMode(files[i].Mode)))
		}
	}
	return err
}

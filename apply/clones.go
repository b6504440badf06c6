package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"acq/kits"
	"acq/kits/tree"
	"acq/plan"
	"acq/spec"
	"acq/state/clone"
	"acq/state/record"
)

// clonesDir holds the clones that go with some volumes, or with a snapshot.
func (e *Engine) clonesDir(volumes string) string { return filepath.Join(e.DataDir, "clones", volumes) }

// viewsDir holds what a sandbox's remotes point at, which no restore changes.
func (e *Engine) viewsDir(r *record.Sandbox) string {
	return filepath.Join(e.DataDir, "remotes", r.Storage)
}

func (e *Engine) clone(r *record.Sandbox, c record.Clone) clone.Clone {
	return clone.Clone{
		Workspace: c.Workspace, Environ: e.Environ,
		Tree: filepath.Join(e.clonesDir(r.Volumes()), c.Key), View: filepath.Join(e.viewsDir(r), c.Key),
	}
}

// cloneOf returns the entry of a workspace's clone, which is a new one if clones lacks it.
func cloneOf(clones []record.Clone, workspace string) (entry record.Clone, known bool) {
	if i := slices.IndexFunc(clones, func(c record.Clone) bool { return c.Workspace == workspace }); i >= 0 {
		return clones[i], true
	}
	return record.Clone{Workspace: workspace, Key: randomName(8)}, false
}

func clonedPaths(machine spec.Machine) (paths []string) {
	for _, workspace := range machine.Workspaces {
		if workspace.Mode == spec.Cloned {
			paths = append(paths, workspace.Path)
		}
	}
	return paths
}

// withStorage names the folder of each clone in a machine, and the place of its private folders.
func (j *job) withStorage(workspaces []spec.Workspace) []spec.Workspace {
	r := j.record
	if j.input.From != nil {
		r = j.input.From.Record()
	}
	workspaces = slices.Clone(workspaces)
	for i, workspace := range workspaces {
		workspaces[i].Place = r.Places[workspace.Path]
		if entry, _ := cloneOf(r.Clones, workspace.Path); workspace.Mode == spec.Cloned {
			workspaces[i].Clone = filepath.Join(j.engine.clonesDir(j.owner().Storage), entry.Key)
		}
	}
	return workspaces
}

// inspectClones completes the job's input with what the host has of its clones.
func (j *job) inspectClones(ctx context.Context) (err error) {
	in := &j.input
	if in.Goal == plan.Destroy && in.Snapshot == "" {
		in.Unfetched = j.engine.unfetched(ctx, j.record)
	}
	if in.Goal > plan.Restart || in.Wanted == nil {
		return nil
	}
	for _, workspace := range clonedPaths(in.Wanted.Machine) {
		found := plan.CloneState{Workspace: workspace}
		if j.record != nil {
			entry, _ := cloneOf(j.record.Clones, workspace)
			c := j.engine.clone(j.record, entry)
			// A sandbox needs only its clone in order to start.
			found.Exists, found.Connected = c.Exists(), in.Goal != plan.Converge || c.Connected(in.Name)
		}
		if !found.Exists || !found.Connected {
			err = errors.Join(err, clone.CheckSource(workspace))
		}
		if !found.Exists && err == nil {
			found.LeftOut, err = clone.LeftOut(ctx, workspace, j.engine.Environ)
		}
		in.Clones = append(in.Clones, found)
	}
	return err
}

// unfetched describes the work that only a sandbox's clones hold.
func (e *Engine) unfetched(ctx context.Context, r *record.Sandbox) (lines []string) {
	for _, entry := range r.Clones {
		c := e.clone(r, entry)
		if work, err := c.Unfetched(ctx); err != nil {
			lines = append(lines, fmt.Sprintf("%s could not be checked: %v", c.Tree, err))
		} else if !work.Empty() {
			lines = append(lines, work.Describe(r.Name)...)
		}
	}
	return lines
}

func (j *job) checkClones(ctx context.Context) error {
	if work := j.engine.unfetched(ctx, j.record); len(work) > 0 {
		return errors.New(plan.DescribeUnfetched(work, true))
	}
	return nil
}

// setUpClones makes the wanted clones, and leaves a remote for exactly those that exist.
func (j *job) setUpClones(ctx context.Context) error {
	r, wanted := j.record, clonedPaths(j.input.Wanted.Machine)
	for _, workspace := range wanted {
		entry, known := cloneOf(r.Clones, workspace)
		if !known {
			r.Clones = append(r.Clones, entry)
		}
		if err := j.save(); err != nil {
			return err
		}
		if c := j.engine.clone(r, entry); !c.Exists() {
			if err := c.Make(ctx); err != nil {
				return err
			}
		}
	}
	// These go first, since one may have the remote's name that another is to get.
	for _, entry := range slices.Clone(r.Clones) {
		if c := j.engine.clone(r, entry); !c.Exists() {
			if err := c.Disconnect(ctx); err != nil {
				return err
			}
			r.Clones = slices.DeleteFunc(r.Clones, func(other record.Clone) bool { return other == entry })
		}
	}
	for _, entry := range r.Clones {
		if c := j.engine.clone(r, entry); !c.Connected(r.Name) && clone.CheckSource(entry.Workspace) == nil {
			remote, err := c.Connect(ctx, r.Name)
			if err != nil {
				return err
			}
			j.say(Notice, fmt.Sprintf("`git fetch %s` in %s gets its commits", remote, entry.Workspace))
		}
	}
	return nil
}

func (e *Engine) disconnectClones(ctx context.Context, r *record.Sandbox) error {
	for _, entry := range r.Clones {
		if err := e.clone(r, entry).Disconnect(ctx); err != nil {
			return err
		}
	}
	return tree.Remove(e.viewsDir(r))
}

// removeClones takes them out of sight first, so that a removal that is cut off leaves no half of one.
func (e *Engine) removeClones(volumes string) error {
	dir := e.clonesDir(volumes)
	if err := os.Rename(dir, dir+".removed"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return tree.Remove(dir + ".removed")
}

func (e *Engine) copyClones(from, to string) error {
	if _, err := os.Lstat(e.clonesDir(from)); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return tree.Copy(e.clonesDir(from), e.clonesDir(to))
}

// findClones lists the clones of a sandbox that has lost its record. One that machine lacks has no known workspace.
func (e *Engine) findClones(volumes string, machine spec.Machine) (clones []record.Clone) {
	entries, _ := os.ReadDir(e.clonesDir(volumes))
	for _, entry := range entries {
		found := record.Clone{Key: entry.Name()}
		for _, workspace := range machine.Workspaces {
			if filepath.Base(workspace.Clone) == found.Key {
				found.Workspace = workspace.Path
			}
		}
		if kits.CheckEnvName("_"+found.Key) == nil {
			clones = append(clones, found)
		}
	}
	return clones
}

// firstStorage returns the storage under which the remotes of these clones were made, which a restore has left as it was.
func (e *Engine) firstStorage(clones []record.Clone) string {
	views := filepath.Join(e.DataDir, "remotes")
	storages, _ := os.ReadDir(views)
	for _, storage := range storages {
		if slices.ContainsFunc(clones, func(c record.Clone) bool { return !isGone(filepath.Join(views, storage.Name(), c.Key)) }) {
			return storage.Name()
		}
	}
	return ""
}

package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"acq/drivers"
	"acq/kits"
	"acq/kits/tree"
	"acq/plan"
	"acq/spec/project"
	"acq/state/record"
)

// A Prunable is something that no sandbox needs.
type Prunable struct {
	Kind string    `json:"kind"`
	Name string    `json:"name"`
	Why  string    `json:"why"`
	Size kits.Size `json:"size"`
	// Spared says why it is not removed after all.
	Spared string `json:"spared,omitempty"`

	Remove func(context.Context) error `json:"-"`
}

// PruneOptions say what else is known of the projects.
type PruneOptions struct {
	// Declares reports whether a project's file has a sandbox's block now, or may have.
	Declares func(project, sandbox string) bool
	// Folders are those of the known projects, one of which may be a moved one's.
	Folders []string
	// Images are those that projects' lockfiles pin.
	Images []string
	// Force gives up work that only a clone holds.
	Force bool
}

// Prunable lists what can go, in all projects. With a record or snapshot that cannot be read, nothing is known to be unused.
func (e *Engine) Prunable(ctx context.Context, options PruneOptions) (found []Prunable, err error) {
	records, err := e.State.All()
	snapshots, snapshotsErr := e.State.Snapshots()
	if err = errors.Join(err, snapshotsErr); err != nil {
		return nil, err
	}
	images := slices.Clone(options.Images)
	for _, r := range records {
		for _, instance := range r.Instances() {
			images = append(images, instance.Machine.ImageRef())
		}
		if why := abandoned(r, options); why != "" {
			found = append(found, e.prunableSandbox(ctx, r, why, options))
		}
	}
	for _, snapshot := range snapshots {
		if images = append(images, snapshot.Instance.Machine.ImageRef()); snapshot.Deleted {
			found = append(found, Prunable{
				Kind: "snapshot", Name: snapshot.Name + " of " + snapshot.Sandbox, Why: "its deletion was cut off", Size: e.SnapshotSize(ctx, snapshot),
				Remove: func(ctx context.Context) error { return e.DeleteSnapshot(ctx, snapshot) },
			})
		}
	}
	for _, backend := range e.Backends {
		store, is, _ := able[drivers.ImageStore](e, backend.Name)
		if !is {
			continue
		}
		unused, err := store.UnusedImages(ctx, images)
		if err != nil {
			return nil, err
		}
		for _, image := range unused {
			found = append(found, Prunable{
				Kind: "image", Name: image.Name, Why: "nothing uses it", Size: image.Size,
				Remove: func(ctx context.Context) error { return store.RemoveImage(ctx, image.ID) },
			})
		}
	}
	return found, nil
}

// abandoned says why a sandbox can go, or is "".
func abandoned(r *record.Sandbox, options PruneOptions) string {
	switch {
	case r == nil:
	case isGone(r.Project):
		return "its project's folder is gone; if it was moved, run `acq import` there instead"
	case r.Instance == nil && r.Origin == record.FromFile && !options.Declares(r.Project, r.Name):
		return "its block is gone"
	}
	return ""
}

func (e *Engine) prunableSandbox(ctx context.Context, r *record.Sandbox, why string, options PruneOptions) Prunable {
	request := Request{Project: r.Project, Goal: plan.Destroy, Targets: []string{r.Name}, Force: options.Force}
	item := Prunable{Kind: "sandbox", Name: fmt.Sprintf("%s (%s)", r.Name, r.Project), Why: why, Size: e.hostSize(r)}
	for _, name := range r.Drivers {
		item.Size += e.measure(ctx, name, drivers.Holdings{Storage: r.Volumes()})
	}
	for _, instance := range r.Instances() {
		item.Size += e.measure(ctx, instance.Driver, drivers.Holdings{Instance: instance.Ref.Name})
	}
	if dir := presentFolder(r, options.Folders); dir != "" && dir != r.Project {
		item.Spared = "its project is now " + dir + "; run `acq import` there"
	} else if p, err := e.Plan(ctx, request); err == nil {
		p.Close()
	} else {
		item.Spared = strings.TrimPrefix(Explain(err), "sandbox."+r.Name+": ")
	}
	item.Remove = func(ctx context.Context) error {
		request.Lock = true
		p, err := e.Plan(ctx, request)
		if err != nil {
			return err
		}
		defer p.Close()
		if len(p.jobs) > 0 && abandoned(p.jobs[0].record, options) == "" {
			return fmt.Errorf("sandbox.%s has come into use, and was left alone", r.Name)
		}
		return p.Apply(ctx, 1)
	}
	return item
}

func (e *Engine) measure(ctx context.Context, driver string, holdings drivers.Holdings) kits.Size {
	if measurer, is, _ := able[drivers.Measurer](e, driver); is {
		return measurer.Size(ctx, holdings)
	}
	return 0
}

// hostSize is what a sandbox takes outside its drivers.
func (e *Engine) hostSize(r *record.Sandbox) kits.Size {
	return tree.Size(e.State.SavedDir(r.Storage), e.clonesDir(r.Volumes()))
}

// PrunableFiles lists entries of acq's cache.
func PrunableFiles(entries []project.CacheEntry) (found []Prunable) {
	for _, entry := range entries {
		found = append(found, Prunable{
			Kind: entry.Kind, Name: entry.Name, Why: "no lockfile of a project with sandboxes pins it", Size: tree.Size(entry.Path),
			Remove: func(context.Context) error { return tree.Remove(entry.Path) },
		})
	}
	return found
}

package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"acq/drivers"
	"acq/kits/program"
	"acq/plan"
	"acq/spec"
	"acq/state/folderid"
	"acq/state/record"
)

type listing struct {
	drivers.Listing
	driver string
}

// instancesOf lists the instances that were made for a project, leaving out the known names.
func (e *Engine) instancesOf(ctx context.Context, project string, known map[string]bool) (found []listing, err error) {
	for _, backend := range e.Backends {
		driver, err := backend.Open()
		if err != nil {
			continue
		}
		// Listing is free where there is nothing, and asking whether a backend works is not.
		listings, err := driver.List(ctx, project, known)
		if err == nil && len(listings) == 0 {
			continue
		}
		if _, unusable := backend.usable(ctx); unusable != nil {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("listing the instances of %s: %w", backend.Name, err)
		}
		for _, l := range listings {
			found = append(found, listing{l, backend.Name})
		}
	}
	return found, nil
}

// Unrecorded names the sandboxes of a project for which an instance was made that no record owns.
func (e *Engine) Unrecorded(ctx context.Context, project string) (names []string, err error) {
	found, err := e.unowned(ctx, project)
	for _, l := range found {
		names = append(names, l.Owner.Sandbox)
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

func (e *Engine) unowned(ctx context.Context, project string) ([]listing, error) {
	all, err := e.State.All()
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, r := range all {
		for _, owned := range r.Instances() {
			known[owned.Ref.Name] = true
		}
	}
	return e.instancesOf(ctx, project, known)
}

// Import takes over the instance that was made for a sandbox whose record is lost, and returns its name.
// instance chooses among several. Nothing is known of its kits, so the next apply runs them all.
// flagsOf is nil for a sandbox that a file is to declare.
func (e *Engine) Import(ctx context.Context, project, name, instance string, flagsOf func(spec.Machine) *record.Flags) (string, error) {
	unlock, err := e.lockUnrecorded(ctx, project, name)
	if err != nil {
		return "", err
	}
	defer unlock()
	found, err := e.unowned(ctx, project)
	if err != nil {
		return "", err
	}
	found = slices.DeleteFunc(found, func(l listing) bool {
		return instance == "" && l.Owner.Sandbox != name || instance != "" && l.Ref.Name != instance
	})
	if len(found) == 0 {
		return "", fmt.Errorf("no unrecorded instance was made for sandbox.%s of this project", name)
	}
	if len(found) > 1 {
		var names []string
		for _, l := range found {
			names = append(names, l.Ref.Name)
		}
		return "", fmt.Errorf("several instances were made for it; run `acq import %s INSTANCE` with one of: %s", name, strings.Join(names, ", "))
	}
	l := found[0]
	// Destroying either of two sandboxes with one storage would delete the other's volumes.
	others, _ := e.State.All()
	if i := slices.IndexFunc(others, func(r *record.Sandbox) bool { return r.Storage == l.Owner.Storage || r.Restored == l.Owner.Storage }); i >= 0 {
		return "", fmt.Errorf("%s shares its volumes with sandbox.%s; run `acq forget %[2]s` first", l.Ref.Name, others[i].Name)
	}
	r := &record.Sandbox{
		Project: project, Name: name, Origin: record.FromFile, Folder: folderid.Of(project),
		Storage: l.Owner.Storage, Drivers: []string{l.driver}, Stores: true, Clones: e.findClones(l.Owner.Storage, l.Machine),
		Instance: &record.Instance{Driver: l.driver, Ref: drivers.Ref{Name: l.Ref.Name, Identity: l.Ref.Identity}, Machine: l.Machine},
	}
	if first := e.firstStorage(r.Clones); first != "" && first != r.Storage {
		r.Storage, r.Restored = first, r.Storage
	}
	if flagsOf != nil {
		r.Origin, r.Flags = record.FromFlags, flagsOf(l.Machine)
	}
	return l.Ref.Name, e.State.Write(r)
}

// lockUnrecorded takes the lock of a sandbox that has no record.
func (e *Engine) lockUnrecorded(ctx context.Context, project, name string) (unlock func(), err error) {
	if unlock, err = e.lock(ctx, project, name); err != nil {
		return nil, err
	}
	if found, err := e.State.Read(project, name); found != nil || err != nil {
		unlock()
		return nil, cmp.Or(err, fmt.Errorf("sandbox.%s already has a record; `acq import OTHER-NAME INSTANCE` takes an instance over under another name", name))
	}
	return unlock, nil
}

// Succeed records a sandbox that follows another tool's instance of the same name. That instance is only read: its rules and
// mounts are not acq's, so it is never booted, changed or owned. The sandbox's first instance gets its whole disk if it is stopped,
// which the record's Seed then says, and its agents' history if it runs. Otherwise uncopied says why not.
func (e *Engine) Succeed(ctx context.Context, project, name, driverName string, flags *record.Flags) (uncopied, err error) {
	unlock, err := e.lockUnrecorded(ctx, project, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	r := &record.Sandbox{Project: project, Name: name, Origin: record.FromFlags, Flags: flags, Folder: folderid.Of(project), Storage: randomName(16)}
	foreign := &record.Instance{Driver: driverName, Ref: drivers.Ref{Name: name}}
	switch seen := e.observeOne(ctx, foreign, drivers.Probe{}); seen.Status {
	case drivers.Running:
		j := &job{Plan: &Plan{engine: e}, record: &record.Sandbox{Instance: foreign}, live: seen.Ref}
		var size int64
		size, uncopied = e.State.SaveKept(r, func(archive io.Writer) error {
			return j.asRoot(ctx, "reading it", drivers.Command{Argv: program.Archive(spec.HistoryPaths(), nil), Stdout: archive})
		})
		if r.Kept = uncopied == nil && size > 0; errors.Is(uncopied, drivers.ErrNotRunning) {
			uncopied = fmt.Errorf("the %s driver cannot run a command in an instance that it has not started", driverName)
		}
	case drivers.Stopped:
		if flags.Image = cmp.Or(flags.Image, seen.Image); seen.Image == "" || flags.Image != seen.Image {
			uncopied = ErrStopped
			break
		}
		r.Seed = &record.Instance{Driver: driverName, Ref: seen.Ref, Machine: spec.Machine{Image: seen.Image}}
	default:
		uncopied = errors.New(cmp.Or(seen.Reason, driverName+" no longer has it"))
	}
	return uncopied, e.State.Write(r)
}

// ErrStopped says that another tool's instance would have to be booted in order to be read.
var ErrStopped = errors.New("it is stopped")

// Forget drops a sandbox's record, and returns the name of the instance that is left as it is.
func (e *Engine) Forget(ctx context.Context, project, name string) (string, error) {
	unlock, err := e.lock(ctx, project, name)
	if err != nil {
		return "", err
	}
	defer unlock()
	r, err := e.Record(project, name)
	if err != nil {
		return "", err
	}
	// A quarantined instance may never answer again, and forgetting it is then the way on.
	if r.Kept || r.Instance.Quarantine == "" && len(r.Instances())+len(r.Leftovers) > 1 {
		return "", fmt.Errorf("the last apply of sandbox.%s did not finish, and only its record knows where all its data is; run `acq apply` first", name)
	}
	return r.Instance.Ref.Name, e.State.Delete(r)
}

// findUnrecorded looks for instances that were made for sandboxes whose record is lost.
func (p *Plan) findUnrecorded(ctx context.Context) error {
	known := map[string]bool{}
	fresh := map[string]*job{}
	for _, j := range p.jobs {
		if j.record == nil {
			fresh[j.input.Name] = j
		}
	}
	for _, r := range p.records {
		for _, instance := range r.Instances() {
			known[instance.Ref.Name] = true
		}
	}
	if len(fresh) == 0 && len(p.records) > 0 || p.request.Goal != plan.Converge {
		return nil
	}
	found, err := p.engine.instancesOf(ctx, p.request.Project, known)
	for _, instance := range found {
		if j := fresh[instance.Owner.Sandbox]; j != nil {
			j.input.Unrecorded = instance.Ref.Name
		} else if len(p.request.Targets) == 0 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("%s was made for this project, and acq has no record of it; `acq import` takes it over", instance.Ref.Name))
		}
	}
	return errors.Join(err, p.findMoved(fresh))
}

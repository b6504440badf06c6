package apply

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"acq/drivers"
	"acq/kits"
	"acq/kits/program"
	"acq/kits/suggest"
	"acq/plan"
	"acq/state/record"
)

// FindSnapshot returns a sandbox's snapshot by name, or for "" its newest.
func (e *Engine) FindSnapshot(project, sandbox, name string) (*record.Snapshot, error) {
	all, err := e.State.SnapshotsOf(project, sandbox)
	var names []string
	for _, snapshot := range slices.Backward(all) {
		// One that cannot be read may be the newest. One that a restore took of what it replaced is restored only by name.
		if snapshot.Name == name || name == "" && err == nil && !snapshot.Automatic {
			return snapshot, nil
		}
		names = append(names, snapshot.Name)
	}
	switch {
	case err != nil:
		return nil, err
	case len(all) == 0:
		return nil, fmt.Errorf("sandbox.%s has no snapshot; `acq snapshot %[1]s` takes one", sandbox)
	case name == "":
		return nil, fmt.Errorf("name one of the snapshots of sandbox.%s: %s", sandbox, strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("sandbox.%s has no snapshot named %q. %s", sandbox, name, suggest.Hint(name, names))
}

// nameSnapshot settles the name of the snapshot that the job may take.
func (j *job) nameSnapshot() error {
	in := &j.input
	if in.Goal != plan.Snapshot && in.Goal != plan.Restore && !j.request.SnapshotFirst {
		return nil
	}
	all, _ := j.engine.State.SnapshotsOf(j.request.Project, in.Name) // A damaged one is no reason to take none.
	taken := func(name string) bool {
		return slices.ContainsFunc(all, func(s *record.Snapshot) bool { return s.Name == name })
	}
	base := time.Now().UTC().Format("20060102-150405")
	switch name := j.request.Snapshot; {
	case in.Goal == plan.Restore:
		base = "before-restore-" + base
	case taken(name):
		return fmt.Errorf("it already has a snapshot named %s; choose another name, or run `acq snapshots %s --delete %[1]s`", name, in.Name)
	case name != "" && (kits.CheckPortName(name) != nil || name[0] == '-'):
		return fmt.Errorf("%q cannot name a snapshot; use up to 64 letters, digits, dots, dashes and underscores", name)
	default:
		base = cmp.Or(name, base)
	}
	in.Snapshot = base
	for n := 2; taken(in.Snapshot); n++ {
		in.Snapshot = fmt.Sprint(base, "-", n)
	}
	return nil
}

// reserve returns a name for new storage or a new snapshot. If that comes to nothing, the next apply removes it.
func (j *job) reserve() (string, error) {
	name := randomName(16)
	j.record.Leftovers = append(j.record.Leftovers, name)
	return name, j.save()
}

func (j *job) takeSnapshot(ctx context.Context, step plan.Step) error {
	r, e := j.record, j.engine
	snapshotter, _, err := able[drivers.Snapshotter](e, r.Instance.Driver)
	if err != nil {
		return err
	}
	id, err := j.reserve()
	if err != nil {
		return err
	}
	snapshot := &record.Snapshot{
		Snapshot: drivers.Snapshot{ID: id, Full: step.WhyNotFull == ""}, WhyNotFull: step.WhyNotFull, Automatic: j.input.Goal == plan.Restore,
		Project: r.Project, Sandbox: r.Name, Name: j.input.Snapshot, Time: time.Now().UTC(),
		Origin: r.Origin, Flags: r.Flags, Instance: *r.Instance, Lifecycle: r.Lifecycle, Ports: r.Ports, Stores: r.Stores, Clones: r.Clones, Places: r.Places,
	}
	take := func() error {
		if err := snapshotter.Snapshot(ctx, r.Instance.Ref, snapshot.Snapshot); err != nil {
			return err
		}
		return errors.Join(e.copyClones(r.Volumes(), id), e.State.CopyContents(r, snapshot.Record(), r.Instance.Setup))
	}
	if j.input.Seen.Status == drivers.Running && !snapshot.Full && !j.plan.Has(plan.StepStop) {
		err = j.whilePaused(ctx, take)
	} else {
		err = take()
	}
	if err == nil {
		err = e.State.WriteSnapshot(snapshot)
	}
	if err == nil {
		j.Snapshot, r.Leftovers = snapshot, r.Leftovers[:len(r.Leftovers)-1]
	}
	return err
}

// whilePaused holds the guest's processes still, so that its files are copied as a power cut would have left them.
func (j *job) whilePaused(ctx context.Context, work func() error) error {
	// With no boot on record, new commands wait for this job.
	ref := &j.record.Instance.Ref
	defer func(boot string) { ref.Boot = boot }(ref.Boot)
	ref.Boot = ""
	if err := j.save(); err != nil {
		return err
	}
	hold, release := io.Pipe()
	answer, answering := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- j.asRoot(ctx, "pausing its processes", drivers.Command{Argv: program.Pause(), Stdin: hold, Stdout: answering})
		answering.Close()
	}()
	defer time.AfterFunc(time.Minute, func() { answer.Close() }).Stop()
	err := fmt.Errorf("its processes could not be paused; run `acq stop %s` first", j.input.Name)
	if line, _, _ := bufio.NewReader(answer).ReadLine(); string(line) == "paused" {
		err = work()
	}
	release.Close()
	return errors.Join(err, <-ended)
}

// createFromSnapshot gives the replacement storage of its own, so that the old instance's stays whole until the switch.
func (j *job) createFromSnapshot(ctx context.Context) (err error) {
	from := j.input.From
	if j.restored, err = j.reserve(); err != nil {
		return err
	}
	if err := errors.Join(j.engine.copyClones(from.ID, j.restored), j.engine.State.CopyContents(from.Record(), j.record, from.Instance.Setup)); err != nil {
		return err
	}
	err = j.create(ctx, &j.record.Next, from.Instance.Clone(), func(config *drivers.Config) { config.Snapshot = from.Snapshot })
	if err == nil && from.Full {
		j.record.Next.Ref = j.live // Its kits' processes run already.
	}
	return err
}

// switchStorage makes what [job.createFromSnapshot] filled the sandbox's own.
func (j *job) switchStorage() {
	r, from := j.record, j.input.From
	r.Leftovers[slices.Index(r.Leftovers, j.restored)] = r.Volumes()
	r.Restored, r.Stores, r.Places, r.Stopped, r.Lifecycle = j.restored, from.Stores, from.Places, false, j.input.Wanted.Lifecycle
	if r.Origin == record.FromFlags && from.Flags != nil {
		r.Flags = from.Flags
	}
	others := slices.DeleteFunc(slices.Clone(r.Clones), func(c record.Clone) bool { return slices.Contains(from.Clones, c) })
	r.Clones = slices.Concat(from.Clones, others)
}

// removeLeftovers deletes the storage and snapshots that nothing came of, or that a restore has replaced.
func (j *job) removeLeftovers(ctx context.Context) (failures error) {
	r := j.record
	r.Leftovers = slices.DeleteFunc(r.Leftovers, func(name string) bool {
		if j.engine.State.HasSnapshot(name) {
			return true
		}
		err := errors.Join(j.engine.removeStorage(ctx, r.Drivers, name), j.engine.removeSnapshotData(ctx, r.Drivers, name))
		if err == nil && name != r.Storage {
			err = j.engine.State.DeleteSaved(name)
		}
		failures = errors.Join(failures, err)
		return err == nil
	})
	return failures
}

func (e *Engine) removeSnapshotData(ctx context.Context, driverNames []string, id string) error {
	for _, name := range driverNames {
		snapshotter, is, err := able[drivers.Snapshotter](e, name)
		if is {
			err = snapshotter.RemoveSnapshot(ctx, id)
		}
		if err != nil {
			return err
		}
	}
	return e.removeClones(id)
}

// DeleteSnapshot deletes a snapshot. If that is cut off, the snapshot is gone, and [Engine.Prunable] lists what is left.
func (e *Engine) DeleteSnapshot(ctx context.Context, snapshot *record.Snapshot) error {
	unlock, err := e.lock(ctx, snapshot.Project, snapshot.Sandbox)
	if err != nil {
		return err
	}
	defer unlock()
	snapshot.Deleted = true
	if err := e.State.WriteSnapshot(snapshot); err != nil {
		return err
	}
	if err := errors.Join(e.removeSnapshotData(ctx, []string{snapshot.Instance.Driver}, snapshot.ID), e.State.DeleteSaved(snapshot.ID)); err != nil {
		return err
	}
	return e.State.DeleteSnapshot(snapshot.ID)
}

// editSnapshots rewrites each of a sandbox's snapshots.
func (e *Engine) editSnapshots(project, sandbox string, edit func(*record.Snapshot)) error {
	all, err := e.State.SnapshotsOf(project, sandbox)
	for i := 0; i < len(all) && err == nil; i++ {
		edit(all[i])
		err = e.State.WriteSnapshot(all[i])
	}
	return err
}

// SnapshotSize is how much of the host's disk a snapshot takes, counting blocks that it shares.
func (e *Engine) SnapshotSize(ctx context.Context, snapshot *record.Snapshot) kits.Size {
	return e.measure(ctx, snapshot.Instance.Driver, drivers.Holdings{Snapshot: snapshot.ID}) + e.hostSize(snapshot.Record())
}

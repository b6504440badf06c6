package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sync/errgroup"

	"acq/drivers"
	"acq/kits"
	"acq/kits/program"
	"acq/plan"
	"acq/spec"
	"acq/state/folderid"
	"acq/state/record"
	"acq/state/secrets"
)

// A job is the work on one sandbox.
type job struct {
	*Plan
	input    plan.Input
	plan     plan.Sandbox
	problems []error
	warnings []string
	// unbound is a missing secret, for a goal that needs none unless it boots.
	unbound error

	record       *record.Sandbox
	defaultImage bool
	// ports are the wanted ones, each with a host port. after lists the jobs that must free one first.
	ports   []kits.Port
	after   []*job
	entries []secrets.Entry
	values  map[string]spec.SecretValue

	// live names the running boot of the instance that the steps act on.
	live drivers.Ref
	// restored names the storage of the instance that a restore is making.
	restored string
	// unsaved says that StepSave has failed, and was forced.
	unsaved bool
	// saved says that StepSave found something, and deleted that the record is gone.
	saved, deleted bool
	git            func() (program.Git, error)
}

func (j *job) fail(err error) {
	if err != nil {
		j.problems = append(j.problems, err)
	}
}

// configures reports whether the job gives a driver the wanted machine.
func (j *job) configures() bool {
	return j.plan.Boots() || j.plan.Has(plan.StepUpdate)
}

func (j *job) say(kind EventKind, text string) { j.engine.Progress(Event{j.input.Name, kind, text}) }

// ErrInterrupted reports that an apply was ended between two steps.
var ErrInterrupted = errors.New("interrupted; the next apply goes on from here")

// Apply runs the plan's steps: in order within a sandbox, and for up to parallelism sandboxes at once.
// When ctx ends, each sandbox stops before its next step.
func (p *Plan) Apply(ctx context.Context, parallelism int) error {
	if err := p.CheckGrants(); err != nil {
		return err
	}
	if err := p.readSecrets(ctx); err != nil {
		return err
	}
	results := make([]error, len(p.jobs))
	for _, j := range p.jobs {
		if len(j.plan.Steps) == 0 {
			j.unlock()
		}
	}
	for _, waits := range []bool{false, true} {
		var group errgroup.Group
		group.SetLimit(parallelism)
		for i, j := range p.jobs {
			if len(j.plan.Steps) > 0 && len(j.after) > 0 == waits {
				group.Go(func() error {
					defer j.unlock()
					results[i] = j.run(ctx)
					return nil
				})
			}
		}
		_ = group.Wait() // Each failure is in results.
	}
	var failures *multierror.Error
	for i, err := range results {
		if err != nil {
			failures = multierror.Append(failures, fmt.Errorf("sandbox.%s: %w", p.jobs[i].input.Name, err))
		}
	}
	return failures.ErrorOrNil()
}

func (j *job) unlock() {
	if unlock := j.locks[j.input.Name]; unlock != nil {
		unlock()
	}
}

func (j *job) run(ctx context.Context) error {
	j.adopt()
	if j.plan.Has(plan.StepProvision) {
		j.prefetchGit(ctx)
	}
	err := j.protect()
	if err == nil {
		err = j.pull(ctx)
	}
	// The old instance is disturbed from a step that ends its work until it is replaced, retired or restarted.
	disturbed, replaced := false, false
	for _, step := range j.plan.Steps {
		if err == nil && ctx.Err() != nil {
			err = ErrInterrupted
		}
		if err != nil {
			break
		}
		if step.Kind != plan.StepRecord {
			j.say(Working, step.String())
		}
		disturbed = disturbed || step.Kind == plan.StepSave || step.Kind == plan.StepStop && j.plan.Has(plan.StepSwitch, plan.StepSnapshot, plan.StepCheckClones)
		err = j.perform(ctx, step)
		replaced = replaced || err == nil && slices.Contains([]plan.StepKind{plan.StepSwitch, plan.StepRetire, plan.StepStart}, step.Kind)
		err = j.journal(step, err)
	}
	if err != nil && !replaced && (disturbed || j.input.Goal >= plan.Snapshot) {
		err = errors.Join(err, j.rollBack(context.WithoutCancel(ctx), disturbed))
	}
	if err != nil {
		j.say(Failed, "failed")
		return err
	}
	j.say(Succeeded, j.outcome())
	return nil
}

func (j *job) outcome() string {
	byGoal := map[plan.Goal]string{
		plan.Start: "started", plan.Restart: "restarted", plan.Stop: "stopped", plan.Rotate: "updated",
		plan.Snapshot: "saved", plan.Restore: "restored",
	}
	if text, special := byGoal[j.input.Goal]; special {
		return text
	}
	return map[plan.Action]string{
		plan.Create: "created", plan.Heal: "healed", plan.Apply: "updated", plan.Recreate: "recreated", plan.Remove: "destroyed",
	}[j.plan.Action]
}

// adopt takes in what the observation says of the instance, such as the identity that an intent lacks.
func (j *job) adopt() {
	if j.record == nil {
		j.record = &record.Sandbox{Project: j.request.Project, Name: j.input.Name, Origin: record.FromFile, Storage: randomName(16)}
		if from := j.input.From; from != nil {
			j.record.Origin, j.record.Flags = from.Origin, from.Flags
		}
	}
	if flags := j.request.Flags; flags != nil {
		j.record.Origin, j.record.Flags = record.FromFlags, flags
	}
	if j.input.Goal == plan.Converge || j.input.Goal == plan.Restore {
		j.record.Folder = folderid.Of(j.request.Project)
	}
	if j.input.Seen.Status.Present() {
		j.live = j.input.Seen.Ref
		j.record.Instance.Ref.Identity = j.live.Identity
	}
	if j.input.Goal == plan.Start || j.input.Goal == plan.Restart {
		j.record.Stopped = false
	}
}

// journal stores the record as a step has left it.
func (j *job) journal(step plan.Step, result error) error {
	if j.deleted {
		return nil
	}
	if step.Kind != plan.StepRecord {
		j.record.Log(record.Entry{Time: time.Now().UTC().Truncate(time.Second), Step: step.String(), Failed: result != nil})
	}
	if err := errors.Join(result, j.save()); err != nil {
		return err
	}
	if step.Kind == plan.StepRecord || step.Kind == plan.StepRemove {
		return j.engine.State.Tidy(j.record)
	}
	return nil
}

func (j *job) save() error { return j.engine.State.Write(j.record) }

// rollBack discards the replacement and any half-made copy, and starts the old instance again if it ran.
func (j *job) rollBack(ctx context.Context, disturbed bool) error {
	if j.record.Next != nil {
		j.say(Working, "remove the replacement")
		if err := j.discardNext(ctx); err != nil {
			return errors.Join(err, j.save())
		}
	}
	// On a full disk, it is these that make room for the record.
	if err := errors.Join(j.removeLeftovers(ctx), j.save()); err != nil || !disturbed {
		return err
	}
	if j.input.Seen.Status != drivers.Running || j.record.Instance.Quarantine != "" {
		return j.stop(ctx)
	}
	quiet := *j.engine
	quiet.Progress = func(event Event) {
		if event.Kind == Working || event.Kind == Notice {
			j.engine.Progress(event)
		}
	}
	// The lock is held already.
	back := &Plan{engine: &quiet, request: Request{Project: j.request.Project, Goal: plan.Start}}
	err := back.build(ctx, []string{j.record.Name})
	if err == nil {
		back.Grants = nil // It ran with them a moment ago.
		err = back.Apply(ctx, 1)
	}
	if err != nil {
		return fmt.Errorf("the old instance is unchanged, but did not start again: %w", err)
	}
	j.say(Notice, "the old instance runs again")
	return nil
}

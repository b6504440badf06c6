package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sync/errgroup"

	"acq/drivers"
	"acq/plan"
	"acq/spec"
	"acq/spec/project"
	"acq/state"
	"acq/state/record"
)

// A Request says what to plan.
type Request struct {
	// Project is the real path of the project's folder.
	Project string
	Goal    plan.Goal
	// File is the loaded project. [plan.Converge] needs it, and [plan.Destroy] heeds it.
	File *project.Project
	// Flags is set when File was made from a command line. Targets then names its one sandbox.
	Flags *record.Flags
	// Targets, unless empty, limits the plan to those sandboxes.
	Targets []string
	Replace []string
	// Secret names the one that [plan.Rotate] is about.
	Secret string
	// Snapshot names the one to take or to restore. Without a name, one is made up, or the newest is restored.
	Snapshot string
	// Full refuses to take a disk snapshot. SnapshotFirst has [plan.Destroy] take one.
	Full, SnapshotFirst bool
	// Force is [plan.Input.Force].
	Force bool
	// Lock takes each sandbox's lock before it is read, as a plan that is to be applied must.
	Lock bool
}

// A Plan covers the sandboxes of one request. It must be closed.
type Plan struct {
	// Grants are those that the plan needs and the user has not given.
	Grants []spec.Grant
	// Warnings are about no sandbox of the plan.
	Warnings []string
	// Snapshot is the last that the plan has taken.
	Snapshot *record.Snapshot

	engine  *Engine
	request Request
	jobs    []*job
	// records are all that were read, also of sandboxes that have no job.
	records []*record.Sandbox
	locks   map[string]func()
}

// Sandboxes returns the plan of each sandbox, by name.
func (p *Plan) Sandboxes() []plan.Sandbox {
	all := make([]plan.Sandbox, len(p.jobs))
	for i, j := range p.jobs {
		all[i] = j.plan
	}
	return all
}

// Pending reports whether any sandbox is to change.
func (p *Plan) Pending() bool {
	return slices.ContainsFunc(p.jobs, func(j *job) bool { return j.plan.Action != plan.None })
}

// Close releases the locks that are still held.
func (p *Plan) Close() {
	for _, unlock := range p.locks {
		unlock()
	}
}

// Plan observes and plans. It changes no sandbox, and fails if any sandbox cannot be planned.
func (e *Engine) Plan(ctx context.Context, request Request) (_ *Plan, err error) {
	p := &Plan{engine: e, request: request, locks: map[string]func(){}}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	if !utf8.ValidString(request.Project) {
		return nil, fmt.Errorf("the project's path, %q, is not UTF-8, which acq's records need; rename that folder", request.Project)
	}
	names, err := p.selectNames()
	if err != nil {
		return nil, err
	}
	for i := 0; request.Lock && i < len(names); i++ {
		unlock, err := e.lock(ctx, request.Project, names[i])
		if err != nil {
			return nil, err
		}
		p.locks[names[i]] = unlock
	}
	if err = p.build(ctx, names); err == nil && request.Lock && request.Goal == plan.Converge {
		err = p.noteFolders()
	}
	if len(names) > 0 && len(p.jobs) == 0 && request.Goal == plan.Destroy {
		if former, certain := e.FormerFolder(request.Project); certain {
			err = movedError(former)
		}
	}
	return p, err
}

// selectNames returns the sandboxes in play, sorted, which is the order in which every acq locks them.
func (p *Plan) selectNames() ([]string, error) {
	if p.request.Goal == plan.Restore {
		return p.request.Targets, nil // A snapshot outlives its sandbox.
	}
	names, err := p.engine.State.Names(p.request.Project)
	if err != nil {
		return nil, err
	}
	if p.request.File != nil {
		for _, sandbox := range p.request.File.Sandboxes {
			names = append(names, sandbox.Name)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range slices.Concat(p.request.Targets, p.request.Replace) {
		if !slices.Contains(names, name) {
			return nil, noSuchSandbox(name, names)
		}
	}
	if len(p.request.Targets) == 0 {
		return names, nil
	}
	selected := slices.Concat(p.request.Targets, p.request.Replace)
	// Both ends of a move go together, or one would be created and the other destroyed.
	for grew := true; grew; {
		grew = false
		for _, move := range p.moves() {
			if slices.Contains(selected, move.From) != slices.Contains(selected, move.To) {
				selected, grew = append(selected, move.From, move.To), true
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(selected, name) }), nil
}

func noSuchSandbox(name string, names []string) error {
	const shown = 20
	switch {
	case len(names) == 0:
		return fmt.Errorf("this project has no sandbox named %q; `acq apply` creates those in %s", name, project.FileName)
	case len(names) > shown:
		names = append(slices.Clone(names[:shown]), "…")
	}
	return fmt.Errorf("this project has no sandbox named %q; it has: %s", name, strings.Join(names, ", "))
}

func (p *Plan) moves() []spec.Move {
	if p.request.Goal != plan.Converge {
		return nil
	}
	return p.request.File.Moves
}

func (p *Plan) build(ctx context.Context, names []string) error {
	if err := p.gather(names); err != nil {
		return err
	}
	machineGrants, err := p.engine.State.Grants(state.Machine)
	if err != nil {
		return err
	}
	instances := make([]*record.Instance, len(p.jobs))
	for i, j := range p.jobs {
		if j.record != nil {
			instances[i] = j.record.Instance
		}
		j.fail(j.resolve(ctx, instances[i], slices.Contains(machineGrants, spec.Grant{Kind: spec.GrantTunnel})))
		j.fail(errors.Join(j.nameSnapshot(), j.inspectClones(ctx)))
	}
	observations := p.engine.observe(ctx, instances, func(i int) drivers.Probe {
		if wanted := p.jobs[i].input.Wanted; wanted != nil && p.request.Goal <= plan.Restart {
			return instances[i].Probe(wanted.Setup)
		}
		return drivers.Probe{}
	})
	if err := p.findUnrecorded(ctx); err != nil {
		return err
	}
	ports := newPortBook(p.jobs)
	for i, j := range p.jobs {
		if j.input.Seen = observations[i]; j.problems == nil {
			j.plan = plan.Diff(j.input)
			j.plan.Warnings = append(j.plan.Warnings, j.warnings...)
		}
		if j.plan.Boots() {
			j.fail(j.unbound)
		}
		for _, problem := range j.plan.Problems {
			j.fail(errors.New(problem))
		}
		j.fail(j.checkSources())
	}
	ports.assign()
	var failures *multierror.Error
	for _, j := range p.jobs {
		for _, problem := range j.problems {
			failures = multierror.Append(failures, fmt.Errorf("sandbox.%s: %w", j.input.Name, problem))
		}
	}
	if failures != nil {
		return failures
	}
	// A sandbox whose block has gone, and of which only data is left, is not part of a plan.
	p.jobs = slices.DeleteFunc(p.jobs, func(j *job) bool { return j.input.Wanted == nil && j.plan.Action == plan.None })
	return p.findGrants()
}

// gather makes a job for each sandbox, from its record and its block.
func (p *Plan) gather(names []string) error {
	records := make([]*record.Sandbox, len(names))
	failures := make([]error, len(names))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range names {
		readers.Go(func() error {
			records[i], failures[i] = p.engine.State.Read(p.request.Project, name)
			return nil
		})
	}
	if err := errors.Join(readers.Wait(), errors.Join(failures...)); err != nil {
		return err
	}
	p.records = slices.DeleteFunc(slices.Clone(records), func(r *record.Sandbox) bool { return r == nil })
	jobs := map[string]*job{}
	for i, name := range names {
		jobs[name] = &job{Plan: p, record: records[i], input: plan.Input{
			Name: name, Goal: p.request.Goal, Replace: slices.Contains(p.request.Replace, name), Force: p.request.Force, Full: p.request.Full,
		}}
	}
	if p.request.File != nil {
		for _, sandbox := range p.request.File.Sandboxes {
			if j := jobs[sandbox.Name]; j != nil {
				j.input.Wanted = &plan.Wanted{Sandbox: sandbox}
			}
		}
	}
	followMoves(jobs, p.moves())
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		j := jobs[name]
		if !j.inScope() {
			continue
		}
		if j.input.Record = j.record; j.record != nil || j.input.Wanted != nil && p.request.Goal == plan.Converge || p.request.Goal == plan.Restore {
			p.jobs = append(p.jobs, j)
		}
	}
	return nil
}

// followMoves hands each record whose block has moved to the job that has the block now.
func followMoves(jobs map[string]*job, moves []spec.Move) {
	for _, move := range moves {
		from, to := jobs[move.From], jobs[move.To]
		switch {
		case from == nil || from.record == nil || from.input.Wanted != nil || to == nil || to.input.Wanted == nil:
		case to.record == nil:
			to.record, from.record = from.record, nil
		case from.record.Instance != nil:
			to.fail(fmt.Errorf("sandbox.%s is to move here, but each has data of its own; "+
				"delete one with `acq destroy --target NAME`, or take out the moved block", move.From))
		}
	}
}

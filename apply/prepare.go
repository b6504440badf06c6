package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sync/errgroup"

	"acq/drivers"
	"acq/kits"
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
	// Targets, unless empty, limits the plan to those sandboxes.
	Targets []string
	Replace []string
	// Secret names the one that [plan.Rotate] is about.
	Secret string
	// Lock takes each sandbox's lock before it is read, as a plan that is to be applied must.
	Lock bool
}

// A Plan covers the sandboxes of one request. It must be closed.
type Plan struct {
	// Grants are those that the plan needs and the user has not given.
	Grants []spec.Grant

	engine  *Engine
	request Request
	jobs    []*job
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

// Plan observes and plans. It changes nothing, and fails if any sandbox cannot be planned.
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
		waiting := func() { e.Progress(Event{names[i], Notice, "waiting for another acq to finish with it"}) }
		unlock, err := e.State.Lock(ctx, request.Project, names[i], waiting)
		if err != nil {
			return nil, err
		}
		p.locks[names[i]] = unlock
	}
	return p, p.build(ctx, names)
}

// selectNames returns the sandboxes in play, sorted, which is the order in which every acq locks them.
func (p *Plan) selectNames() ([]string, error) {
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
	jobs := map[string]*job{}
	for i, name := range names {
		jobs[name] = &job{Plan: p, record: records[i], input: plan.Input{Name: name, Goal: p.request.Goal, Replace: slices.Contains(p.request.Replace, name)}}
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
		if j.input.Record = j.record; j.record != nil || j.input.Wanted != nil && p.request.Goal == plan.Converge {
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

// resolve completes the job's input with its driver and what this machine adds to the wanted sandbox.
func (j *job) resolve(ctx context.Context, instance *record.Instance, tunnel bool) (err error) {
	in := &j.input
	var declared *spec.Sandbox
	if in.Goal == plan.Converge && in.Wanted != nil {
		declared = &in.Wanted.Sandbox
	}
	if declared == nil && instance == nil {
		return nil
	}
	if in.Capabilities, err = j.engine.choose(ctx, declared, instance); err != nil {
		return err
	}
	switch {
	case in.Goal == plan.Start, in.Goal == plan.Restart, in.Goal == plan.Rotate:
		in.Wanted = recordedWanted(j.record)
	case declared == nil:
		return nil
	default:
		if in.Alternatives, err = j.engine.usable(ctx); err != nil {
			return err
		}
		weaker := in.Capabilities.Isolation != spec.VM &&
			slices.ContainsFunc(in.Alternatives, func(c drivers.Capabilities) bool { return c.Isolation == spec.VM })
		if weaker && j.engine.Forced == "" && declared.Driver != "" {
			declared.Grants = append(slices.Clone(declared.Grants), spec.Grant{Kind: spec.GrantDriver, Subject: declared.Driver})
		}
		for feature, grant := range in.Capabilities.Grants {
			if slices.Contains(drivers.Features(declared.Machine, tunnel), feature) {
				declared.Grants = append(slices.Clone(declared.Grants), grant)
			}
		}
		if j.defaultImage = declared.Machine.Image == ""; j.defaultImage {
			declared.Machine.Image = in.Capabilities.DefaultImage
			// A newer acq may have a newer default, which is no reason to recreate.
			if instance != nil && instance.DefaultImage && instance.Driver == in.Capabilities.Name && !in.Replace {
				declared.Machine.Image = instance.Machine.Image
			}
		}
	}
	in.Wanted.Tunnel = tunnel && (declared != nil || instance.Tunnel)
	return j.bindSecrets()
}

// recordedWanted is the sandbox as it was last applied.
func recordedWanted(r *record.Sandbox) *plan.Wanted {
	machine := r.Instance.Machine
	machine.Secrets = r.Instance.Secrets.Declared
	machine.Ports = slices.Clone(machine.Ports)
	for i, port := range machine.Ports {
		if r.Ports[port.Name] == port.Host {
			machine.Ports[i] = kits.Port{Name: port.Name, Guest: port.Guest}
		}
	}
	return &plan.Wanted{Sandbox: spec.Sandbox{
		Name: r.Name, Machine: machine, Setup: r.Instance.Setup, Lifecycle: r.Lifecycle, Grants: r.Instance.Grants,
	}}
}

// findUnrecorded looks for instances that were made for sandboxes whose record is lost.
func (p *Plan) findUnrecorded(ctx context.Context) error {
	known := map[string]bool{}
	fresh := map[string]*job{}
	for _, j := range p.jobs {
		if j.record == nil {
			fresh[j.input.Name] = j
			continue
		}
		for _, instance := range j.record.Instances() {
			known[instance.Ref.Name] = true
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	found, err := p.engine.instancesOf(ctx, p.request.Project, known)
	for _, instance := range found {
		if j := fresh[instance.Owner.Sandbox]; j != nil {
			j.input.Unrecorded = instance.Ref.Name
		}
	}
	return err
}

// checkSources refuses to boot with a workspace that is no longer what was approved.
func (j *job) checkSources() error {
	if !j.plan.Boots() {
		return nil
	}
	for _, workspace := range j.input.Wanted.Machine.Workspaces {
		resolved, err := filepath.EvalSymlinks(workspace.Path)
		switch {
		case errors.Is(err, os.ErrNotExist):
			return fmt.Errorf("the workspace %s does not exist", workspace.Path)
		case err != nil:
			return err
		case resolved != workspace.Path:
			return fmt.Errorf("the workspace %s has become a symbolic link, or lies behind one, since it was approved", workspace.Path)
		}
	}
	return nil
}

func (p *Plan) findGrants() error {
	var needed []spec.Grant
	for _, j := range p.jobs {
		if j.input.Wanted != nil && p.request.Goal <= plan.Restart {
			needed = append(needed, j.input.Wanted.Grants...)
		}
	}
	var err error
	p.Grants, err = p.engine.MissingGrants(p.request.Project, needed)
	return err
}

package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"acq/drivers"
	"acq/plan"
	"acq/state/record"
)

// Record returns the record of a sandbox that has an instance.
func (e *Engine) Record(project, name string) (*record.Sandbox, error) {
	found, err := e.State.Read(project, name)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		if former, certain := e.FormerFolder(project); certain {
			return nil, fmt.Errorf("sandbox.%s: %w", name, movedError(former))
		}
		names, err := e.State.Names(project)
		return nil, errors.Join(noSuchSandbox(name, names), err)
	case found.Instance == nil && found.Origin == record.FromFlags:
		return nil, fmt.Errorf("sandbox.%[1]s has no instance; `acq run %[1]s` creates one", name)
	case found.Instance == nil:
		return nil, fmt.Errorf("sandbox.%s has no instance; `acq apply` creates one if its block is in the file", name)
	}
	return found, nil
}

// Do plans and applies a goal for sandboxes that exist, with no file and no question.
func (e *Engine) Do(ctx context.Context, request Request) (*Plan, error) {
	for _, name := range request.Targets {
		if _, err := e.Record(request.Project, name); err != nil {
			return nil, err
		}
	}
	request.Lock = true
	p, err := e.Plan(ctx, request)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	for _, j := range p.jobs {
		for _, warning := range j.plan.Warnings {
			j.say(Notice, warning)
		}
	}
	return p, p.Apply(ctx, DefaultParallelism)
}

// DefaultParallelism is how many sandboxes are worked on at once.
const DefaultParallelism = 10

// Exec runs a command in a sandbox, with its environment and, by default, in its first workspace.
// It takes no lock and makes no probe; if the sandbox is not ready, it fails with [drivers.ErrNotRunning].
func (e *Engine) Exec(ctx context.Context, project, name string, command drivers.Command) (int, error) {
	found, err := e.Record(project, name)
	if err != nil {
		return 0, err
	}
	instance := found.Instance
	if instance.Ref.Boot == "" || instance.Quarantine != "" {
		return 0, drivers.ErrNotRunning
	}
	driver, err := e.driver(instance.Driver)
	if err != nil {
		return 0, err
	}
	env := guestEnv(instance.Setup, instance.Machine)
	maps.Copy(env, command.Env)
	command.Env = env
	if command.Dir == "" {
		command.Dir = instance.Machine.Workdir()
	}
	return driver.Exec(ctx, instance.Ref, command)
}

// Ready calls use, and if the sandbox is not running, starts and heals it and calls use again.
func (e *Engine) Ready(ctx context.Context, project, name string, use func() error) error {
	if err := use(); !errors.Is(err, drivers.ErrNotRunning) {
		return err
	}
	if _, err := e.Do(ctx, Request{Project: project, Goal: plan.Start, Targets: []string{name}}); err != nil {
		return err
	}
	return use()
}

// Observe returns what the drivers say of each record's instance, without looking inside.
func (e *Engine) Observe(ctx context.Context, records []*record.Sandbox) []drivers.Observation {
	instances := make([]*record.Instance, len(records))
	for i, r := range records {
		instances[i] = r.Instance
	}
	return e.observe(ctx, instances, func(int) drivers.Probe { return drivers.Probe{} })
}

// GatewayDir returns the folder that holds the network log of a sandbox's instance.
func (e *Engine) GatewayDir(instance *record.Instance) (string, error) {
	gated, keepsLog, err := able[drivers.Gated](e, instance.Driver)
	if err != nil {
		return "", err
	}
	if !keepsLog {
		return "", fmt.Errorf("the %s driver keeps no network log that acq can read", instance.Driver)
	}
	return gated.GatewayDir(instance.Ref), nil
}

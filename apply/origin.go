package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"acq/plan"
	"acq/spec"
	"acq/state/record"
)

// inScope keeps a file and a command line from acting on each other's sandboxes.
func (j *job) inScope() bool {
	request := j.request
	if j.record == nil || request.Goal != plan.Converge && request.Goal != plan.Destroy {
		return true
	}
	switch fromFlags := j.record.Origin == record.FromFlags; {
	case fromFlags == (request.Flags != nil):
	case !fromFlags:
		j.fail(errors.New("a sandbox.hcl has declared it; edit that file, or choose another name with --name"))
	case request.Goal == plan.Destroy:
		return slices.Contains(request.Targets, j.input.Name)
	case j.input.Wanted == nil:
		return false
	default:
		j.fail(fmt.Errorf("a sandbox of that name was made from flags; `acq init --from %s` takes it over, or give the block another name", j.input.Name))
	}
	return true
}

// flags is nil unless the job's sandbox is made from flags.
func (j *job) flags() *record.Flags {
	switch {
	case j.request.Flags != nil:
		return j.request.Flags
	case j.record != nil:
		return j.record.Flags
	case j.input.From != nil:
		return j.input.From.Flags
	}
	return nil
}

// SetFlags replaces the record of what a sandbox was made from, and nothing of the sandbox.
// With nil, its project's file declares it from now on, and is given the grants that its flags did not need.
func (e *Engine) SetFlags(ctx context.Context, project, name string, flags *record.Flags) error {
	unlock, err := e.lock(ctx, project, name)
	if err != nil {
		return err
	}
	defer unlock()
	r, err := e.State.Read(project, name)
	if err != nil || r == nil || r.Origin != record.FromFlags {
		return cmp.Or(err, fmt.Errorf("no sandbox named %q was made from flags in %s", name, project))
	}
	if flags == nil {
		if r.Instance != nil {
			if err := e.GrantTyped(ctx, r, r.Instance.Grants); err != nil {
				return err
			}
		}
		r.Origin = record.FromFile
	}
	r.Flags = flags
	return e.State.Write(r)
}

// GrantTyped gives those of needed that a sandbox's flags stand for.
func (e *Engine) GrantTyped(ctx context.Context, r *record.Sandbox, needed []spec.Grant) error {
	return e.State.ChangeGrants(ctx, GrantScope(r.Project), slices.DeleteFunc(slices.Clone(needed), func(g spec.Grant) bool { return !typed(r.Flags, g) }), nil)
}

// typed reports whether a grant is for just what the user named. A path that has since become a link leads to something else.
func typed(flags *record.Flags, grant spec.Grant) bool {
	if !flags.Covers(grant) {
		return false
	}
	switch grant.Kind {
	case spec.GrantWorkspace:
		path := grant.Subject[:max(strings.LastIndex(grant.Subject, " ("), 0)]
		return slices.ContainsFunc(flags.Workspaces, func(w record.Workspace) bool { return w.Path == path })
	case spec.GrantRead:
		return slices.Contains(slices.Concat(flags.ProviderKits, flags.ExtraKits, flags.Kits), grant.Subject)
	case spec.GrantSocket:
		return slices.ContainsFunc(flags.Sockets, func(s spec.Socket) bool { return s.Host == grant.Subject })
	}
	return true
}

package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"acq/drivers"
	"acq/kits"
	"acq/plan"
	"acq/spec"
	"acq/state/record"
)

// resolve completes the job's input with its driver and what this machine adds to the wanted sandbox.
func (j *job) resolve(ctx context.Context, instance *record.Instance, tunnel bool) (err error) {
	in := &j.input
	var declared *spec.Sandbox
	if in.Goal == plan.Converge && in.Wanted != nil {
		declared = &in.Wanted.Sandbox
	}
	if in.Goal == plan.Restore {
		if in.From, err = j.engine.FindSnapshot(j.request.Project, in.Name, j.request.Snapshot); err != nil {
			return err
		}
		instance = &in.From.Instance
	}
	if declared == nil && instance == nil {
		return nil
	}
	if in.Capabilities, err = j.engine.choose(ctx, declared, instance); err != nil {
		return err
	}
	switch {
	case in.Goal == plan.Start, in.Goal == plan.Restart, in.Goal == plan.Rotate, in.Goal == plan.Snapshot:
		in.Wanted = recordedWanted(j.record)
	case in.Goal == plan.Restore:
		// What the user has since asked to keep or protect still holds.
		if in.Wanted = recordedWanted(in.From.Record()); j.record != nil {
			in.Wanted.Lifecycle = j.record.Lifecycle
		}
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
		j.addServed(declared)
		if j.defaultImage = declared.Machine.Image == ""; j.defaultImage {
			declared.Machine.Image = in.Capabilities.DefaultImage
			// A newer acq may have a newer default, which is no reason to recreate.
			if instance != nil && instance.DefaultImage && instance.Driver == in.Capabilities.Name && !in.Replace {
				declared.Machine.Image = instance.Machine.Image
			}
		}
	}
	in.Wanted.Tunnel = tunnel && (declared != nil || instance.Tunnel)
	if in.Goal == plan.Snapshot {
		j.unbound = j.bindSecrets()
		return nil
	}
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

// checkSources refuses to boot with a workspace that is no longer what was approved.
func (j *job) checkSources() error {
	if !j.plan.Boots() {
		return nil
	}
	for _, workspace := range j.input.Wanted.Machine.Workspaces {
		if workspace.Mode == spec.Cloned || workspace.Mode == spec.Served {
			continue
		}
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

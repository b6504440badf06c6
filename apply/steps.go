package apply

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"acq/drivers"
	"acq/plan"
	"acq/spec"
	"acq/state/record"
	"acq/state/secrets"
)

// perform runs one step, and leaves its result in the record. Only running kits heeds the end of ctx.
func (j *job) perform(ctx context.Context, step plan.Step) error {
	interrupted := ctx.Done()
	ctx = context.WithoutCancel(ctx)
	r := j.record
	if err := j.serve(step); err != nil {
		return err
	}
	switch step.Kind {
	case plan.StepRename:
		return j.rename(ctx)
	case plan.StepDiscardNext:
		return j.discardNext(ctx)
	case plan.StepCreate:
		return j.createFirst(ctx)
	case plan.StepCreateNext:
		return j.createNext(ctx, step)
	case plan.StepRebuild:
		return j.create(ctx, &r.Next, r.Instance.Clone(), func(config *drivers.Config) { config.From = r.Instance.Ref })
	case plan.StepCreateFrom:
		return j.createFromSnapshot(ctx)
	case plan.StepSnapshot:
		return j.takeSnapshot(ctx, step)
	case plan.StepClone:
		return j.setUpClones(ctx)
	case plan.StepCheckClones:
		return j.checkClones(ctx)
	case plan.StepStart:
		return j.start(ctx)
	case plan.StepUpdate:
		return j.update(ctx)
	case plan.StepProvision:
		return j.provision(ctx, step.Work, interrupted)
	case plan.StepStop:
		return j.stop(ctx)
	case plan.StepSave:
		return j.saveKept(ctx, step)
	case plan.StepRestore:
		return j.restoreKept(ctx)
	case plan.StepSwitch:
		if r.Instance != nil {
			r.Retired = append(r.Retired, *r.Instance)
		}
		if j.restored != "" {
			j.switchStorage()
		}
		r.Instance, r.Next, r.Kept = r.Next, nil, false
	case plan.StepRetire:
		r.Retired = append(r.Retired, *r.Instance)
		r.Instance, r.Kept, r.Stopped = nil, r.Kept || j.saved, false
	case plan.StepRemove:
		return j.removeRetired(ctx)
	case plan.StepDelete:
		return j.delete(ctx)
	case plan.StepDeleteIfEmpty:
		if !r.HasData() {
			return j.delete(ctx)
		}
	case plan.StepRecord:
		return j.recordWanted()
	}
	return nil
}

func randomName(length int) string {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyz"
	name := make([]byte, length)
	for i := range name {
		name[i] = alphabet[rand.IntN(len(alphabet))]
	}
	return string(name)
}

// target is the instance that steps act on.
func (j *job) target() *record.Instance {
	if j.record.Next != nil {
		return j.record.Next
	}
	return j.record.Instance
}

// with calls use with the target's driver.
func (j *job) with(use func(drivers.Driver) error) error {
	driver, err := j.engine.driver(j.target().Driver)
	if err != nil {
		return err
	}
	return use(driver)
}

func (j *job) owner() drivers.Owner {
	return drivers.Owner{Project: j.record.Project, Sandbox: j.record.Name, Storage: cmp.Or(j.restored, j.record.Volumes())}
}

// machineOf is the wanted machine, with the image that an instance was made from, if it has been made.
func (j *job) machineOf(instance *record.Instance) spec.Machine {
	machine := j.input.Wanted.Machine
	machine.Ports, machine.Workspaces = j.ports, j.withStorage(machine.Workspaces)
	if _, mounted := machine.Served(); mounted {
		machine.Workspaces[len(machine.Workspaces)-1].Folder = j.servedFolder()
	}
	if instance.Machine.Image != "" {
		machine.ImageDigest = instance.Machine.ImageDigest
	}
	return machine
}

func (j *job) config() drivers.Config {
	wanted := j.input.Wanted
	return drivers.Config{Owner: j.owner(), Machine: j.machineOf(j.target()), KitFiles: wanted.Setup.FilePaths(), Secrets: j.values, Tunnel: wanted.Tunnel}
}

// recordMachine notes that an instance has been given the wanted machine.
func (j *job) recordMachine(instance *record.Instance) {
	wanted := j.input.Wanted
	for _, install := range plan.DisplacedInstalls(instance, *wanted) {
		delete(instance.Kits[install.Kit].Installs, install.Key)
	}
	j.record.Stores = j.record.Stores || plan.Stores(wanted.Machine)
	instance.Machine, instance.Secrets, instance.Tunnel, instance.Grants = j.machineOf(instance), wanted.Secrets, wanted.Tunnel, wanted.Grants
	if j.input.Goal == plan.Converge {
		instance.DefaultImage = j.defaultImage
	}
	j.record.Ports = map[string]uint16{}
	for i, port := range wanted.Machine.Ports {
		if port.Host == 0 {
			j.record.Ports[port.Name] = j.ports[i].Host
		}
	}
}

func (j *job) recordWanted() error {
	if j.input.Goal != plan.Converge {
		return nil
	}
	wanted := j.input.Wanted
	j.recordMachine(j.record.Instance)
	j.record.Lifecycle, j.record.MovedFrom = wanted.Lifecycle, ""
	j.record.Stopped = j.record.Stopped && wanted.Lifecycle.Running == spec.UnlessStopped
	if j.plan.Has(plan.StepProvision) {
		return nil
	}
	return j.recordSetup(j.record.Instance)
}

func (j *job) rename(ctx context.Context) error {
	from := secrets.Scope{Project: j.record.Project, Sandbox: j.record.Name}
	if err := j.engine.Secrets.Move(ctx, from, secrets.Scope{Project: from.Project, Sandbox: j.input.Name}); err != nil {
		return err
	}
	if err := j.engine.editSnapshots(from.Project, from.Sandbox, func(s *record.Snapshot) { s.Sandbox = j.input.Name }); err != nil {
		return err
	}
	return j.engine.State.Rename(j.record, j.input.Name)
}

func (j *job) start(ctx context.Context) error {
	err := j.boot(ctx, func(driver drivers.Driver) (drivers.Ref, error) { return driver.Start(ctx, j.target().Ref, j.config()) })
	if err == nil {
		j.recordMachine(j.target())
	}
	return err
}

// protect records, before any step, all that the file newly asks to keep. It holds even if the apply fails.
func (j *job) protect() error {
	if j.input.Goal != plan.Converge || j.input.Wanted == nil {
		return nil
	}
	r, wanted := j.record, j.input.Wanted.Lifecycle
	envs := []map[string]string{j.input.Wanted.Setup.Env}
	if r.Instance != nil {
		envs = append(envs, r.Instance.Setup.Env)
	}
	known := len(r.History) + len(r.Lifecycle.Keep)
	r.History = union(r.History, spec.MovedHistoryPaths(envs...))
	r.Lifecycle.Keep = union(r.Lifecycle.Keep, wanted.Keep)
	if r.Instance == nil || known == len(r.History)+len(r.Lifecycle.Keep) && (r.Lifecycle.PreventDestroy || !wanted.PreventDestroy) {
		return nil
	}
	r.Lifecycle.PreventDestroy = r.Lifecycle.PreventDestroy || wanted.PreventDestroy
	return j.save()
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (j *job) update(ctx context.Context) error {
	err := j.with(func(driver drivers.Driver) error { return driver.Update(ctx, j.live, j.config()) })
	if err == nil {
		j.recordMachine(j.target())
	}
	return err
}

func (j *job) stop(ctx context.Context) error {
	instance := j.target()
	err := j.with(func(driver drivers.Driver) error { return driver.Stop(ctx, instance.Ref) })
	if err != nil && instance.Quarantine == "" {
		return err
	}
	instance.Ref.Boot = ""
	j.record.Stopped = j.record.Stopped || j.input.Goal == plan.Stop
	return nil
}

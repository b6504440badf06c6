package apply

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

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
	switch step.Kind {
	case plan.StepRename:
		return j.rename(ctx)
	case plan.StepDiscardNext:
		return j.discardNext(ctx)
	case plan.StepCreate:
		return j.createFirst(ctx)
	case plan.StepCreateNext:
		return j.create(ctx, &r.Next, "", nil)
	case plan.StepRebuild:
		return j.create(ctx, &r.Next, "", r.Instance)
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
		r.Retired = append(r.Retired, *r.Instance)
		r.Instance, r.Next, r.Kept = r.Next, nil, false
	case plan.StepRetire:
		r.Retired = append(r.Retired, *r.Instance)
		r.Instance, r.Kept, r.Stopped = nil, r.Kept || j.plan.Has(plan.StepSave), false
	case plan.StepRemove:
		return j.removeRetired(ctx)
	case plan.StepDelete:
		return j.delete(ctx)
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
	return drivers.Owner{Project: j.record.Project, Sandbox: j.record.Name, Storage: j.record.Storage}
}

// machineOf is the wanted machine, with the image that an instance was made from, if it has been made.
func (j *job) machineOf(instance *record.Instance) spec.Machine {
	machine := j.input.Wanted.Machine
	machine.Ports = j.ports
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
	j.record.Lifecycle = wanted.Lifecycle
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
	return j.engine.State.Rename(j.record, j.input.Name)
}

func (j *job) createFirst(ctx context.Context) error {
	var name string
	if old := j.record.Instance; old != nil {
		if err := j.remove(ctx, old); err != nil {
			return err
		}
		// The create that was cut off may yet succeed, so an intent is tried again under its own name.
		if old.Ref.Identity == "" && old.Driver == j.input.Capabilities.Name {
			name = old.Ref.Name
		}
	}
	j.record.Lifecycle = j.input.Wanted.Lifecycle
	return j.create(ctx, &j.record.Instance, name, nil)
}

// create fills slot with a new instance, which has the disk of from if that is not nil.
func (j *job) create(ctx context.Context, slot **record.Instance, name string, from *record.Instance) error {
	if name == "" {
		label := strings.ToLower(strings.ReplaceAll(j.record.Name, "_", "-"))
		name = fmt.Sprintf("acq-%.40s-%s", label, randomName(8))
	}
	instance := &record.Instance{}
	if from != nil {
		instance = from.Clone()
	}
	instance.Driver, instance.Ref = j.input.Capabilities.Name, drivers.Ref{Name: name}
	*slot = instance
	j.recordMachine(instance)
	config := j.config()
	if from != nil {
		config.From = from.Ref
	}
	if !slices.Contains(j.record.Drivers, instance.Driver) {
		j.record.Drivers = append(j.record.Drivers, instance.Driver)
	}
	if err := j.save(); err != nil {
		return err
	}
	return j.boot(ctx, func(driver drivers.Driver) (drivers.Ref, error) { return driver.Create(ctx, name, config) })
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
	if j.input.Goal != plan.Converge || j.input.Wanted == nil || j.record.Instance == nil {
		return nil
	}
	recorded, wanted := &j.record.Lifecycle, j.input.Wanted.Lifecycle
	keep := slices.Compact(slices.Sorted(slices.Values(slices.Concat(recorded.Keep, wanted.Keep))))
	if len(keep) == len(recorded.Keep) && (recorded.PreventDestroy || !wanted.PreventDestroy) {
		return nil
	}
	recorded.Keep, recorded.PreventDestroy = keep, recorded.PreventDestroy || wanted.PreventDestroy
	return j.save()
}

// boot quarantines an instance of which nobody can say whether it has booted.
func (j *job) boot(ctx context.Context, call func(drivers.Driver) (drivers.Ref, error)) error {
	instance := j.target()
	instance.Ref.Boot = ""
	err := j.with(func(driver drivers.Driver) (err error) {
		j.live, err = call(driver)
		return err
	})
	if err == nil {
		instance.Ref.Identity = j.live.Identity
	} else if j.engine.observeOne(ctx, instance, drivers.Probe{}).Status == drivers.Unknown {
		instance.Quarantine = "its boot could not be confirmed"
	}
	return err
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

// remove deletes an instance, unless its name has passed to another.
func (j *job) remove(ctx context.Context, instance *record.Instance) error {
	driver, err := j.engine.driver(instance.Driver)
	if err != nil {
		return err
	}
	if err = driver.Remove(ctx, instance.Ref); err == nil || j.engine.observeOne(ctx, instance, drivers.Probe{}).Status == drivers.Foreign {
		return nil
	}
	instance.Quarantine = "its removal could not be confirmed"
	return fmt.Errorf("removing %s: %w", instance.Ref.Name, err)
}

func (j *job) discardNext(ctx context.Context) error {
	err := j.remove(ctx, j.record.Next)
	if err == nil {
		j.record.Next = nil
	}
	return err
}

func (j *job) removeRetired(ctx context.Context) (failures error) {
	var left []record.Instance
	for _, instance := range j.record.Retired {
		if err := j.remove(ctx, &instance); err != nil {
			left, failures = append(left, instance), errors.Join(failures, err)
		}
	}
	j.record.Retired = left
	return failures
}

func (j *job) delete(ctx context.Context) error {
	// Noted first, so that a delete that is cut off leaves no promise of files that are gone.
	if j.record.Kept {
		j.record.Kept = false
		if err := j.save(); err != nil {
			return err
		}
	}
	for _, name := range j.record.Drivers {
		driver, err := j.engine.driver(name)
		if err == nil {
			err = driver.RemoveStorage(ctx, j.record.Storage)
		}
		if err != nil {
			return err
		}
	}
	return j.engine.State.Delete(j.record)
}

// pull gets the image of a new instance before the old one is disturbed.
func (j *job) pull(ctx context.Context) error {
	if !j.plan.Has(plan.StepCreate, plan.StepCreateNext) {
		return nil
	}
	puller, is, err := able[drivers.Puller](j.engine, j.input.Capabilities.Name)
	if !is {
		return err
	}
	return puller.Pull(ctx, j.input.Wanted.Machine.ImageRef(), func(text string) { j.say(Working, text) })
}

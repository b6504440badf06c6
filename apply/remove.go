package apply

import (
	"context"
	"errors"
	"fmt"

	"acq/drivers"
	"acq/state/record"
)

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
	if j.record.Retired = left; failures != nil {
		return failures // One of them may still use a leftover.
	}
	return j.removeLeftovers(ctx)
}

func (e *Engine) removeStorage(ctx context.Context, driverNames []string, storage string) error {
	for _, name := range driverNames {
		driver, err := e.driver(name)
		if err == nil {
			err = driver.RemoveStorage(ctx, storage)
		}
		if err != nil {
			return err
		}
	}
	return e.removeClones(storage)
}

// delete first disowns the data, in one write, so that half of it can never return with the sandbox's block.
func (j *job) delete(ctx context.Context) error {
	r := j.record
	if err := j.engine.disconnectClones(ctx, r); err != nil {
		return err
	}
	if r.HasData() {
		r.Leftovers, r.Restored = append(r.Leftovers, r.Volumes()), randomName(16)
		r.Stores, r.Kept, r.Clones = false, false, nil
		if err := j.save(); err != nil {
			return err
		}
	}
	if err := errors.Join(j.removeLeftovers(ctx), j.engine.removeStorage(ctx, r.Drivers, r.Volumes())); err != nil {
		return err
	}
	err := j.engine.State.Delete(r)
	j.deleted = err == nil
	return err
}

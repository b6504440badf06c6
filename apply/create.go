package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"acq/drivers"
	"acq/kits"
	"acq/plan"
	"acq/state/record"
)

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

func (j *job) instanceName() string {
	return fmt.Sprintf("acq-%.40s-%s", strings.ToLower(strings.ReplaceAll(j.record.Name, "_", "-")), randomName(8))
}

func (j *job) createFirst(ctx context.Context) error {
	name := j.instanceName()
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
	instance, seed := j.seeded(ctx)
	return j.createNamed(ctx, name, &j.record.Instance, instance, func(config *drivers.Config) { config.From = seed })
}

// seeded returns a first instance, and the other tool's one whose disk it starts with, if there still is such a one.
func (j *job) seeded(ctx context.Context) (*record.Instance, drivers.Ref) {
	seed := j.record.Seed
	if seed == nil {
		return &record.Instance{}, drivers.Ref{}
	}
	status := j.engine.observeOne(ctx, seed, drivers.Probe{}).Status
	if status == drivers.Absent || status == drivers.Foreign || seed.Driver != j.input.Capabilities.Name || seed.Machine.Image != j.input.Wanted.Machine.Image {
		j.say(Notice, "it starts without the disk of "+seed.Ref.Name+", which is gone, or has another driver or image")
		return &record.Instance{}, drivers.Ref{}
	}
	return &record.Instance{Machine: seed.Machine}, seed.Ref
}

func (j *job) createNext(ctx context.Context, step plan.Step) error {
	old, next := j.record.Instance, &record.Instance{Kits: map[string]record.Kit{}}
	// Kits' files that come along with the kept paths are the replacement's to rewrite or remove.
	for name, kit := range old.Kits {
		files := map[string]record.File{}
		for path := range kit.Files {
			if slices.ContainsFunc(step.Paths, func(kept string) bool { return kits.Within(path, kept) }) {
				files[path] = record.File{}
				next.Kits[name] = record.Kit{Files: files}
			}
		}
	}
	return j.create(ctx, &j.record.Next, next, func(config *drivers.Config) {
		if step.Direct {
			config.From, config.Keep = old.Ref, step.Paths
		}
	})
}

// create puts instance in slot, under a fresh name, and has its driver make it. source says what its disk starts as.
func (j *job) create(ctx context.Context, slot **record.Instance, instance *record.Instance, source func(*drivers.Config)) error {
	return j.createNamed(ctx, j.instanceName(), slot, instance, source)
}

func (j *job) createNamed(ctx context.Context, name string, slot **record.Instance, instance *record.Instance, source func(*drivers.Config)) error {
	instance.Driver, instance.Ref, instance.Unbooted = j.input.Capabilities.Name, drivers.Ref{Name: name}, true
	*slot = instance
	j.recordMachine(instance)
	if !slices.Contains(j.record.Drivers, instance.Driver) {
		j.record.Drivers = append(j.record.Drivers, instance.Driver)
	}
	if err := j.save(); err != nil {
		return err
	}
	config := j.config()
	source(&config)
	return j.boot(ctx, func(driver drivers.Driver) (drivers.Ref, error) { return driver.Create(ctx, name, config) })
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
		instance.Ref.Identity, instance.Unbooted, j.record.Seed = j.live.Identity, false, nil
	} else if j.engine.observeOne(ctx, instance, drivers.Probe{}).Status == drivers.Unknown {
		instance.Quarantine = "its boot could not be confirmed"
	}
	return err
}

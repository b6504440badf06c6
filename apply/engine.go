// Package apply is the one engine behind every command that changes a sandbox.
// It gathers the inputs of a plan, and runs the plan's steps, journalling each.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"

	"acq/drivers"
	"acq/kits/program"
	"acq/spec"
	"acq/state"
	"acq/state/record"
	"acq/state/secrets"
)

// An Engine serves one command.
type Engine struct {
	State   state.Store
	Secrets *secrets.Store
	// DataDir holds the clones, and Environ is for the git that makes them.
	DataDir string
	Environ []string
	// Backends are in order of preference.
	Backends []*Backend
	// Forced names the driver that the command line asks for, and Preferred the user's default.
	Forced, Preferred string
	// Git returns the settings for a guest whose first workspace is dir, which may be "".
	Git func(ctx context.Context, dir string) (program.Git, error)
	// Progress hears of each event, from several goroutines.
	Progress func(Event)
	// Trace, if set, hears of each call to a driver.
	Trace func(string)
}

// A Backend is a driver that is opened on first use.
type Backend struct {
	Name string
	Open func() (drivers.Driver, error)

	once         sync.Once
	capabilities drivers.Capabilities
	unusable     error
}

func (b *Backend) usable(ctx context.Context) (drivers.Capabilities, error) {
	b.once.Do(func() {
		driver, err := b.Open()
		if b.unusable = err; err == nil {
			b.capabilities, b.unusable = driver.Capabilities(ctx)
		}
	})
	return b.capabilities, b.unusable
}

// An Event is a moment in the work on a sandbox.
type Event struct {
	Sandbox string
	Kind    EventKind
	Text    string
}

// EventKind is a class of event.
type EventKind int

// The kinds of event.
const (
	// Working says what is being done from now on.
	Working EventKind = iota
	// Notice is something that the user should read.
	Notice
	Succeeded
	Failed
)

func (e *Engine) backend(name string) (*Backend, error) {
	var names []string
	for _, backend := range e.Backends {
		if backend.Name == name {
			return backend, nil
		}
		names = append(names, backend.Name)
	}
	return nil, fmt.Errorf("this acq has no driver named %q; it has: %s", name, strings.Join(names, ", "))
}

func (e *Engine) driver(name string) (drivers.Driver, error) {
	backend, err := e.backend(name)
	if err != nil {
		return nil, err
	}
	driver, err := backend.Open()
	if e.Trace != nil && err == nil {
		driver = traced{driver, name, e.Trace}
	}
	return driver, err
}

// able returns the named driver as T, one of the optional interfaces, if it is that.
func able[T any](e *Engine, name string) (driver T, is bool, err error) {
	backend, err := e.backend(name)
	if err != nil {
		return driver, false, err
	}
	opened, err := backend.Open()
	driver, is = opened.(T)
	return driver, is, err
}

// HasImage reports whether a usable backend holds an image.
func (e *Engine) HasImage(ctx context.Context, image string) bool {
	return slices.ContainsFunc(e.Backends, func(backend *Backend) bool {
		cache, is, _ := able[drivers.ImageCache](e, backend.Name)
		_, unusable := backend.usable(ctx)
		return is && unusable == nil && cache.HasImage(ctx, image)
	})
}

// usable lists the capabilities of the drivers that work here, or says why none does.
func (e *Engine) usable(ctx context.Context) (all []drivers.Capabilities, reasons error) {
	for _, backend := range e.Backends {
		if capabilities, err := backend.usable(ctx); err == nil {
			all = append(all, capabilities)
		} else {
			reasons = errors.Join(reasons, fmt.Errorf("%s: %w", backend.Name, err))
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("no driver is usable here:\n%w", reasons)
	}
	return all, nil
}

// choose picks a sandbox's driver. wanted is nil when only the present instance matters.
func (e *Engine) choose(ctx context.Context, wanted *spec.Sandbox, instance *record.Instance) (drivers.Capabilities, error) {
	var name string
	if instance != nil {
		name = instance.Driver
	}
	if wanted != nil {
		name = cmp.Or(e.Forced, wanted.Driver, name, e.Preferred)
	}
	if name == "" {
		all, err := e.usable(ctx)
		if err != nil {
			return drivers.Capabilities{}, err
		}
		return all[0], nil
	}
	backend, err := e.backend(name)
	if err != nil {
		return drivers.Capabilities{}, err
	}
	capabilities, err := backend.usable(ctx)
	if err != nil {
		return capabilities, fmt.Errorf("the %s driver is not usable: %w", name, err)
	}
	return capabilities, nil
}

// observe asks each driver once. It returns an observation for each instance, in order.
func (e *Engine) observe(ctx context.Context, instances []*record.Instance, probe func(i int) drivers.Probe) []drivers.Observation {
	observations := make([]drivers.Observation, len(instances))
	byDriver := map[string][]int{}
	for i, instance := range instances {
		if instance != nil {
			byDriver[instance.Driver] = append(byDriver[instance.Driver], i)
		}
	}
	for name, indexes := range byDriver {
		queries := make([]drivers.Query, len(indexes))
		for j, i := range indexes {
			queries[j] = drivers.Query{Ref: instances[i].Ref, Probe: probe(i)}
		}
		var answers []drivers.Observation
		if driver, err := e.driver(name); err == nil {
			answers = driver.Observe(ctx, queries)
		} else {
			answers = slices.Repeat([]drivers.Observation{{Status: drivers.Unknown, Reason: err.Error()}}, len(queries))
		}
		for j, i := range indexes {
			observations[i] = answers[j]
		}
	}
	return observations
}

func (e *Engine) observeOne(ctx context.Context, instance *record.Instance, probe drivers.Probe) drivers.Observation {
	return e.observe(ctx, []*record.Instance{instance}, func(int) drivers.Probe { return probe })[0]
}

// lock takes a sandbox's lock, and says so if it has to wait.
func (e *Engine) lock(ctx context.Context, project, name string) (unlock func(), err error) {
	return e.State.Lock(ctx, project, name, func() { e.Progress(Event{name, Notice, "waiting for another acq to finish with it"}) })
}

// Explain gives an error of the engine's as text, with a line for each sandbox's part of it.
func Explain(err error) string {
	if several, is := errors.AsType[*multierror.Error](err); is {
		err = errors.Join(several.Errors...)
	}
	return err.Error()
}

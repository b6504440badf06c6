package apply

import (
	"context"
	"fmt"
	"time"

	"acq/drivers"
)

// traced reports each call to a driver. It gives no configuration or argument, since those may hold secrets.
type traced struct {
	drivers.Driver
	name  string
	trace func(string)
}

func (t traced) call(what string) func(*error) {
	start := time.Now()
	return func(err *error) {
		result := "ok"
		if *err != nil {
			result = (*err).Error()
		}
		t.trace(fmt.Sprintf("debug: %s %s: %s (%s)", t.name, what, result, time.Since(start).Round(10*time.Microsecond)))
	}
}

func (t traced) Observe(ctx context.Context, queries []drivers.Query) []drivers.Observation {
	defer t.call(fmt.Sprint("observe ", len(queries)))(new(error))
	return t.Driver.Observe(ctx, queries)
}

func (t traced) Create(ctx context.Context, name string, config drivers.Config) (_ drivers.Ref, err error) {
	defer t.call("create " + name)(&err)
	return t.Driver.Create(ctx, name, config)
}

func (t traced) Start(ctx context.Context, ref drivers.Ref, config drivers.Config) (_ drivers.Ref, err error) {
	defer t.call("start " + ref.Name)(&err)
	return t.Driver.Start(ctx, ref, config)
}

func (t traced) Update(ctx context.Context, ref drivers.Ref, config drivers.Config) (err error) {
	defer t.call("update " + ref.Name)(&err)
	return t.Driver.Update(ctx, ref, config)
}

func (t traced) Stop(ctx context.Context, ref drivers.Ref) (err error) {
	defer t.call("stop " + ref.Name)(&err)
	return t.Driver.Stop(ctx, ref)
}

func (t traced) Remove(ctx context.Context, ref drivers.Ref) (err error) {
	defer t.call("remove " + ref.Name)(&err)
	return t.Driver.Remove(ctx, ref)
}

func (t traced) Exec(ctx context.Context, ref drivers.Ref, command drivers.Command) (_ int, err error) {
	defer t.call("exec " + ref.Name)(&err)
	return t.Driver.Exec(ctx, ref, command)
}

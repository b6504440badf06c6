//go:build linux

package apply_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"acq/apply"
	"acq/drivers"
	"acq/drivers/local"
	"acq/kits"
	"acq/kits/program"
	"acq/plan"
	"acq/spec"
	"acq/spec/project"
	"acq/state"
	"acq/state/record"
	"acq/state/secrets"
)

func TestMain(m *testing.M) {
	local.Main()
	os.Exit(m.Run())
}

// tester is what tests and properties have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A fixture is an engine over real sandboxes, whose driver can be made to fail.
type fixture struct {
	tester
	dir    string
	file   *project.Project
	driver *faulty
}

func newFixture(t tester) *fixture {
	dir, err := os.MkdirTemp("", "acq-apply-")
	f := &fixture{tester: t, dir: dir}
	f.must(err)
	f.file = &project.Project{Dir: dir + "/project", Contents: kits.Contents{}}
	driver, err := local.New(local.Options{Dir: dir + "/data"})
	f.must(err)
	f.driver = &faulty{Driver: driver}
	t.Cleanup(func() {
		for _, name := range f.instances() {
			f.must(driver.Remove(context.Background(), drivers.Ref{Name: name}))
		}
		f.must(os.RemoveAll(dir))
	})
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("%v", err)
	}
}

func (f *fixture) instances() (names []string) {
	paths, _ := filepath.Glob(f.dir + "/data/instances/*")
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return names
}

func (f *fixture) engine() *apply.Engine {
	return &apply.Engine{
		State:    state.Store{Dir: f.dir + "/state"},
		Secrets:  secrets.Open(secrets.Options{StateDir: f.dir + "/state", ConfigDir: f.dir + "/config"}),
		Backends: []*apply.Backend{{Name: local.Name, Open: func() (drivers.Driver, error) { return f.driver, nil }}},
		Git:      func(context.Context, string) (program.Git, error) { return program.Git{}, nil },
		Progress: func(apply.Event) {},
	}
}

func (f *fixture) want(sandbox spec.Sandbox) {
	sandbox.Name, sandbox.Machine.Network.Tier = "box", spec.Strict
	f.file.Sandboxes = []spec.Sandbox{sandbox}
}

func (f *fixture) plan(replace ...string) (*apply.Plan, error) {
	return f.engine().Plan(context.Background(), apply.Request{Project: f.file.Dir, File: f.file, Replace: replace, Lock: true})
}

func (f *fixture) apply(replace ...string) error {
	p, err := f.plan(replace...)
	if err != nil {
		return err
	}
	defer p.Close()
	return p.Apply(context.Background(), 1)
}

func (f *fixture) expectEmptyPlan() {
	f.Helper()
	p, err := f.plan()
	f.must(err)
	defer p.Close()
	for _, sandbox := range p.Sandboxes() {
		if sandbox.Action != plan.None || len(sandbox.Steps) > 0 {
			f.Fatalf("the plan after an apply is not empty: %+v", sandbox)
		}
	}
}

func (f *fixture) record() *record.Sandbox {
	found, err := f.engine().State.Read(f.file.Dir, "box")
	f.must(err)
	return found
}

// run runs a script as `acq exec` would, and returns its output.
func (f *fixture) run(script string) (string, error) {
	var output strings.Builder
	engine, ctx := f.engine(), context.Background()
	err := engine.Ready(ctx, f.file.Dir, "box", func() error {
		_, err := engine.Exec(ctx, f.file.Dir, "box", drivers.Command{Argv: []string{"/bin/sh", "-c", script}, User: kits.Agent, Stdout: &output})
		return err
	})
	return output.String(), err
}

// faulty fails one call, before or after it has taken effect.
type faulty struct {
	drivers.Driver
	// countdown reaches 0 at the fault. Each call counts twice.
	countdown int
	// blind makes every observation unknown, from the fault on.
	blind, struck bool
}

var errInjected = errors.New("injected fault")

func (d *faulty) tick() error {
	if d.countdown--; d.countdown != 0 {
		return nil
	}
	d.struck = true
	return errInjected
}

func (d *faulty) around(call func() error) error {
	if err := d.tick(); err != nil {
		return err
	}
	return errors.Join(call(), d.tick())
}

func (d *faulty) Observe(ctx context.Context, queries []drivers.Query) []drivers.Observation {
	seen := d.Driver.Observe(ctx, queries)
	for i := 0; i < len(seen) && d.blind && d.struck; i++ {
		seen[i] = drivers.Observation{Status: drivers.Unknown, Reason: "it timed out"}
	}
	return seen
}

func (d *faulty) Create(ctx context.Context, name string, config drivers.Config) (ref drivers.Ref, err error) {
	err = d.around(func() error { ref, err = d.Driver.Create(ctx, name, config); return err })
	return ref, err
}

func (d *faulty) Start(ctx context.Context, ref drivers.Ref, config drivers.Config) (_ drivers.Ref, err error) {
	err = d.around(func() error { ref, err = d.Driver.Start(ctx, ref, config); return err })
	return ref, err
}

func (d *faulty) Update(ctx context.Context, ref drivers.Ref, config drivers.Config) error {
	return d.around(func() error { return d.Driver.Update(ctx, ref, config) })
}

func (d *faulty) Stop(ctx context.Context, ref drivers.Ref) error {
	return d.around(func() error { return d.Driver.Stop(ctx, ref) })
}

func (d *faulty) Remove(ctx context.Context, ref drivers.Ref) error {
	return d.around(func() error { return d.Driver.Remove(ctx, ref) })
}

func (d *faulty) Exec(ctx context.Context, ref drivers.Ref, command drivers.Command) (status int, err error) {
	err = d.around(func() error { status, err = d.Driver.Exec(ctx, ref, command); return err })
	return status, err
}

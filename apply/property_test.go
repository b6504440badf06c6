//go:build linux

package apply_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"acq/apply"
	"acq/kits"
	"acq/plan"
	"acq/spec"
)

// drawKit makes a kit whose files are its own, so that what the guest should hold is plain.
func drawKit(t *rapid.T, name string, contents kits.Contents) kits.Kit {
	kit := kits.Kit{Name: name}
	for _, dir := range []string{"/home/agent/", "/opt/", "/run/"} {
		if text := rapid.SampledFrom([]string{"", "one", "two"}).Draw(t, "content"); text != "" {
			kit.Files = append(kit.Files, kits.File{Path: dir + "kit-" + name, Mode: 0o644, Digest: contents.Add([]byte(text))})
		}
	}
	for _, command := range []kits.Command{
		{Phase: kits.Install, Argv: []string{"true"}, User: kits.Root},
		{Phase: kits.Startup, Argv: []string{"true"}, User: kits.Agent},
		{Phase: kits.Startup, Argv: []string{"sleep", "1000"}, User: kits.Agent, Background: true},
	} {
		if rapid.Bool().Draw(t, "has command") {
			kit.Commands = append(kit.Commands, command)
		}
	}
	return kit
}

func edit(t *rapid.T, sandbox *spec.Sandbox, contents kits.Contents) {
	on := rapid.Bool().Draw(t, "on")
	switch rapid.SampledFrom([]string{"kits", "kits", "env", "port", "volume", "volume", "running"}).Draw(t, "field") {
	case "kits":
		sandbox.Setup.Kits = nil
		for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b"}), rapid.ID).Draw(t, "kits") {
			sandbox.Setup.Kits = append(sandbox.Setup.Kits, drawKit(t, name, contents))
		}
	case "env":
		sandbox.Setup.Env = map[string]string{"ON": fmt.Sprint(on)}
	case "port":
		sandbox.Machine.Ports = map[bool][]kits.Port{true: {{Name: "web", Guest: 80}}}[on]
	case "volume":
		sandbox.Machine.Volumes = append([]kits.Volume{{Path: "/data"}}, map[bool][]kits.Volume{true: {{Path: "/home/agent/kept"}}}[on]...)
	case "running":
		sandbox.Lifecycle.Running = rapid.SampledFrom([]spec.Running{spec.UnlessStopped, spec.Always, spec.Never}).Draw(t, "running")
	}
}

// After any edits, drift and faults, one apply leaves an empty plan, one instance, the kits' files and all the data.
func TestApplyConvergesAndLosesNothing(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "12", "rapid.steps": "12", "rapid.nofailfile": "true"} {
		if current := flag.Lookup(name); current.Value.String() == current.DefValue {
			if err := current.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t)
		sandbox := spec.Sandbox{Machine: spec.Machine{Volumes: []kits.Volume{{Path: "/data"}}}, Lifecycle: spec.Lifecycle{Keep: []string{"/home/agent/kept/notes"}}}
		f.want(sandbox)
		f.must(f.apply())
		notes := 0
		converge := func(*rapid.T) {
			f.want(sandbox)
			f.must(f.apply())
			f.expectEmptyPlan()
			notes = checkGuest(f, sandbox, notes)
		}
		actions := map[string]func(*rapid.T){
			"edit": func(t *rapid.T) {
				edit(t, &sandbox, f.file.Contents)
				f.want(sandbox)
			},
			"converge":         converge,
			"remove the block": func(*rapid.T) { f.file.Sandboxes = nil },
			"apply with a fault": func(t *rapid.T) {
				replace := map[bool][]string{true: {"box"}}[rapid.Bool().Draw(t, "replace")]
				f.driver.countdown = rapid.IntRange(1, 16).Draw(t, "call")
				if err := f.apply(replace...); !errors.Is(err, errInjected) {
					f.must(err)
				}
				f.driver.countdown = 0
			},
		}
		maps.Copy(actions, drifts(f))
		t.Repeat(actions)
		converge(t)
	})
}

func drifts(f *fixture) map[string]func(*rapid.T) {
	withInstance := func(act func(*rapid.T) error) func(*rapid.T) {
		return func(t *rapid.T) {
			if i := f.record().Instance; i != nil && i.Ref.Identity != "" {
				f.must(act(t))
			}
		}
	}
	return map[string]func(*rapid.T){
		"tamper": withInstance(func(t *rapid.T) error {
			_, err := f.run(rapid.SampledFrom([]string{
				"rm -f /opt/kit-*", "for f in ~/kit-*; do [ ! -e $f ] || echo x >>$f; done", "chmod 600 /run/kit-*", "kill -KILL -1; sleep 0.05",
			}).Draw(t, "script"))
			return err
		}),
		"crash": withInstance(func(*rapid.T) error { return f.driver.Driver.Stop(context.Background(), f.record().Instance.Ref) }),
		"acq stop": withInstance(func(*rapid.T) error {
			_, err := f.engine().Do(context.Background(), apply.Request{Project: f.file.Dir, Goal: plan.Stop, Targets: []string{"box"}})
			return err
		}),
	}
}

// checkGuest compares the guest with the file, and adds one more note to its data.
func checkGuest(f *fixture, sandbox spec.Sandbox, notes int) int {
	if instances := f.instances(); len(instances) != 1 {
		f.Fatalf("there should be one instance: %v", instances)
	}
	want := map[string]string{}
	services := 0
	for _, kit := range sandbox.Setup.Kits {
		services += len(kit.Services())
		for _, file := range kit.Files {
			want[file.Path] = "644 " + string(f.file.Contents[file.Digest])
		}
	}
	output, err := f.run(`for f in /home/agent/kit-* /opt/kit-* /run/kit-*; do [ ! -e $f ] || echo "$f=$(stat -c %a $f) $(cat $f)"; done
		echo services=$(cat /proc/[0-9]*/comm | grep -c sleep); echo >>/data/notes; mkdir -p ~/kept; echo >>~/kept/notes
		echo volume=$(wc -l </data/notes); echo kept=$(wc -l <~/kept/notes)`)
	f.must(err)
	want["services"], want["volume"], want["kept"] = fmt.Sprint(services), fmt.Sprint(notes+1), fmt.Sprint(notes+1)
	got := map[string]string{}
	for line := range strings.Lines(output) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		got[key] = value
	}
	if !maps.Equal(got, want) {
		f.Fatalf("the guest has %v, and should have %v", got, want)
	}
	return notes + 1
}

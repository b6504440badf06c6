//go:build linux

package apply_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"acq/spec"
)

func TestAnIntentKeepsItsName(t *testing.T) {
	for name, countdown := range map[string]int{"before the backend made it": 1, "after the backend made it": 2} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.want(spec.Sandbox{})
			f.driver.countdown = countdown
			if err := f.apply(); !errors.Is(err, errInjected) {
				t.Fatal(err)
			}
			intent := f.record().Instance.Ref
			f.must(f.apply())
			f.expectEmptyPlan()
			if got := f.instances(); intent.Identity != "" || !slices.Equal(got, []string{intent.Name}) {
				t.Errorf("the intent %+v became %v", intent, got)
			}
		})
	}
}

func TestEveryFaultInARecreateLeavesTheData(t *testing.T) {
	f := newFixture(t)
	f.want(spec.Sandbox{Lifecycle: spec.Lifecycle{Keep: []string{"/home/agent/note"}}})
	f.must(f.apply())
	_, err := f.run("echo kept >~/note")
	f.must(err)
	for call := 1; ; call++ {
		f.driver.countdown, f.driver.struck = call, false
		if err := f.apply("box"); !errors.Is(err, errInjected) {
			f.must(err)
		}
		f.driver.countdown = 0
		if f.record().Instance.Ref.Boot == "" {
			t.Errorf("after a fault at call %d, no instance runs", call)
		}
		f.must(f.apply())
		if note, err := f.run("cat ~/note"); note != "kept\n" || len(f.instances()) != 1 {
			t.Fatalf("after a fault at call %d: %q, %v, %v", call, note, err, f.instances())
		}
		if !f.driver.struck {
			return
		}
	}
}

func TestAnUnconfirmedBootIsQuarantined(t *testing.T) {
	f := newFixture(t)
	f.want(spec.Sandbox{})
	f.driver.countdown, f.driver.blind = 2, true
	if err := f.apply(); !errors.Is(err, errInjected) {
		t.Fatal(err)
	}
	f.driver.blind = false
	doubtful := f.instances()
	_, execErr := f.run("true")
	for _, err := range []error{execErr, f.apply()} {
		if err == nil || !strings.Contains(err.Error(), "quarantined") {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	f.must(f.apply("box"))
	f.expectEmptyPlan()
	if now := f.instances(); len(now) != 1 || now[0] == doubtful[0] {
		t.Errorf("%v was replaced by %v", doubtful, now)
	}
}

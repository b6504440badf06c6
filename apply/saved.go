package apply

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"acq/drivers"
	"acq/kits"
	"acq/plan"
	"acq/spec/project"
	"acq/state/record"
)

// SavedFormat is the version of a [Saved] plan.
const SavedFormat = 1

// A Saved plan names a plan by digests of all that went into it. It holds no secret and nothing of the file.
// Planning is a pure function, so equal digests mean the very plan that was approved.
type Saved struct {
	FormatVersion int    `json:"format_version"`
	ID            string `json:"id"`
	Project       string `json:"project"`
	// Vars, Driver, Targets, Replace and Force are the flags that it was made with.
	Vars    []string `json:"vars,omitempty"`
	Driver  string   `json:"driver,omitempty"`
	Targets []string `json:"targets,omitempty"`
	Replace []string `json:"replace,omitempty"`
	Force   bool     `json:"force,omitempty"`
	Digests Digests  `json:"digests"`
}

// Digests covers each source of a plan, and the plan itself.
type Digests struct {
	File     kits.Digest `json:"file"`
	Lock     kits.Digest `json:"lock"`
	State    kits.Digest `json:"state"`
	Observed kits.Digest `json:"observed"`
	Wanted   kits.Digest `json:"wanted"`
	Plan     kits.Digest `json:"plan"`
}

// Save describes the plan so that [Plan.Claim] can know it again.
func (p *Plan) Save(vars []string) Saved {
	r := p.request
	return Saved{SavedFormat, rand.Text(), r.Project, vars, p.engine.Forced, r.Targets, r.Replace, r.Force, p.digests()}
}

func digestOf[T any](value T) kits.Digest {
	text, _ := json.Marshal(value) // These are plain values.
	return kits.DigestOf(text)
}

func (p *Plan) digests() Digests {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(p.request.Project, name)) // It has just been loaded, or does not exist.
		return string(text)
	}
	var records []*record.Sandbox
	var seen []drivers.Observation
	var wanted []*plan.Wanted
	var triggers []kits.Digest
	plans := p.Sandboxes()
	for i, j := range p.jobs {
		records, wanted = append(records, j.record), append(wanted, j.input.Wanted)
		seen = append(seen, drivers.Observation{Status: j.input.Seen.Status, Ref: j.input.Seen.Ref, Lost: j.input.Seen.Lost, Guest: j.input.Seen.Guest})
		plans[i].Warnings, plans[i].Notes = nil, nil
		// Only a session that the plan would end is part of it.
		if !j.plan.EndsSessions {
			seen[i].Guest.Sessions = 0
		}
		if j.input.Wanted != nil {
			for _, kit := range j.input.Wanted.Setup.Kits {
				for _, command := range kit.Commands {
					triggers = append(triggers, command.TriggerDigest)
				}
			}
		}
	}
	return Digests{
		File: digestOf([]string{read(project.FileName), read(project.LocalFileName)}), Lock: digestOf(read(project.LockFileName)),
		State: digestOf(records), Observed: digestOf(seen), Wanted: digestOf(wanted) + digestOf(triggers), Plan: digestOf(plans),
	}
}

// CheckUnused refuses a saved plan that has been applied.
func (e *Engine) CheckUnused(saved Saved) error {
	if e.State.WasApplied(saved.ID) {
		return errors.New("this saved plan has already been applied; make a new one with `acq plan --out`")
	}
	return nil
}

// Claim fails unless this plan is the saved one. It uses that up.
func (p *Plan) Claim(saved Saved) error {
	now, then := p.digests(), saved.Digests
	var moved []string
	for _, part := range []struct {
		what string
		same bool
	}{
		{project.FileName + " or " + project.LocalFileName, now.File == then.File}, {project.LockFileName, now.Lock == then.Lock},
		{"acq's state", now.State == then.State}, {"a sandbox", now.Observed == then.Observed},
		{"a variable, kit, trigger or secret", now.Wanted == then.Wanted || now.File != then.File || now.Lock != then.Lock},
	} {
		if !part.same {
			moved = append(moved, part.what)
		}
	}
	if len(moved) == 0 && now != then {
		moved = []string{"acq, its drivers or a clone"}
	}
	if err := errors.Join(p.engine.CheckUnused(saved), p.CheckGrants()); err != nil {
		return err
	}
	if len(moved) > 0 {
		return fmt.Errorf("this saved plan is stale, and nothing was applied; make a new one. Changed since it was made: %s", strings.Join(moved, "; "))
	}
	return p.engine.State.MarkApplied(saved.ID)
}

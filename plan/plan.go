// Package plan compares what is wanted with what is recorded and observed. It does no I/O:
// equal inputs give equal plans.
package plan

import (
	"slices"

	"acq/drivers"
	"acq/kits"
	"acq/spec"
	"acq/state/record"
)

// Goal is what a command asks for.
type Goal int

// The goals. Only Converge and Destroy look at the file; the others work from the record.
const (
	// Converge makes the sandbox equal to its block.
	Converge Goal = iota
	// Start boots and heals.
	Start
	Restart
	Stop
	// Rotate gives a running sandbox its secrets' present values, and does nothing else.
	Rotate
	// Destroy deletes the sandbox with all its data.
	Destroy
	Snapshot
	Restore
)

// Input is all that is known of one sandbox.
type Input struct {
	Name string
	Goal Goal
	// Replace asks for a recreate.
	Replace bool
	// Force gives up what cannot be kept: work in a clone that is deleted, and the kept paths of an instance that cannot be read.
	Force bool
	// Snapshot names the one to take, if any. Full refuses a disk one.
	Snapshot string
	Full     bool
	// From is what [Restore] brings back.
	From *record.Snapshot
	// Wanted is nil when the file has no such block.
	Wanted *Wanted
	// Record is nil for a new sandbox. It has another name when the sandbox is being moved.
	Record *record.Sandbox
	// Seen is the observation of the record's instance.
	Seen drivers.Observation
	// Unrecorded names an instance that was made for this sandbox and that no record owns.
	Unrecorded string
	// Clones are those that Wanted has.
	Clones []CloneState
	// Unfetched describes, for [Destroy], the work that only the sandbox's clones hold.
	Unfetched []string

	// Capabilities are those of the chosen driver, and Alternatives those of the other usable ones.
	Capabilities drivers.Capabilities
	Alternatives []drivers.Capabilities
}

// Wanted is a sandbox with what this machine adds to it.
type Wanted struct {
	spec.Sandbox
	Secrets record.Secrets
	Tunnel  bool
}

// Action is what happens to a sandbox.
type Action string

// The actions, from the weakest.
const (
	None     Action = "none"
	Create   Action = "create"
	Heal     Action = "heal"
	Apply    Action = "apply"
	Recreate Action = "recreate"
	Remove   Action = "destroy"
)

// Cause says where a change comes from.
type Cause string

// The causes.
const (
	Config Cause = "config"
	Lock   Cause = "lock"
	Drift  Cause = "drift"
)

// A Change is one difference. From is empty for an addition, and To for a removal.
type Change struct {
	Path     string
	From, To string
	// Detail describes a change that has no two values.
	Detail string
	Cause  Cause
	// Effect is what making the change takes. It is zero when only the record changes.
	Effect drivers.Effect
}

// A Sandbox is the plan for one sandbox.
type Sandbox struct {
	Name      string
	Driver    string
	Isolation spec.Isolation
	Action    Action
	Changes   []Change
	Steps     []Step
	// Notes go with the changes. Warnings are shown even when there are none.
	Notes    []string
	Warnings []string
	// EndsSessions says that somebody has a command running that the steps would end.
	EndsSessions bool
	// Problems are the reasons why there can be no plan.
	Problems []string
}

// StepKind is one of the things that the engine can do.
type StepKind string

// The kinds of step. From StepCreateNext, StepRebuild or StepCreateFrom until StepSwitch, steps act on the replacement.
const (
	StepRename        StepKind = "rename"
	StepDiscardNext   StepKind = "discard_next"
	StepCreate        StepKind = "create"
	StepCreateNext    StepKind = "create_next"
	StepRebuild       StepKind = "rebuild"
	StepCreateFrom    StepKind = "create_from_snapshot"
	StepSnapshot      StepKind = "snapshot"
	StepClone         StepKind = "clone"
	StepCheckClones   StepKind = "check_clones"
	StepDeleteIfEmpty StepKind = "delete_if_empty"
	StepStart         StepKind = "start"
	StepUpdate        StepKind = "update"
	StepProvision     StepKind = "provision"
	StepStop          StepKind = "stop"
	StepSave          StepKind = "save"
	StepRestore       StepKind = "restore"
	StepSwitch        StepKind = "switch"
	StepRetire        StepKind = "retire"
	StepRemove        StepKind = "remove"
	StepDelete        StepKind = "delete"
	StepRecord        StepKind = "record"
)

// A Step is one unit of an apply, which is journalled when it ends.
type Step struct {
	Kind StepKind
	// Work is what StepProvision does in a guest that is already running.
	// After a boot it is nil, since it depends on what the guest then holds: see [KitWork].
	Work []kits.Work
	// Paths are what StepSave copies, and Skip the mounts that it leaves out.
	// For StepCreateNext they are what the replacement gets of the old disk, from the driver itself if Direct is set.
	Paths, Skip []string
	Direct      bool
	// WhyNotFull is empty when StepSnapshot takes a full one.
	WhyNotFull string
}

// String says what the step does.
func (s Step) String() string {
	return map[StepKind]string{
		StepRename:        "rename",
		StepDiscardNext:   "remove an unfinished replacement",
		StepCreate:        "create",
		StepCreateNext:    "create the replacement",
		StepRebuild:       "create the replacement from its disk",
		StepCreateFrom:    "create an instance from the snapshot",
		StepSnapshot:      "take a snapshot",
		StepClone:         "set up the clone and its remote",
		StepCheckClones:   "look for new work in the clone",
		StepDeleteIfEmpty: "drop its record, if it had nothing to keep",
		StepStart:         "start",
		StepUpdate:        "update in place",
		StepProvision:     "run kits",
		StepStop:          "stop",
		StepSave:          "copy kept paths to the host",
		StepRestore:       "copy kept paths back",
		StepSwitch:        "switch to the replacement",
		StepRetire:        "retire the instance",
		StepRemove:        "remove the old instance",
		StepDelete:        "delete volumes and kept paths",
		StepRecord:        "record",
	}[s.Kind]
}

// Has reports whether the plan holds a step of any of these kinds.
func (s *Sandbox) Has(kinds ...StepKind) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return slices.Contains(kinds, step.Kind) })
}

// Boots reports whether the plan boots an instance with the wanted machine.
func (s *Sandbox) Boots() bool {
	return s.Has(StepCreate, StepCreateNext, StepRebuild, StepCreateFrom, StepStart)
}

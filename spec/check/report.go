package check

import (
	"slices"

	"acq/spec/diag"
	"acq/spec/reach"
)

// A Report is all that a check found. Its text comes from the files, and must be shown as text.
type Report struct {
	// Project is its folder, from the top of the repository.
	Project          string
	Errors, Warnings []Finding
	// Diagnostics holds Errors with their excerpts.
	Diagnostics *diag.List
	// Base is nil unless reach was compared. Sandboxes are those whose reach changed.
	Base        *Base
	Sandboxes   []Sandbox
	FailOnWiden bool
	// Outdated is nil unless the pins' sources were asked.
	Outdated []Pin
}

// A Place is a file, from the top of the repository, and a line. Either may be unknown.
type Place struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// A Finding is an error or a warning.
type Finding struct {
	Summary string `json:"summary"`
	Detail  string `json:"detail"`
	Place
}

// A Base is the revision that was compared with.
type Base struct {
	Ref    string `json:"ref"`
	Commit string `json:"commit"`
}

// A Sandbox is how one sandbox's reach changed.
type Sandbox struct {
	Name    string   `json:"name"`
	Changes []Change `json:"changes"`
}

// A Change has host paths as a file would write them.
type Change struct {
	reach.Change
	Place
}

// A Pin is a lockfile entry that acq lock --upgrade would move.
type Pin struct {
	Kind   string `json:"kind"`
	Key    string `json:"key"`
	Change string `json:"change"`
	Place
}

// Widened counts the sandboxes that reach more than at the base.
func (r Report) Widened() (count int) {
	for _, sandbox := range r.Sandboxes {
		if slices.ContainsFunc(sandbox.Changes, func(change Change) bool { return change.Effect == reach.Widens }) {
			count++
		}
	}
	return count
}

// Passed reports whether the check succeeded.
func (r Report) Passed() bool { return len(r.Errors) == 0 && (!r.FailOnWiden || r.Widened() == 0) }

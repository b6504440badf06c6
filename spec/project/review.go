package project

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"acq/spec/diag"
	"acq/spec/hclfile"
	"acq/spec/hostpath"
	"acq/spec/lockfile"
)

// A review is a reading that gives the same result on any machine: it sees a repository's files and no others,
// and leaves out sandbox.local.hcl. Its sandboxes are for comparing, and cannot be applied.
type review struct {
	tree hostpath.Tree
	// past reads an earlier revision, which lacks what was never committed and cannot be put right.
	past bool
	// pinsOnly leaves git kits unread.
	pinsOnly bool
	// unset are the variables of an earlier revision that have no value.
	unset []string
	// faults are the errors after which the sandboxes still have a meaning.
	faults, warnings []diag.Problem
}

func (r *review) warn(at hcl.Range, summary, detail string, args ...any) {
	r.warnings = append(r.warnings, diag.Problem{At: at, Summary: summary, Detail: fmt.Sprintf(detail, args...)})
}

// A Reviewed project is one that was read from a tree.
type Reviewed struct {
	// Project is nil if the files are not valid.
	*Project
	// Errors is never nil.
	Errors   *Diagnostics
	Warnings []diag.Problem

	loader *loader
	places map[string]map[mention]hcl.Range
}

func (r *review) read(ctx context.Context, o Options) (*Reviewed, error) {
	o.IgnoreLocal, o.LocalPins, o.HasImage, o.Prune = true, nil, nil, true
	l, err := newLoader(o, r)
	if err != nil {
		return nil, err
	}
	project, err := l.load(ctx)
	problems, invalid := errors.AsType[*Diagnostics](err)
	if err != nil && !invalid {
		return nil, err
	} else if !invalid {
		problems = l.problems
	}
	return &Reviewed{Project: project, Errors: problems, Warnings: r.warnings, loader: l, places: map[string]map[mention]hcl.Range{}}, nil
}

// Review checks the project in o.Dir as tree holds it: its format, its validity, that acq lock would
// change nothing, and its kits' hashes. Unless o.Locked is set, it also fetches the kits that lack a pin.
// drivers are the names that a sandbox may choose from.
func Review(ctx context.Context, o Options, tree hostpath.Tree, drivers []string) (*Reviewed, error) {
	r := &review{tree: tree}
	reviewed, err := r.read(ctx, o)
	if err != nil {
		return nil, err
	}
	if reviewed.loader.root != nil {
		reviewed.loader.checkDrivers(drivers)
	}
	// Finding a place evaluates again, and must add nothing to what is reported.
	reviewed.Errors = reviewed.Errors.Clone()
	for _, fault := range r.faults {
		reviewed.Errors.Add(fault)
	}
	if reviewed.Project != nil {
		for _, change := range reviewed.lockChanges {
			if change.Sign == lockfile.Dropped {
				reviewed.Errors.Addf(reviewed.EntryPlace(change.Entry), staleLock, "Nothing uses the entry %s. %s", change.Entry, runLock)
			}
		}
	}
	return reviewed, nil
}

// ReviewPast reads an earlier revision of the project. What it cannot read of a kit is a warning, and counts as nothing.
func ReviewPast(ctx context.Context, o Options, tree hostpath.Tree) (*Reviewed, error) {
	o.Locked = false
	return (&review{tree: tree, past: true}).read(ctx, o)
}

// Outdated returns what acq lock --upgrade would do to the pins that the lockfile has.
func Outdated(ctx context.Context, o Options, tree hostpath.Tree) ([]lockfile.Change, error) {
	o.Locked, o.Upgrade, o.UpgradeOnly = true, true, nil
	reviewed, err := (&review{tree: tree, pinsOnly: true}).read(ctx, o)
	if err != nil {
		return nil, err
	} else if reviewed.Project == nil {
		return nil, reviewed.Errors
	}
	return slices.DeleteFunc(reviewed.lockChanges, func(change lockfile.Change) bool { return change.Sign != lockfile.Moved }), nil
}

// checkFormat reports the first line that acq fmt would change.
func (r *review) checkFormat(file hclfile.File, raw []byte) {
	formatted := file.Formatted(raw)
	if bytes.Equal(raw, formatted) {
		return
	}
	same := 0
	for same < min(len(raw), len(formatted)) && raw[same] == formatted[same] {
		same++
	}
	r.faults = append(r.faults, diag.Problem{
		At: lineOf(FileName, bytes.Count(raw[:same], []byte("\n"))+1), Summary: "File is not formatted", Detail: "Run acq fmt, and commit the file.",
	})
}

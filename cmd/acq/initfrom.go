package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"acq/apply"
	"acq/cmd/flagspec"
	"acq/cmd/view"
	"acq/kits/textfile"
	"acq/spec"
	"acq/spec/diag"
	"acq/spec/lockfile"
	"acq/spec/project"
	"acq/state/record"
)

const fromHeader = `# acq keeps sandboxes equal to this file: "acq plan" shows what differs, and
# "acq apply" closes the gap. Commit it, and sandbox.lock.hcl beside it.

`

// initFrom writes the file that a sandbox's flags stand for, and hands the sandbox to it. It may be repeated after a crash.
func (a *app) initFrom(ctx context.Context, name string) error {
	engine, r, err := a.recordToDeclare(ctx, name)
	if err != nil {
		return err
	}
	dir := r.Project
	options, err := a.optionsFor(engine, dir, &fileFlags{})
	if err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(dir, project.FileName)); err == nil {
		if err := project.Validate(ctx, options); err != nil {
			return err
		}
	}
	var kept, keptPins []string
	if len(r.Flags.Pins) > 0 {
		err = createOrEdit(dir, project.LockFileName, r.Flags.Pins, func(text []byte) (joined []byte, err error) {
			joined, keptPins, err = addPins(text, r.Flags.Pins)
			return joined, err
		})
	}
	if err == nil && project.Survey(options).Declares(name) {
		kept = []string{"sandbox." + name}
	} else if blocks := flagspec.Text(name, r.Flags); err == nil {
		err = createOrEdit(dir, project.FileName, append([]byte(fromHeader), blocks...), func(text []byte) (joined []byte, err error) {
			joined, kept, err = flagspec.Append(text, blocks)
			return joined, err
		})
	}
	if err == nil && r.Instance == nil {
		err = a.grantUnbuilt(ctx, engine, r)
	}
	if err == nil {
		err = engine.SetFlags(ctx, dir, name, nil)
	}
	if err != nil {
		return err
	}
	fmt.Printf("%s now declares sandbox.%s, and has the grants that its flags stood for.\n", view.Line(filepath.Join(dir, project.FileName)), name)
	if kept = append(kept, keptPins...); len(kept) > 0 {
		fmt.Printf("The file's own %s was kept; `acq plan` shows whether that changes the sandbox.\n", strings.Join(kept, ", "))
	}
	if err := os.Chdir(dir); err != nil {
		return err
	}
	return ignoreLocalFile()
}

// grantUnbuilt gives the grants of a sandbox that has no instance to tell them.
func (a *app) grantUnbuilt(ctx context.Context, engine *apply.Engine, r *record.Sandbox) error {
	// These would be fetched, and bring nothing that flags stand for.
	plain := *r.Flags
	plain.Agent, plain.Image, plain.DefaultKits, plain.ProviderKits, plain.ExtraKits, plain.Kits = spec.Shell, "", nil, nil, nil, nil
	options, err := a.flagOptions(engine, r.Project, r.Name, &plain)
	if err != nil {
		return err
	}
	file, err := project.Load(ctx, options)
	if err != nil {
		return withoutFile(err)
	}
	needed, err := engine.NeededGrants(ctx, file)
	if err != nil {
		return err
	}
	for _, source := range slices.Concat(r.Flags.ProviderKits, r.Flags.ExtraKits, r.Flags.Kits) {
		if filepath.IsAbs(source) {
			needed = append(needed, spec.Grant{Kind: spec.GrantRead, Subject: source})
		}
	}
	return engine.GrantTyped(ctx, r, append(needed, spec.Grant{Kind: spec.GrantSSHAgent}))
}

// recordToDeclare returns a record with flags, which it imports if only the bash tool has the sandbox.
func (a *app) recordToDeclare(ctx context.Context, name string) (*apply.Engine, *record.Sandbox, error) {
	engine, err := a.engine()
	if err != nil {
		return nil, nil, err
	}
	var dir string
	if noted := a.unimported(engine, name); len(noted) > 0 && !a.hasRecordHere(engine, name) {
		dir, err = a.importFromBash(ctx, engine, noted)
	} else {
		_, dir, err = a.locate(name)
	}
	if err != nil {
		return nil, nil, err
	}
	r, err := engine.State.Read(dir, name)
	switch {
	case r == nil:
		_, err = engine.Record(dir, name)
	case r.Flags == nil:
		err = fmt.Errorf("sandbox.%s is declared in %s already", name, filepath.Join(dir, project.FileName))
	}
	return engine, r, err
}

func (a *app) hasRecordHere(engine *apply.Engine, name string) bool {
	here, _ := realWorkdir() // Then there is no record.
	found, _ := engine.State.Read(here, name)
	return found != nil
}

// createOrEdit writes a new file, or edits the one that is there and keeps its line ends.
func createOrEdit(dir, name string, fresh []byte, edit func(text []byte) ([]byte, error)) error {
	if err := appendFile(filepath.Join(dir, name), os.O_EXCL, fresh); !errors.Is(err, os.ErrExist) {
		return err
	}
	_, err := editFile(dir, name, true, func(raw []byte) ([]byte, error) {
		text, err := textfile.Source(raw)
		if err == nil {
			text, err = edit(text)
		}
		return textfile.Restore(text, raw), err
	})
	return err
}

// addPins moves none of a lockfile's own, and lists those that differ.
func addPins(text, pins []byte) (joined []byte, differing []string, err error) {
	if joined, differing, err = flagspec.Append(text, pins); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", project.LockFileName, err)
	}
	var problems diag.List
	lock, _, _ := lockfile.Parse(project.LockFileName, joined, &problems)
	return lock.Encode(), differing, problems.Err()
}

package state

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"acq/spec"
	"acq/state/jsonfile"
)

const consentFormat = 1

// Machine is the scope of the grants that hold for every project.
const Machine = "this machine"

type grantsFile struct {
	FormatVersion int          `json:"format_version"`
	Scope         string       `json:"scope"`
	Grants        []spec.Grant `json:"grants"`
}

func (s Store) grantsFile(scope string) string {
	return filepath.Join(s.Dir, "grants", hashed(scope)+".json")
}

// Grants returns what the user has granted in a scope, sorted. A project's scope is shared by its worktrees.
func (s Store) Grants(scope string) ([]spec.Grant, error) {
	var file grantsFile
	if err := jsonfile.Read(s.grantsFile(scope), consentFormat, &file); !errors.Is(err, os.ErrNotExist) {
		return file.Grants, err
	}
	return nil, nil
}

// ChangeGrants gives some grants and revokes others.
func (s Store) ChangeGrants(ctx context.Context, scope string, give, revoke []spec.Grant) error {
	unlock, err := lockFile(ctx, filepath.Join(s.Dir, "grants", "lock"), func() {})
	if err != nil {
		return err
	}
	defer unlock()
	grants, err := s.Grants(scope)
	if err != nil {
		return err
	}
	grants = slices.DeleteFunc(append(grants, give...), func(g spec.Grant) bool { return slices.Contains(revoke, g) })
	return jsonfile.Write(s.grantsFile(scope), grantsFile{consentFormat, scope, spec.SortGrants(grants)})
}

type pinsFile struct {
	FormatVersion int    `json:"format_version"`
	Pins          []byte `json:"pins"`
}

func (s Store) pinsFile(project string) string {
	return filepath.Join(s.Dir, "pins", hashed(project)+".json")
}

// LocalPins returns the pins of what a project's sandbox.local.hcl adds.
func (s Store) LocalPins(project string) ([]byte, error) {
	var file pinsFile
	if err := jsonfile.Read(s.pinsFile(project), consentFormat, &file); !errors.Is(err, os.ErrNotExist) {
		return file.Pins, err
	}
	return nil, nil
}

// SaveLocalPins replaces what [Store.LocalPins] returns.
func (s Store) SaveLocalPins(project string, pins []byte) error {
	if current, err := s.LocalPins(project); err != nil || slices.Equal(current, pins) {
		return err
	}
	return jsonfile.Write(s.pinsFile(project), pinsFile{consentFormat, pins})
}

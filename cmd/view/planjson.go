package view

import (
	"io"
	"strconv"

	"acq/drivers"
	"acq/plan"
	"acq/spec"
)

type planDocument struct {
	FormatVersion int               `json:"format_version"`
	Sandboxes     []sandboxDocument `json:"sandboxes"`
	Grants        []spec.Grant      `json:"grants"`
	LockChanges   []string          `json:"lock_changes,omitempty"`
	Warnings      []string          `json:"warnings,omitempty"`
}

type sandboxDocument struct {
	Name      string           `json:"name"`
	Driver    string           `json:"driver"`
	Isolation spec.Isolation   `json:"isolation"`
	Action    plan.Action      `json:"action"`
	Changes   []changeDocument `json:"changes"`
	Steps     []stepDocument   `json:"steps"`
	Notes     []string         `json:"notes,omitempty"`
	Warnings  []string         `json:"warnings,omitempty"`
}

type changeDocument struct {
	Path           string     `json:"path"`
	From           *string    `json:"from"`
	To             *string    `json:"to"`
	Cause          plan.Cause `json:"cause"`
	ForcesRecreate bool       `json:"forces_recreate"`
	Detail         string     `json:"detail,omitempty"`
}

type stepDocument struct {
	Kind        plan.StepKind `json:"kind"`
	Description string        `json:"description"`
}

// JSON writes the plan for programs.
func (p Plan) JSON(w io.Writer) error {
	document := planDocument{1, []sandboxDocument{}, append([]spec.Grant{}, p.Grants...), p.LockChanges, p.Warnings}
	for _, s := range p.Sandboxes {
		sandbox := sandboxDocument{s.Name, s.Driver, s.Isolation, s.Action, []changeDocument{}, []stepDocument{}, s.Notes, s.Warnings}
		for _, c := range s.Changes {
			sandbox.Changes = append(sandbox.Changes, changeDocument{c.Path, value(c.From), value(c.To), c.Cause, c.Effect == drivers.Recreate, c.Detail})
		}
		for _, step := range s.Steps {
			sandbox.Steps = append(sandbox.Steps, stepDocument{step.Kind, step.String()})
		}
		document.Sandboxes = append(document.Sandboxes, sandbox)
	}
	return JSON(w, document)
}

// value is null for an absent side of a change, and drops the quotes that the text form has.
func value(text string) *string {
	if text == "" {
		return nil
	}
	if plain, err := strconv.Unquote(text); err == nil && text[0] == '"' {
		return &plain
	}
	return &text
}

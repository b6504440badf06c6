package view

import (
	"strings"
	"testing"

	"acq/plan"
	"acq/spec"
)

func TestOnlyAnEmptyPlanSaysNoChanges(t *testing.T) {
	settled, grants := []plan.Sandbox{{Name: "dev", Action: plan.None}}, []spec.Grant{{Kind: spec.GrantSSHAgent}}
	for want, p := range map[string]Plan{
		"No changes.": {Sandboxes: settled, Warnings: []string{"a warning"}},
		"Plan: 1 lockfile entry to write. No sandbox changes.":                    {Sandboxes: settled, LockChanges: []string{"+ a"}},
		"Plan: 1 grant to give. No sandbox changes.":                              {Sandboxes: settled, Grants: grants},
		"Plan: 2 lockfile entries to write, 1 grant to give. No sandbox changes.": {LockChanges: []string{"+ a", "+ b"}, Grants: grants},
	} {
		var text, markdown strings.Builder
		if err := p.Text(&text, false); err != nil || !strings.HasSuffix(text.String(), "\n"+want+"\n") {
			t.Errorf("want %s, got %v:\n%s", want, err, &text)
		}
		if err := p.Markdown(&markdown); err != nil || !strings.Contains(markdown.String(), "**"+want+"**") {
			t.Errorf("want %s, got %v:\n%s", want, err, &markdown)
		}
	}
}

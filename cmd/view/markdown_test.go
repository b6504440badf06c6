package view_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"acq/cmd/view"
	"acq/plan"
	"acq/spec"
)

func TestAPlanInMarkdownKeepsTextAsText(t *testing.T) {
	const markup = "```\n# <b>@team</b> | [a](b)"
	var got strings.Builder
	err := view.Plan{
		Sandboxes: []plan.Sandbox{
			{Name: "dev", Action: plan.Apply, Changes: []plan.Change{{Path: "env.A", To: markup}}},
			{Name: "idle", Action: plan.None, Warnings: []string{markup}},
		},
		Grants: []spec.Grant{{Kind: spec.GrantSocket, Subject: "/run/a`"}},
	}.Markdown(&got)
	want := strings.ReplaceAll(`### acq plan

**Plan: 0 to create, 0 to heal, 1 to apply, 0 to recreate, 0 to destroy.**

''''diff
~ sandbox.dev will be updated in place
+ env.A  '''\n# <b>@team</b> | [a](b)
''''

#### Warnings

- '''' sandbox.idle: '''\n# <b>@team</b> | [a](b) ''''

#### New grants, which only the user can give

- '' socket /run/a' ''

`, "'", "`")
	if diff := cmp.Diff(want, got.String()); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

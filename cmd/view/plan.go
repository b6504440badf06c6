package view

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"acq/drivers"
	"acq/plan"
	"acq/spec"
)

// A Plan is all that `acq plan` shows.
type Plan struct {
	Sandboxes []plan.Sandbox
	Grants    []spec.Grant
	// LockChanges are the entries that the lockfile lacks.
	LockChanges []string
	// Warnings are about no one sandbox.
	Warnings []string
}

type mark struct{ sign, style, verb string }

func markOf(action plan.Action) mark {
	return map[plan.Action]mark{
		plan.Create:   {"+", green, "created"},
		plan.Heal:     {"!", cyan, "healed"},
		plan.Apply:    {"~", yellow, "updated in place"},
		plan.Recreate: {"-/+", red, "recreated"},
		plan.Remove:   {"-", red, "destroyed"},
	}[action]
}

// Text writes the plan for people.
func (p Plan) Text(to io.Writer, color Color) error {
	w := bufio.NewWriter(to)
	for _, sandbox := range p.Sandboxes {
		if sandbox.Action != plan.None {
			writeSandbox(w, color, sandbox)
		}
	}
	Warnings(w, color, p.Sandboxes)
	for _, warning := range p.Warnings {
		fmt.Fprintln(w, color.paint(yellow, "Warning:"), Line(warning))
	}
	if len(p.LockChanges) > 0 {
		fmt.Fprintln(w, "The lockfile will change:")
		for _, change := range p.LockChanges {
			fmt.Fprintln(w, "  "+Line(change))
		}
		fmt.Fprintln(w)
	}
	if len(p.Grants) > 0 {
		fmt.Fprintln(w, color.paint(bold, "New grants, which only you can give:"))
		Grants(w, p.Grants)
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, p.summary())
	return w.Flush()
}

func (p Plan) summary() string {
	counts := map[plan.Action]int{}
	for _, sandbox := range p.Sandboxes {
		counts[sandbox.Action]++
	}
	if counts[plan.None] < len(p.Sandboxes) {
		return fmt.Sprintf("Plan: %d to create, %d to heal, %d to apply, %d to recreate, %d to destroy.",
			counts[plan.Create], counts[plan.Heal], counts[plan.Apply], counts[plan.Recreate], counts[plan.Remove])
	}
	var rest []string
	if len(p.LockChanges) > 0 {
		rest = append(rest, count(len(p.LockChanges), "lockfile entry", "lockfile entries")+" to write")
	}
	if len(p.Grants) > 0 {
		rest = append(rest, count(len(p.Grants), "grant", "grants")+" to give")
	}
	if len(rest) == 0 {
		return "No changes."
	}
	return "Plan: " + strings.Join(rest, ", ") + ". No sandbox changes."
}

// Warnings writes what the user should hear of, whether or not anything changes.
func Warnings(w io.Writer, color Color, sandboxes []plan.Sandbox) {
	for _, sandbox := range sandboxes {
		for _, warning := range sandbox.Warnings {
			fmt.Fprintf(w, "%s sandbox.%s: %s\n", color.paint(yellow, "Warning:"), sandbox.Name, Line(warning))
		}
	}
}

// Grants writes one grant on each line.
func Grants(w io.Writer, grants []spec.Grant) {
	for _, grant := range grants {
		fmt.Fprintln(w, "  "+Line(grant.String()))
	}
}

func writeSandbox(w io.Writer, color Color, sandbox plan.Sandbox) {
	// A kit may have thousands of files. Every other change is always shown.
	const linesPerKit = 10
	m := markOf(sandbox.Action)
	var driver string
	if sandbox.Driver != "" {
		driver = fmt.Sprintf(" (%s: %s)", sandbox.Driver, sandbox.Isolation)
	}
	fmt.Fprintf(w, "%s %s will be %s%s\n", color.paint(m.style, fmt.Sprintf("%3s", m.sign)), color.paint(bold, "sandbox."+sandbox.Name), m.verb, driver)
	width := 0
	for _, change := range sandbox.Changes {
		width = max(width, len(change.Path))
	}
	lines, hidden := map[string]int{}, 0
	for _, change := range sandbox.Changes {
		if lines[change.Path]++; lines[change.Path] > linesPerKit && strings.HasPrefix(change.Path, "kit.") {
			hidden++
			continue
		}
		m, text := describe(change)
		if change.Effect == drivers.Recreate {
			text += color.paint(red, "  # forces recreate")
		}
		fmt.Fprintf(w, "      %s %-*s  %s\n", color.paint(m.style, m.sign), width, Line(change.Path), text)
	}
	if hidden > 0 {
		fmt.Fprintf(w, "      … and %d more changes to kits, which --json lists\n", hidden)
	}
	for _, note := range sandbox.Notes {
		fmt.Fprintf(w, "      # %s\n", Line(note))
	}
	fmt.Fprintln(w)
}

func describe(change plan.Change) (mark, string) {
	switch {
	case change.Cause == plan.Drift:
		return markOf(plan.Heal), Line(change.Detail)
	case change.Detail != "":
		return markOf(plan.Apply), Line(change.Detail)
	case change.From == "":
		return markOf(plan.Create), Line(change.To)
	case change.To == "":
		return markOf(plan.Remove), Line(change.From)
	}
	return markOf(plan.Apply), Line(change.From + " -> " + change.To)
}

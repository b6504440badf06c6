package view

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"acq/plan"
)

// In Markdown, text from a file or a kit is always code. Backslashes would stop its markup,
// but not the mentions, issue numbers and bare addresses that a forge turns into links.

// fence returns a run of backticks that is longer than any in text.
func fence(text string, least int) string {
	run := 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// codeSpan is for use in a paragraph, a heading or a list, and not in a table, where | would end it.
func codeSpan(text string) string {
	text = Line(text)
	marks := fence(text, 1)
	if len(marks) > 1 || text == "" {
		text = " " + text + " "
	}
	return marks + text + marks
}

func codeBlock(language, text string) string {
	text = strings.TrimRight(Clean(text), "\n")
	marks := fence(text, 3)
	return marks + language + "\n" + text + "\n" + marks + "\n\n"
}

// Markdown writes the plan for a pull request or a job's summary.
func (p Plan) Markdown(to io.Writer) error {
	w := bufio.NewWriter(to)
	fmt.Fprintf(w, "### acq plan\n\n**%s**\n\n", p.summary())

	var warnings, grants []string
	for _, sandbox := range p.Sandboxes {
		for _, warning := range sandbox.Warnings {
			warnings = append(warnings, "sandbox."+sandbox.Name+": "+warning)
		}
		if sandbox.Action == plan.None {
			continue
		}
		var text, diff strings.Builder
		writeSandbox(&text, false, sandbox)
		// A forge colours a line by its first character.
		for line := range strings.Lines(text.String()) {
			diff.WriteString(strings.TrimLeft(line, " "))
		}
		fmt.Fprint(w, codeBlock("diff", diff.String()))
	}
	for _, grant := range p.Grants {
		grants = append(grants, grant.String())
	}
	writeCodeList(w, "Warnings", warnings)
	writeCodeList(w, "The lockfile will change", p.LockChanges)
	writeCodeList(w, "New grants, which only the user can give", grants)
	return w.Flush()
}

func writeCodeList(w io.Writer, title string, items []string) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(w, "#### %s\n\n", title)
	for _, item := range items {
		fmt.Fprintf(w, "- %s\n", codeSpan(item))
	}
	fmt.Fprintln(w)
}

package view

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"acq/apply"
)

func reportTwoSandboxes(p *Progress) {
	p.Report(apply.Event{Sandbox: "a", Text: strings.Repeat("long ", 60)})
	p.Report(apply.Event{Sandbox: "b", Text: "create"})
	p.Say("a note")
	p.Report(apply.Event{Sandbox: "a", Kind: apply.Succeeded, Text: "created"})
	p.Report(apply.Event{Sandbox: "b", Kind: apply.Failed, Text: "failed"})
}

func TestProgressLeavesOnlyResultsOnATerminal(t *testing.T) {
	for _, columns := range []int{80, 200} {
		var output strings.Builder
		reportTwoSandboxes(&Progress{To: &output, Size: func() (int, int) { return columns, 24 }})
		var screen []string
		widest, erase := 0, regexp.MustCompile(`^\r\x1b\[(\d)A\x1b\[J`)
		for line := range strings.Lines(output.String()) {
			if up := erase.FindStringSubmatch(line); up != nil {
				screen = screen[:len(screen)-int(up[1][0]-'0')]
			}
			screen = append(screen, strings.TrimSpace(Clean(line)))
			widest = max(widest, utf8.RuneCountInString(screen[len(screen)-1]))
		}
		got := strings.Join(screen, "\n")
		if !regexp.MustCompile(`^a note\nsandbox.a: created in \S+\nsandbox.b: failed in \S+$`).MatchString(got) || widest != columns-1 {
			t.Errorf("at %d columns the widest line had %d, and this is left:\n%s", columns, widest, got)
		}
	}
}

func TestProgressIsPlainLinesInAPipe(t *testing.T) {
	var output strings.Builder
	reportTwoSandboxes(&Progress{To: &output})
	if got := output.String(); strings.ContainsAny(got, "\r\x1b…") || strings.Count(got, "\n") != 5 {
		t.Errorf("got %q", got)
	}
}

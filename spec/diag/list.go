// Package diag collects errors that have a place in a file, and prints them with an excerpt.
package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// maxProblems keeps a generated or damaged file from flooding the terminal.
const maxProblems = 100

// A Problem is one error.
type Problem struct {
	// At is zero for an error with no place, and has only a file name for one about a whole file.
	At      hcl.Range
	Summary string
	// Detail gives the cause and the fix.
	Detail string
	// Within names the block or instance that was being read.
	Within string
}

// A List holds every error found in one reading of a project. Its zero value is empty.
type List struct {
	problems []Problem
	dropped  bool
	sources  map[string][]byte
}

// AddSource supplies the text from which excerpts of a file are taken.
func (l *List) AddSource(filename string, text []byte) {
	if l.sources == nil {
		l.sources = map[string][]byte{}
	}
	l.sources[filename] = text
}

// Clone returns a list that grows apart from l.
func (l *List) Clone() *List {
	return &List{problems: slices.Clone(l.problems), dropped: l.dropped, sources: l.sources}
}

// Text returns what is written in a range.
func (l *List) Text(at hcl.Range) string { return string(at.SliceBytes(l.sources[at.Filename])) }

// Add records a problem once, however many instances of a block have it.
func (l *List) Add(p Problem) {
	p.Detail = strings.TrimSpace(p.Detail)
	switch {
	case l.dropped, slices.ContainsFunc(l.problems, func(q Problem) bool { return q.At == p.At && q.Summary == p.Summary && q.Detail == p.Detail }):
	case len(l.problems) == maxProblems:
		l.dropped = true
	default:
		l.problems = append(l.problems, p)
	}
}

// Addf records a problem from its parts.
func (l *List) Addf(at hcl.Range, summary, detail string, args ...any) {
	l.Add(Problem{At: at, Summary: summary, Detail: fmt.Sprintf(detail, args...)})
}

// AddHCL records the errors of the HCL library.
func (l *List) AddHCL(diagnostics hcl.Diagnostics, within string) {
	for _, d := range diagnostics {
		p := Problem{Summary: d.Summary, Detail: d.Detail, Within: within}
		if d.Subject != nil {
			p.At = *d.Subject
		}
		l.Add(p)
	}
}

// Flooded reports that problems are being dropped.
func (l *List) Flooded() bool { return l.dropped }

// Len counts the problems.
func (l *List) Len() int { return len(l.problems) }

// Err returns the list as an error, or nil when it is empty.
func (l *List) Err() error {
	if len(l.problems) == 0 {
		return nil
	}
	return l
}

// Problems returns the problems by file and position.
func (l *List) Problems() []Problem {
	return slices.SortedStableFunc(slices.Values(l.problems), func(a, b Problem) int {
		return cmp.Or(strings.Compare(a.At.Filename, b.At.Filename), a.At.Start.Line-b.At.Start.Line, a.At.Start.Column-b.At.Start.Column)
	})
}

// Error prints every problem.
func (l *List) Error() string { return strings.TrimSuffix(l.Render(false, 0), "\n") }

// Sentence words a Go error as a problem's detail.
func Sentence(err error) string {
	text := strings.ReplaceAll(err.Error(), "\n", "; ")
	// A first word that may be a name or a path keeps its case.
	switch first, _, _ := strings.Cut(text, " "); first {
	case "a", "an", "the", "this", "there", "it":
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if !strings.HasSuffix(text, ".") && !strings.HasSuffix(text, "?") {
		text += "."
	}
	return text
}

package diag

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/mitchellh/go-wordwrap"

	"acq/kits/textfile"
)

// Render prints every problem with its excerpt. Details are wrapped at width, unless it is 0.
func (l *List) Render(color bool, width int) string {
	paint := func(code, text string) string {
		if !color {
			return text
		}
		return "\x1b[" + code + "m" + text + "\x1b[0m"
	}
	printable := newSanitizer()
	var parts []string
	// One line, however long, may hold every problem.
	lines := map[hcl.Range][]rune{}
	for _, p := range l.Problems() {
		var out strings.Builder
		fmt.Fprintf(&out, "%s %s\n", paint("1;31", "Error:"), paint("1", printable(p.Summary)))
		if p.At.Filename != "" {
			fmt.Fprintf(&out, "\n  on %s:\n", printable(p.Place()))
		}
		if line, ok := textfile.Line(l.sources[p.At.Filename], p.At.Start.Line); ok {
			at := hcl.Range{Filename: p.At.Filename, Start: hcl.Pos{Line: p.At.Start.Line}}
			if lines[at] == nil {
				lines[at] = []rune(printable(line))
			}
			text, marks := excerpt(lines[at], p)
			gutter := fmt.Sprintf("%4d: ", p.At.Start.Line)
			fmt.Fprintf(&out, "%s%s\n%*s%s\n", gutter, text, len(gutter), "", paint("31", marks))
		}
		if p.Detail != "" {
			detail := printable(shorten(p.Detail))
			if width > 0 {
				detail = wordwrap.WrapString(detail, uint(width))
			}
			fmt.Fprintf(&out, "\n%s\n", detail)
		}
		parts = append(parts, out.String())
	}
	if l.dropped {
		parts = append(parts, fmt.Sprintf("There are more errors; these are the first %d.\n", maxProblems))
	}
	return strings.Join(parts, "\n")
}

// Printable returns the problem with no credential or control character in its words, and at a bounded length.
func (p Problem) Printable() Problem {
	printable := newSanitizer()
	p.Summary, p.Detail, p.Within = printable(p.Summary), printable(shorten(p.Detail)), printable(p.Within)
	return p
}

// Place names the problem's file, line and block.
func (p Problem) Place() string {
	place := p.At.Filename
	if p.At.Start.Line > 0 {
		place += fmt.Sprintf(" line %d", p.At.Start.Line)
	}
	if p.Within != "" {
		place += ", in " + p.Within
	}
	return place
}

// excerpt cuts a long line down to the problem's surroundings, and underlines the problem.
func excerpt(line []rune, p Problem) (text, marks string) {
	const widest, lead = 160, 40
	start, end := min(max(p.At.Start.Column-1, 0), len(line)), len(line)
	if p.At.End.Line == p.At.Start.Line {
		end = min(p.At.End.Column-1, end)
	}
	if cut := start - lead; len(line) > widest && cut > 0 {
		line, start, end = append([]rune{'…'}, line[cut+1:min(len(line), cut+widest+1)]...), lead, end-cut
	}
	if len(line) > widest {
		line, end = append(line[:widest:widest], '…'), min(end, widest)
	}
	return string(line), strings.Repeat(" ", start) + strings.Repeat("^", max(end-start, 1))
}

// shorten drops the middle of a detail that quotes a huge value; the fix is at its end.
func shorten(detail string) string {
	const keep = 600
	if len(detail) <= 2*keep {
		return detail
	}
	return strings.ToValidUTF8(detail[:keep]+"…"+detail[len(detail)-keep:], "")
}

// newSanitizer returns a function that hides credentials in URLs, which would otherwise reach CI logs,
// and characters that a terminal obeys. It keeps the number of characters, so columns stay true.
func newSanitizer() func(string) string {
	credential := regexp.MustCompile(`(?i)https?://([^/\s"]+)@|://([^/\s"@]*:[^/\s"]*)@`)
	return func(text string) string {
		text = credential.ReplaceAllStringFunc(text, func(match string) string {
			scheme, user, _ := strings.Cut(match, "://")
			return scheme + "://" + strings.Repeat("*", utf8.RuneCountInString(user)-1) + "@"
		})
		return strings.Map(func(r rune) rune {
			switch {
			case r == '\t':
				return ' '
			case r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)):
				return unicode.ReplacementChar
			}
			return r
		}, text)
	}
}

// Package hclfile parses, formats and edits HCL text within acq's limits.
package hclfile

import (
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"acq/kits/textfile"
	"acq/spec/diag"
)

// A File is parsed HCL.
type File struct {
	// Text is what was parsed, and what ranges refer to: see [textfile.Source].
	Text []byte
	Body *hclsyntax.Body
}

// Parse reads a file as it was saved. After an error, the body holds what could be understood.
func Parse(filename string, raw []byte, problems *diag.List) File {
	text, ok := admit(filename, raw, problems)
	if !ok {
		return File{Body: &hclsyntax.Body{}}
	}
	file, diagnostics := hclsyntax.ParseConfig(text, filename, hcl.InitialPos)
	problems.AddHCL(explained(text, diagnostics), "")
	return File{Text: text, Body: file.Body.(*hclsyntax.Body)}
}

// explained names the cause of the first syntax error, where it is one that cannot be seen.
// The errors after it then only follow from it, and are dropped.
func explained(text []byte, diagnostics hcl.Diagnostics) hcl.Diagnostics {
	if len(diagnostics) == 0 || slices.ContainsFunc(diagnostics, func(d *hcl.Diagnostic) bool { return d.Subject == nil }) {
		return diagnostics
	}
	first := *slices.MinFunc(diagnostics, func(a, b *hcl.Diagnostic) int { return a.Subject.Start.Byte - b.Subject.Start.Byte })
	line, _ := textfile.Line(text, first.Subject.Start.Line)
	hint := textfile.Hint(line)
	if regexp.MustCompile(`<<-?\w+[ \t]+$`).MatchString(line) {
		hint = "Nothing may follow a heredoc's marker; delete the spaces at the end of this line."
	}
	if hint == "" {
		return diagnostics
	}
	first.Detail += " " + hint
	return hcl.Diagnostics{&first}
}

// ParseExpression reads one expression, such as a variable's value from the command line.
func ParseExpression(name, source string, problems *diag.List) (hclsyntax.Expression, bool) {
	text, ok := admit(name, []byte(source), problems)
	if !ok {
		return nil, false
	}
	expression, diagnostics := hclsyntax.ParseExpression(text, name, hcl.InitialPos)
	problems.AddHCL(diagnostics, "")
	return expression, !diagnostics.HasErrors()
}

func admit(filename string, raw []byte, problems *diag.List) ([]byte, bool) {
	text, err := textfile.Source(raw)
	if err != nil {
		problems.Addf(hcl.Range{Filename: filename}, "Unreadable file", "%s", diag.Sentence(err))
		return nil, false
	}
	problems.AddSource(filename, text)
	if at, err := checkLimits(text); err != nil {
		problems.Addf(hcl.Range{Filename: filename, Start: at, End: at}, "Limit exceeded", "%s", diag.Sentence(err))
		return nil, false
	}
	return text, true
}

// Format returns the file in the canonical layout, with the line ends that it had.
func Format(filename string, raw []byte) ([]byte, error) {
	var problems diag.List
	file := Parse(filename, raw, &problems)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return file.Formatted(raw), nil
}

// Formatted is [Format] for a file that was parsed from raw without an error.
func (f File) Formatted(raw []byte) []byte { return textfile.Restore(hclwrite.Format(f.Text), raw) }

// Package view shows plans, progress and listings to people and to programs.
package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"acq/kits"
)

// Clean makes text safe for a terminal. It keeps newlines and tabs, and drops
// other control characters, the colour codes that they start, and marks that reorder text.
func Clean(text string) string {
	var clean strings.Builder
	for text != "" {
		if rest, isCode := strings.CutPrefix(text, "\x1b["); isCode {
			rest = strings.TrimLeft(rest, "0123456789;:?")
			if rest != "" && rest[0] >= '@' && rest[0] <= '~' {
				text = rest[1:]
				continue
			}
		}
		r, size := utf8.DecodeRuneInString(text)
		if text = text[size:]; r == '\n' || r == '\t' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r) {
			clean.WriteRune(r)
		}
	}
	return clean.String()
}

// Line is [Clean] for text that must stay on its line and in its column.
func Line(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(Clean(text))
}

// A CleanWriter passes a stream through [Clean]. It must be closed.
type CleanWriter struct {
	To      io.Writer
	partial []byte
}

func (w *CleanWriter) Write(data []byte) (int, error) {
	const longestLine = 64 << 10
	w.partial = append(w.partial, data...)
	end := bytes.LastIndexByte(w.partial, '\n') + 1
	if len(w.partial) > end+longestLine {
		end = len(w.partial)
	}
	_, err := io.WriteString(w.To, Clean(string(w.partial[:end])))
	w.partial = append(w.partial[:0], w.partial[end:]...)
	return len(data), err
}

// Close writes a last line that has no end.
func (w *CleanWriter) Close() error {
	if len(w.partial) == 0 {
		return nil
	}
	_, err := w.Write([]byte("\n"))
	return err
}

// Table writes rows in aligned columns.
func Table(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// JSON writes one value on one line.
func JSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// List writes items as a JSON array, or as a table with a row for each.
func List[T any](w io.Writer, asJSON bool, items []T, header []string, row func(T) []string) error {
	if asJSON {
		return JSON(w, append([]T{}, items...))
	}
	rows := [][]string{header}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return Table(w, rows)
}

// Size gives a size for people, rounded.
func Size(size kits.Size) string {
	value, unit := float64(size)/1024, 0
	for ; value >= 1000 && unit < 3; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%.3g%c", value, "KMGT"[unit])
}

// Color says whether a stream takes colour.
type Color bool

// The terminal's codes for styles.
const (
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

func (c Color) paint(style, text string) string {
	if !c {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// Error writes a failure.
func Error(w io.Writer, color Color, err error) {
	fmt.Fprintln(w, color.paint(red, "Error:"), Clean(err.Error()))
}

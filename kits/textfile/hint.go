package textfile

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

// Line returns a line of text, counted from 1, without its end.
func Line(text []byte, number int) (string, bool) {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return strings.TrimSuffix(string(line), "\n"), true
		}
	}
	return "", false
}

// Hint names a likely cause of a syntax error on a line, of those that a parser's message does not reveal.
// It is a sentence, or empty.
func Hint(line string) string {
	for _, marker := range []string{"<<<<<<<", "=======", ">>>>>>>"} {
		if strings.HasPrefix(line, marker) {
			return "This line is left from a merge conflict; resolve the conflict."
		}
	}
	for _, r := range line {
		switch {
		case r > unicode.MaxASCII && (unicode.IsSpace(r) || unicode.Is(unicode.Cf, r)):
			return fmt.Sprintf("This line holds the invisible character %U, as pasted text often does; delete it, or type a plain space.", r)
		case strings.ContainsRune("“”‘’", r):
			return fmt.Sprintf("This line holds the curly quote %c; type a straight one.", r)
		}
	}
	return ""
}

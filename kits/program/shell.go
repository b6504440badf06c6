package program

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Quote makes any text one word of the shell. The result is UTF-8, as some transports demand.
func Quote(text string) string {
	word := []byte{'\''}
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\'':
			word = append(word, `'\''`...)
		case r == utf8.RuneError && size == 1:
			word = fmt.Appendf(word, `'"$(printf '\%o')"'`, text[0])
		default:
			word = append(word, text[:size]...)
		}
		text = text[size:]
	}
	return string(append(word, '\''))
}

// QuoteAll makes a command line.
func QuoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

// Exports makes the commands that set env.
func Exports(env map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		text.WriteString("export " + Quote(name+"="+env[name]) + "\n")
	}
	return text.String()
}

// Package gitconfig reads and writes git's configuration, and derives a guest's from the host's.
package gitconfig

import (
	"errors"
	"fmt"
	"strings"
)

// A Setting is one variable. Section and Name are in lower case.
type Setting struct {
	Section, Subsection, Name, Value string
}

// Key is the setting's name with any subsection as "*", as in "remote.*.url".
func (s Setting) Key() string {
	if s.Subsection != "" {
		return s.Section + ".*." + s.Name
	}
	return s.Section + "." + s.Name
}

// Format returns the text of a file that holds the settings, in order.
func Format(settings []Setting) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var text strings.Builder
	var last string
	for _, s := range settings {
		header := "[" + s.Section + "]\n"
		if s.Subsection != "" {
			header = fmt.Sprintf("[%s \"%s\"]\n", s.Section, quote(s.Subsection))
		}
		if header != last {
			text.WriteString(header)
		}
		last = header
		fmt.Fprintf(&text, "\t%s = \"%s\"\n", s.Name, quote(s.Value))
	}
	return text.String()
}

var errSyntax = errors.New("git would not read this file")

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	word    = letters + "0123456789-"
	blanks  = " \t\r"
)

// Parse reads one file, and follows no include. With an error, it returns what came before the fault.
func Parse(text string) ([]Setting, error) {
	p := parser{strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n") + "\n"}
	var settings []Setting
	var current Setting
	for p.take(blanks + "\n"); p.rest != ""; p.take(blanks + "\n") {
		ok := true
		switch first := p.rest[0]; {
		case first == '#' || first == ';':
			p.skipLine()
		case p.accept('['):
			current.Section, current.Subsection, ok = p.header()
		case strings.IndexByte(letters, first) >= 0 && current.Section != "":
			current.Name = strings.ToLower(p.take(word))
			if current.Value, ok = p.value(); ok {
				settings = append(settings, current)
			}
		default:
			ok = false
		}
		if !ok {
			return settings, errSyntax
		}
	}
	return settings, nil
}

type parser struct{ rest string }

func (p *parser) take(set string) string {
	before := p.rest
	p.rest = strings.TrimLeft(before, set)
	return before[:len(before)-len(p.rest)]
}

func (p *parser) accept(c byte) bool {
	if p.rest == "" || p.rest[0] != c {
		return false
	}
	p.next()
	return true
}

// next returns a line's end for the file's.
func (p *parser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *parser) skipLine() { _, p.rest, _ = strings.Cut(p.rest, "\n") }

func (p *parser) header() (section, subsection string, ok bool) {
	section, subsection, dotted := strings.Cut(strings.ToLower(p.take(word+".")), ".")
	if p.accept(']') {
		return section, subsection, section != "" && dotted == (subsection != "")
	}
	if dotted || p.take(blanks) == "" || !p.accept('"') {
		return "", "", false
	}
	var name []byte
	for !p.accept('"') {
		p.accept('\\')
		c := p.next()
		// git would cut the key short at a NUL, and so read another than this one.
		if c == '\n' || c == 0 {
			return "", "", false
		}
		name = append(name, c)
	}
	return section, string(name), p.accept(']')
}

func (p *parser) value() (string, bool) {
	p.take(" \t")
	if !p.accept('=') {
		return "true", p.next() == '\n'
	}
	var value []byte
	quoted, end := false, 0 // end leaves out trailing blanks.
	for {
		c := p.next()
		switch {
		case c == '\n' || c == 0:
			return string(value[:end]), !quoted && c != 0
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value[:end]), true
		case !quoted && strings.IndexByte(blanks, c) >= 0:
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			value = append(value, c)
		case !p.accept('\n'):
			escape := strings.IndexByte(`ntb\"`, p.next())
			if escape < 0 {
				return "", false
			}
			value = append(value, "\n\t\b\\\""[escape])
		}
		end = len(value)
	}
}

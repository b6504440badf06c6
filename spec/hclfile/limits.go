package hclfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"

	"acq/kits/textfile"
	"acq/spec"
)

// maxOperators bounds a chain such as !!!…x or 1+1+…, each link of which nests in the syntax tree.
const maxOperators = 4096

const maxDigits = 300

// maxTokens bounds the parser's memory, which is about 400 bytes for each.
const maxTokens = 1_000_000

// maxCopied bounds the parser's time on heredocs and strings. It cuts one into pieces at each line end, $ and %,
// and for each piece copies all that came before. This allows one heredoc of 10,000 lines of 80 bytes.
const maxCopied = 6 << 30

// A level is an open bracket, string, heredoc or template directive.
type level struct {
	// template is set inside a string or heredoc; marker is the line that ends a heredoc.
	template bool
	marker   string
	// directives counts a template's open %{if} and %{for}.
	directives int
	operators  int
	// start is where a template's text began, or went on after an interpolation, and pieces counts all that it has.
	start, pieces int
}

type limitScanner struct {
	text             []byte
	at               int
	levels           []level
	depth, operators int
	// digits is the length of the number being read, whose conversion takes quadratic time.
	digits    int
	sandboxes int
	tokens    int
	copied    int64
}

// checkLimits refuses text that nests too deeply or declares too much. It runs before HCL's own lexer and parser,
// which take a hundred bytes for each bracket and recurse without a bound.
func checkLimits(text []byte) (hcl.Pos, error) {
	s := limitScanner{text: text, levels: make([]level, 1, 8)}
	for s.at < len(text) {
		start := s.at
		if top := &s.levels[len(s.levels)-1]; top.template {
			s.stepTemplate(top)
		} else {
			s.stepCode(top)
		}
		if s.depth > textfile.MaxDepth {
			return position(text, start), fmt.Errorf("the limit on nesting is %d levels; move the inner part to a local value", textfile.MaxDepth)
		}
		if s.sandboxes > spec.MaxSandboxes {
			return position(text, start), spec.ErrTooManySandboxes
		}
		if s.digits > maxDigits {
			return position(text, start), fmt.Errorf("the limit on a number is %d digits; if this is text, put it in quotes", maxDigits)
		}
		if s.tokens > maxTokens {
			return position(text, start), errors.New("the limit on a file is 1,000,000 words, marks and lines; build what repeats with for_each or for")
		}
		if s.copied > maxCopied {
			return position(text, start), errors.New("the heredocs and strings are past their limit, which is about 10,000 lines in one; put the text in a file, and name that in source")
		}
		if s.operators > maxOperators {
			return position(text, start), fmt.Errorf("the limit on one expression is %d operators; split it into local values", maxOperators)
		}
	}
	return hcl.Pos{}, nil
}

func position(text []byte, offset int) hcl.Pos {
	lineStart := bytes.LastIndexByte(text[:offset], '\n') + 1
	return hcl.Pos{Line: 1 + bytes.Count(text[:offset], []byte("\n")), Column: 1 + utf8.RuneCount(text[lineStart:offset]), Byte: offset}
}

func (s *limitScanner) stepCode(top *level) {
	c := s.text[s.at]
	if c != '.' && (c < '0' || c > '9') {
		s.digits = 0
	}
	if c != ' ' && c != '\t' && s.digits == 0 {
		s.tokens++
	}
	switch {
	case c == ' ' || c == '\n':
		s.at++
	case isWordStart(c):
		word := s.word()
		if s.depth == 0 && word == "sandbox" {
			s.sandboxes++
		}
		// Each character that is not ASCII may be one that no name can hold, and so a token.
		s.tokens += (len(word) - utf8.RuneCountInString(word)) / 2
	case c == '#' || s.take("//"):
		s.skipPast("\n")
	case s.take("/*"):
		s.skipPast("*/")
	case s.take("<<"):
		s.take("-")
		if marker := s.word(); marker != "" && s.at < len(s.text) && s.text[s.at] == '\n' {
			s.push(level{template: true, marker: marker})
		} else {
			s.countOperator(top)
		}
	case s.take("=="), s.take("!="), s.take("<="), s.take(">="):
		s.countOperator(top)
	default:
		s.at++
		s.punctuation(c, top)
	}
}

func (s *limitScanner) punctuation(c byte, top *level) {
	switch c {
	case '"':
		s.tokens += 2
		s.push(level{template: true})
	case '[':
		s.countOperator(top)
		s.push(level{})
	case '(', '{':
		s.push(level{})
	case ']', ')', '}':
		s.pop()
	case '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		s.digits++
	case ',', '=':
		s.operators -= top.operators
		top.operators = 0
	case '!', '-', '+', '*', '/', '%', '?', '&', '|', '<', '>':
		s.countOperator(top)
	}
}

func (s *limitScanner) stepTemplate(top *level) {
	heredoc := top.marker != ""
	switch c := s.text[s.at]; {
	case c == '\n' && heredoc:
		s.at++
		s.countPieces(top, 1)
		if line, _, _ := bytes.Cut(s.text[s.at:], []byte("\n")); string(bytes.TrimSpace(line)) == top.marker {
			s.at += len(line)
			s.pop()
		}
	case c == '"' && !heredoc:
		s.at++
		s.pop()
	case c == '\\' && !heredoc:
		// An escape that is wrong gives an error, which is larger than a token.
		if s.at += 2; s.at > len(s.text) || strings.IndexByte(`nrt"\`, s.text[s.at-1]) < 0 {
			s.tokens += 2
		}
	case c != '$' && c != '%':
		s.at++
	case s.take("$${"), s.take("%%{"):
		s.countPieces(top, 2)
	case s.take("${"):
		s.tokens += 2
		s.push(level{})
	case s.take("%{"):
		s.tokens += 2
		s.directive(top)
		s.push(level{})
	default:
		s.at++
		s.countPieces(top, 2)
	}
}

func (s *limitScanner) countPieces(template *level, pieces int) {
	// The list of pieces is also moved up each time.
	const slotBytes = 16
	s.tokens += pieces
	template.pieces += pieces
	s.copied += int64(pieces) * int64(s.at-template.start+slotBytes*template.pieces)
}

func (s *limitScanner) directive(template *level) {
	s.at = len(s.text) - len(bytes.TrimLeft(s.text[s.at:], "~ \t\n"))
	switch keyword := s.word(); {
	case keyword == "else":
	case !strings.HasPrefix(keyword, "end"):
		template.directives++
		s.depth++
	case template.directives > 0:
		template.directives--
		s.depth--
	}
}

func (s *limitScanner) countOperator(top *level) {
	top.operators++
	s.operators++
}

func (s *limitScanner) push(l level) {
	l.start = s.at
	s.levels = append(s.levels, l)
	s.depth++
}

func (s *limitScanner) pop() {
	if last := len(s.levels) - 1; last > 0 {
		s.depth -= 1 + s.levels[last].directives
		s.operators -= s.levels[last].operators
		s.levels = s.levels[:last]
		s.levels[last-1].start = s.at
	}
}

func (s *limitScanner) take(prefix string) bool {
	found := len(s.text)-s.at >= len(prefix) && string(s.text[s.at:s.at+len(prefix)]) == prefix
	if found {
		s.at += len(prefix)
	}
	return found
}

func (s *limitScanner) skipPast(end string) {
	_, rest, _ := bytes.Cut(s.text[s.at:], []byte(end))
	s.at = len(s.text) - len(rest)
}

func (s *limitScanner) word() string {
	start := s.at
	for ; s.at < len(s.text); s.at++ {
		c := s.text[s.at]
		if continues := s.at > start && (c == '-' || '0' <= c && c <= '9'); !continues && !isWordStart(c) {
			break
		}
	}
	return string(s.text[start:s.at])
}

func isWordStart(c byte) bool {
	return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c >= utf8.RuneSelf
}

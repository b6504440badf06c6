package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxMarks bounds the values of a YAML file, each of which takes the parser hundreds of bytes.
const maxMarks = 500_000

var errTooDeep = fmt.Errorf("the limit on nesting is %d levels; look for brackets that are not closed", MaxDepth)

// A SyntaxError is YAML that cannot be parsed.
type SyntaxError struct {
	Line, Column int
	Cause        string
}

func (e *SyntaxError) Error() string { return "this is not valid YAML: " + e.Cause }

// YAML parses the one document in text from [Source], and expands no alias. It returns nil if that is empty.
func YAML(text []byte) (*yaml.Node, error) {
	marks := 0
	for _, mark := range []string{",", "[", "{", "- ", "-\n", ": ", ":\n", "? ", "?\n"} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > maxMarks {
		return nil, errors.New("the limit on a YAML file is 500,000 keys, items, commas and brackets; put long content in a file of its own")
	}
	var root *yaml.Node
	for decoder, first := yaml.NewDecoder(bytes.NewReader(text)), true; ; first = false {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainYAML(text, err)
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
		case !first:
			return nil, fmt.Errorf("a second YAML document starts on line %d; remove the --- before it", document.Line)
		case nestsTooDeeply(&document, 0):
			return nil, errTooDeep
		default:
			root = document.Content[0]
		}
	}
}

func nestsTooDeeply(n *yaml.Node, depth int) bool {
	return depth > MaxDepth || slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return nestsTooDeeply(child, depth+1) })
}

func explainYAML(text []byte, err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	if strings.Contains(load.Message, "max depth") { // The parser's own limit, which is far higher.
		return errTooDeep
	}
	line, _ := Line(text, load.Mark.Line)
	// A key that is not seen as one makes the next line the wrong one.
	previous, _ := Line(text, load.Mark.Line-1)
	hint := cmp.Or(Hint(line), strings.Replace(Hint(previous), "This line", "The line above", 1))
	if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") {
		hint = "YAML is indented with spaces, and this line has a tab."
	}
	return &SyntaxError{load.Mark.Line, load.Mark.Column, strings.TrimSpace(load.Message + ". " + hint)}
}

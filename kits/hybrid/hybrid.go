// Package hybrid reads a kit's folder in the hybrid/v1 format. Each field is honoured, or refused with a reason.
package hybrid

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"go.yaml.in/yaml/v4"

	"acq/kits"
	"acq/kits/provider"
	"acq/kits/textfile"
)

// SpecName is the file that describes a kit.
const SpecName = "spec.yaml"

// ContextDir is the guest folder that holds each kit's agentContext, as NAME.md.
const ContextDir = kits.AgentHome + "/.config/acq/context"

// A Manifest is a kit as its folder describes it.
type Manifest struct {
	// Kit has the name that the kit gives itself.
	Kit kits.Kit
	// Tier is the network tier that the kit expects, if it says.
	Tier string
	// Notes say where acq reaches a field's purpose by other means.
	Notes []string
}

// A Problem is an error in spec.yaml. Line is 0 when it concerns the whole file.
type Problem struct {
	Line, Column int
	Field        string
	Err          error
}

// An Error holds every problem of a spec.yaml, with the text that they refer to.
type Error struct {
	Source   []byte
	Problems []Problem
}

func (e *Error) Error() string {
	var lines []string
	for _, p := range e.Problems {
		lines = append(lines, fmt.Sprintf("%s:%d: %s: %v", SpecName, p.Line, p.Field, p.Err))
	}
	return strings.Join(lines, "\n")
}

type reader struct {
	Manifest
	folder   fs.FS
	contents kits.Contents
	quota    textfile.Quota
	// plain holds the paths that are known not to be links.
	plain    map[string]bool
	problems []Problem
	visited  int
	stopped  bool
}

// Read reads the kit in folder, and adds its files to contents. Mistakes in spec.yaml come as an [*Error].
func Read(folder fs.FS, contents kits.Contents) (Manifest, error) {
	r := &reader{folder: folder, contents: contents, plain: map[string]bool{".": true}}
	if err := r.refuseLinks(SpecName); errors.Is(err, fs.ErrNotExist) {
		return Manifest{}, fmt.Errorf("the kit's folder has no %s; name the folder that holds it", SpecName)
	} else if err != nil {
		return Manifest{}, err
	}
	raw, err := textfile.ReadFS(folder, SpecName, textfile.MaxBytes)
	if err != nil {
		return Manifest{}, err
	}
	source, err := textfile.Source(raw)
	if err != nil {
		return Manifest{}, &Error{Problems: []Problem{{Err: err}}}
	}
	if document, err := parseYAML(source); err != nil {
		r.problems = append(r.problems, syntaxProblem(source, err))
	} else if root := r.node("", document).required(); root.is(yaml.MappingNode, `a mapping of "key: value" lines`) {
		r.read(root)
	}
	if len(r.problems) > 0 {
		return Manifest{}, &Error{Source: source, Problems: r.problems}
	}
	if err := r.readProvider(); err != nil {
		return Manifest{}, err
	}
	r.Kit.Normalize()
	return r.Manifest, nil
}

func (r *reader) readProvider() error {
	if _, err := fs.Lstat(r.folder, provider.ManifestName); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	input, err := provider.Read(func(name string) ([]byte, error) {
		if err := r.checkPlain(name); err != nil {
			return nil, err
		}
		raw, err := textfile.ReadFS(r.folder, name, textfile.MaxBytes)
		if err != nil {
			return nil, err
		}
		if raw, err = textfile.Source(raw); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return raw, nil
	}, r.Kit.Allow, r.contents)
	r.Kit.Provider, r.Kit.Files, r.Notes = &input.Provider, append(r.Kit.Files, input.Files...), append(r.Notes, input.Notes...)
	return err
}

func parseYAML(source []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	var document, next yaml.Node
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF) || err == nil && len(document.Content) == 0:
		return nil, errors.New("the file is empty")
	case err != nil:
		return nil, err
	case nestsTooDeeply(&document, 0):
		return nil, fmt.Errorf("the limit on nesting is %d levels", textfile.MaxDepth)
	}
	switch err := decoder.Decode(&next); {
	case errors.Is(err, io.EOF):
	case err != nil:
		return nil, err
	case len(next.Content) > 0 && next.Content[0].ShortTag() != "!!null":
		return nil, fmt.Errorf("a second document starts on line %d; a kit has one", next.Line)
	}
	return document.Content[0], nil
}

func syntaxProblem(source []byte, err error) Problem {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Problem{Err: err}
	}
	line, _ := textfile.Line(source, load.Mark.Line)
	// A key that is not seen as one makes the next line the wrong one.
	previous, _ := textfile.Line(source, load.Mark.Line-1)
	hint := cmp.Or(textfile.Hint(line), strings.Replace(textfile.Hint(previous), "This line", "The line above", 1))
	if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") {
		hint = "YAML is indented with spaces, and this line has a tab."
	}
	message := strings.TrimSpace("this is not valid YAML: " + load.Message + ". " + hint)
	return Problem{Line: load.Mark.Line, Column: load.Mark.Column, Err: errors.New(message)}
}

// stop ends the reading, after a limit that every further value would also pass.
func (r *reader) stop(at node, err error) {
	at.fail(err)
	r.stopped = true
}

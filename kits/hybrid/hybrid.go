// Package hybrid reads a kit's folder in the hybrid/v1 format. Each field is honoured, or refused with a reason.
package hybrid

import (
	"cmp"
	"errors"
	"fmt"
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
	source   []byte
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
	document, err := textfile.YAML(source)
	if syntax, ok := errors.AsType[*textfile.SyntaxError](err); ok {
		return Manifest{}, &Error{Source: source, Problems: []Problem{{Line: syntax.Line, Column: syntax.Column, Err: err}}}
	} else if err != nil || document == nil {
		return Manifest{}, &Error{Problems: []Problem{{Err: cmp.Or(err, errors.New("the file is empty"))}}}
	}
	r.source = source
	if root := r.node("", document).required(); root.is(yaml.MappingNode, `a mapping of "key: value" lines`) {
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
		name, err := r.find(name)
		if err != nil {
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

// stop ends the reading, after a limit that every further value would also pass.
func (r *reader) stop(at node, err error) {
	at.fail(err)
	r.stopped = true
}

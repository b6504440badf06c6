// Package lockfile reads and writes the text of sandbox.lock.hcl.
package lockfile

import (
	"bytes"
	"fmt"
	"math"

	"github.com/hashicorp/hcl/v2"

	"acq/spec/blocks"
	"acq/spec/diag"
	"acq/spec/expr"
	"acq/spec/hclfile"
)

// FormatVersion is the newest format that this version reads. It writes the oldest that holds a lock's entries.
const FormatVersion = 2

// New returns a lock without pins.
func New() Lock { return Lock{}.Clone() }

// Clone returns a lock whose set of pins can be changed apart from l's.
func (l Lock) Clone() Lock {
	for _, kind := range kinds {
		kind.detach(&l)
	}
	return l
}

// Keep drops the entries that are not wanted.
func (l Lock) Keep(wanted func(Entry) bool) {
	for _, kind := range kinds {
		kind.keep(l, wanted)
	}
}

// Empty reports whether nothing is pinned.
func (l Lock) Empty() bool { return l.format() == 0 }

func (l Lock) format() (format int) {
	for _, kind := range kinds {
		format = max(format, kind.needs(l))
	}
	return format
}

// Places says where each entry is written.
type Places map[Entry]hcl.Range

// Parse reads a lockfile, and reports whether it is sound.
func Parse(filename string, raw []byte, problems *diag.List) (Lock, Places, bool) {
	lock, places, before := New(), Places{}, problems.Len()
	sound := func() bool { return !problems.Flooded() && problems.Len() == before }
	file := hclfile.Parse(filename, raw, problems)
	if !sound() {
		return lock, places, false
	}
	scope := expr.NewScope(problems)
	// The version comes first: a newer format's blocks would be errors that hide the cause.
	if attribute := file.Body.Attributes["format_version"]; attribute != nil {
		if version, _ := scope.Eval(attribute.Name, attribute.Expr).Int(1, math.MaxInt32); version > FormatVersion {
			scope.Errorf(attribute.SrcRange, "Lockfile is too new", "It has format %d, and this acq reads format %d. Upgrade acq.", version, FormatVersion)
			return lock, places, false
		}
	}
	schema := blocks.Schema{Required: []string{"format_version"}}
	for _, kind := range kinds {
		schema.Blocks = append(schema.Blocks, kind.shape())
	}
	root := blocks.Read(schema, problems, file.Body)
	for _, kind := range kinds {
		kind.read(lock, scope, root)
	}
	for _, block := range root.Children {
		places[Entry{block.Type, block.Label}] = block.At
	}
	return lock, places, sound()
}

// Conflict returns the number of the first line that git left from a merge conflict, or 0.
func Conflict(raw []byte) int {
	number := 0
	for line := range bytes.Lines(raw) {
		number++
		for _, marker := range []string{"<<<<<<<", "|||||||", "=======", ">>>>>>>"} {
			if bytes.HasPrefix(line, []byte(marker)) {
				return number
			}
		}
	}
	return 0
}

// Encode returns the lockfile's text, which depends on the pins alone.
func (l Lock) Encode() []byte {
	var out bytes.Buffer
	out.WriteString("# Written by acq. Commit this file, and change it with `acq lock`.\n\n")
	fmt.Fprintf(&out, "format_version = %d\n", max(l.format(), 1))
	for _, kind := range kinds {
		kind.write(&out, l)
	}
	return out.Bytes()
}

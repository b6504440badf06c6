// Package lockfile reads and writes the text of sandbox.lock.hcl.
package lockfile

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"acq/kits/gitkit"
	"acq/kits/netrule"
	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/diag"
	"acq/spec/expr"
	"acq/spec/hclfile"
)

// FormatVersion is the newest format that this version reads, and the one that it writes.
const FormatVersion = 1

// A Lock is a set of pins.
type Lock struct {
	// Kits are keyed by canonical source, so that renaming a kit keeps its pin.
	Kits  map[string]gitkit.Pin
	Tiers map[spec.Tier][]netrule.Rule
}

// New returns a lock without pins.
func New() Lock { return Lock{Kits: map[string]gitkit.Pin{}, Tiers: map[spec.Tier][]netrule.Rule{}} }

// Empty reports whether nothing is pinned.
func (l Lock) Empty() bool { return len(l.Kits)+len(l.Tiers) == 0 }

// Parse reads a lockfile, and reports whether it is sound.
func Parse(filename string, raw []byte, problems *diag.List) (Lock, bool) {
	lock, before := New(), problems.Len()
	sound := func() bool { return !problems.Flooded() && problems.Len() == before }
	file := hclfile.Parse(filename, raw, problems)
	if !sound() {
		return lock, false
	}
	scope := expr.NewScope(problems)
	// The version comes first: a newer format's blocks would be errors that hide the cause.
	if attribute := file.Body.Attributes["format_version"]; attribute != nil {
		if version, _ := scope.Eval(attribute.Name, attribute.Expr).Int(1, math.MaxInt32); version > FormatVersion {
			scope.Errorf(attribute.SrcRange, "Lockfile is too new", "It has format %d, and this acq reads format %d. Upgrade acq.", version, FormatVersion)
			return lock, false
		}
	}
	root := blocks.Read(blocks.Schema{Required: []string{"format_version"}, Blocks: []blocks.Schema{
		{Type: "kit", Label: "SOURCE", Required: []string{"commit", "hash"}},
		{Type: "tier", Label: "NAME", Required: []string{"hosts"}},
	}}, problems, file.Body)
	for _, block := range root.Of("kit") {
		commit, _ := expr.Parse(scope.Get(block, "commit"), parseCommit)
		hash, _ := expr.Parse(scope.Get(block, "hash"), parseHash)
		lock.Kits[block.Label] = gitkit.Pin{Commit: commit, Hash: hash}
	}
	for _, block := range root.Of("tier") {
		if spec.Tier(block.Label) != spec.Balanced {
			scope.Errorf(block.At, "Unknown tier", "Only the tier %q has a host list to pin.", spec.Balanced)
		}
		hosts := expr.ParseEach(scope.Get(block, "hosts").Items(), netrule.Parse)
		slices.Sort(hosts)
		lock.Tiers[spec.Tier(block.Label)] = slices.Compact(hosts)
	}
	return lock, sound()
}

func parseCommit(text string) (string, error) {
	text = strings.ToLower(text)
	if len(text) != 40 && len(text) != 64 || strings.Trim(text, "0123456789abcdef") != "" {
		return "", errors.New("a commit is pinned by its whole hexadecimal ID")
	}
	return text, nil
}

func parseHash(text string) (string, error) {
	encoded, ok := strings.CutPrefix(text, "h1:")
	if sum, err := base64.StdEncoding.DecodeString(encoded); !ok || err != nil || len(sum) != 32 {
		return "", errors.New(`a hash is "h1:" and a SHA-256 in base64`)
	}
	return text, nil
}

// Encode returns the lockfile's text, which depends on the pins alone.
func (l Lock) Encode() []byte {
	var out bytes.Buffer
	out.WriteString("# Written by acq. Commit this file, and change it with `acq lock`.\n\n")
	fmt.Fprintf(&out, "format_version = %d\n", FormatVersion)
	for _, source := range slices.Sorted(maps.Keys(l.Kits)) {
		pin := l.Kits[source]
		fmt.Fprintf(&out, "\nkit %s {\n  commit = %q\n  hash   = %q\n}\n", hclwrite.TokensForValue(cty.StringVal(source)).Bytes(), pin.Commit, pin.Hash)
	}
	for _, tier := range slices.Sorted(maps.Keys(l.Tiers)) {
		fmt.Fprintf(&out, "\ntier %q {\n  hosts = [\n", tier)
		for _, rule := range l.Tiers[tier] {
			fmt.Fprintf(&out, "    %q,\n", rule)
		}
		out.WriteString("  ]\n}\n")
	}
	return out.Bytes()
}

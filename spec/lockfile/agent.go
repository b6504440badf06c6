package lockfile

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/mod/semver"

	"acq/kits"
	"acq/kits/netrule"
	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/expr"
)

// An AgentPin has a version and hashes only for an agent that acq installs.
// It names no package, so that no lockfile can make acq fetch any but the maker's.
type AgentPin struct {
	Version string
	Hashes  map[kits.Platform]string
	Hosts   []netrule.Rule
}

// Agent pins an agent's version, its build for every platform, and the hosts that it is allowed.
var Agent = Kind[string, AgentPin]{
	format: 2, schema: blocks.Schema{Type: "agent", Label: "NAME", Required: []string{"hosts"}, Optional: []string{"version", "hashes"}},
	field: func(l *Lock) *map[string]AgentPin { return &l.Agents },
	parse: func(scope expr.Scope, block *blocks.Block) AgentPin {
		pin := AgentPin{Hosts: parseHosts(scope, block), Hashes: map[kits.Platform]string{}}
		version, hashes := scope.Get(block, "version"), scope.Get(block, "hashes")
		pin.Version, _ = expr.Parse(version, ParseVersion)
		for _, entry := range hashes.Entries() {
			pin.Hashes[kits.Platform(entry.Key)], _ = expr.Parse(entry.Value, ParseIntegrity)
		}
		if agent, _ := spec.AgentNamed(block.Label); agent.NPM != nil && (version.Raw.IsNull() || len(pin.Hashes) == 0) {
			scope.Errorf(block.At, "Invalid entry", "This agent has a version and hashes.")
		}
		return pin
	},
	encode: func(pin AgentPin) string {
		if pin.Version == "" {
			return encodeHosts(pin.Hosts)
		}
		var lines strings.Builder
		keys, width := map[kits.Platform][]byte{}, 0
		for platform := range pin.Hashes {
			keys[platform] = hclwrite.TokensForValue(cty.StringVal(string(platform))).Bytes()
			width = max(width, len(keys[platform]))
		}
		for _, platform := range slices.Sorted(maps.Keys(keys)) {
			fmt.Fprintf(&lines, "    %-*s = %q\n", width, keys[platform], pin.Hashes[platform])
		}
		return fmt.Sprintf("  version = %q\n  hashes = {\n%s  }\n", pin.Version, &lines) + encodeHosts(pin.Hosts)
	},
	describe: func(pin AgentPin) string { return cmp.Or(pin.Version, fmt.Sprintf("%d hosts", len(pin.Hosts))) },
	differ: func(from, to AgentPin) (lines []string) {
		if from.Version != to.Version {
			lines = []string{from.Version + " -> " + to.Version}
		} else if !maps.Equal(from.Hashes, to.Hashes) {
			lines = []string{to.Version + " has other hashes"}
		}
		return append(lines, differHosts(from.Hosts, to.Hosts)...)
	},
}

// ParseVersion refuses what is not one exact version.
func ParseVersion(text string) (string, error) {
	if semver.Canonical("v"+text) != "v"+text || len(text) > 64 {
		return "", fmt.Errorf(`%.80q is not an exact version, such as "1.2.3"`, text)
	}
	return text, nil
}

// ParseIntegrity refuses what is not a tarball's SHA-512.
func ParseIntegrity(text string) (string, error) {
	if !isBase64Sum(text, "sha512-", 64) {
		return "", errors.New(`a package's hash is "sha512-" and a SHA-512 in base64`)
	}
	return text, nil
}

func isBase64Sum(text, prefix string, size int) bool {
	encoded, ok := strings.CutPrefix(text, prefix)
	sum, err := base64.StdEncoding.DecodeString(encoded)
	return ok && err == nil && len(sum) == size
}

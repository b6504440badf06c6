package lockfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"acq/kits/gitkit"
	"acq/kits/netrule"
	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/expr"
)

// A Lock is a set of pins. Each field has a [Kind].
type Lock struct {
	// Kits are keyed by canonical source, so that renaming a kit keeps its pin.
	Kits map[string]gitkit.Pin
	// Images are keyed by their names as written.
	Images map[string]Digest
	Agents map[string]AgentPin
	Tiers  map[spec.Tier][]netrule.Rule
}

// kinds are in the order of the file.
var kinds = []section{Kit, Image, Agent, Tier}

// Kit pins a git kit's commit and content.
var Kit = Kind[string, gitkit.Pin]{
	format: 1, schema: blocks.Schema{Type: "kit", Label: "SOURCE", Required: []string{"commit", "hash"}},
	field: func(l *Lock) *map[string]gitkit.Pin { return &l.Kits },
	parse: func(scope expr.Scope, block *blocks.Block) (pin gitkit.Pin) {
		pin.Commit, _ = expr.Parse(scope.Get(block, "commit"), parseCommit)
		pin.Hash, _ = expr.Parse(scope.Get(block, "hash"), parseHash)
		return pin
	},
	encode: func(pin gitkit.Pin) string {
		return fmt.Sprintf("  commit = %q\n  hash   = %q\n", pin.Commit, pin.Hash)
	},
	describe: func(pin gitkit.Pin) string { return fmt.Sprintf("%.7s", pin.Commit) },
}

// A Digest is "sha256:" and 64 hexadecimal digits, or [Unpinned].
type Digest string

// Unpinned is the entry of an image that no registry gave, and a backend's cache holds.
const Unpinned Digest = ""

// Image pins the multi-platform index of an image.
var Image = Kind[string, Digest]{
	format: 2, schema: blocks.Schema{Type: "image", Label: "NAME", Optional: []string{"digest", "unpinned"}},
	field: func(l *Lock) *map[string]Digest { return &l.Images },
	parse: func(scope expr.Scope, block *blocks.Block) Digest {
		written := scope.Get(block, "digest")
		if unpinned, _ := scope.Get(block, "unpinned").Bool(); unpinned != written.Raw.IsNull() {
			scope.Errorf(block.At, "Invalid entry", "An image has either a digest or unpinned = true.")
		}
		digest, _ := expr.Parse(written, parseDigest)
		return digest
	},
	encode: func(digest Digest) string {
		if digest == Unpinned {
			return "  unpinned = true\n"
		}
		return fmt.Sprintf("  digest = %q\n", digest)
	},
	describe: func(digest Digest) string {
		if digest == Unpinned {
			return "unpinned"
		}
		return fmt.Sprintf("%.19s", digest)
	},
}

// Tier pins the host list of a built-in tier.
var Tier = Kind[spec.Tier, []netrule.Rule]{
	format: 1, schema: blocks.Schema{Type: "tier", Label: "NAME", Required: []string{"hosts"}},
	field: func(l *Lock) *map[spec.Tier][]netrule.Rule { return &l.Tiers },
	parse: func(scope expr.Scope, block *blocks.Block) []netrule.Rule {
		if spec.Tier(block.Label) != spec.Balanced {
			scope.Errorf(block.At, "Unknown tier", "Only the tier %q has a host list to pin.", spec.Balanced)
		}
		return parseHosts(scope, block)
	},
	encode:   encodeHosts,
	describe: func(hosts []netrule.Rule) string { return fmt.Sprintf("%d hosts", len(hosts)) },
	differ:   differHosts,
}

func parseHosts(scope expr.Scope, block *blocks.Block) []netrule.Rule {
	hosts := expr.ParseEach(scope.Get(block, "hosts").Items(), netrule.Parse)
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func encodeHosts(hosts []netrule.Rule) string {
	var lines strings.Builder
	for _, rule := range hosts {
		fmt.Fprintf(&lines, "    %q,\n", rule)
	}
	return "  hosts = [\n" + lines.String() + "  ]\n"
}

// differHosts has a line for each host, since each one that is gained widens egress.
func differHosts(from, to []netrule.Rule) []string {
	return append(missing("adds", to, from), missing("drops", from, to)...)
}

// missing words each of rules that the sorted list others lacks.
func missing(verb string, rules, others []netrule.Rule) []string {
	var lines []string
	for _, rule := range rules {
		if _, found := slices.BinarySearch(others, rule); !found {
			lines = append(lines, verb+" "+string(rule))
		}
	}
	return lines
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

func parseCommit(text string) (string, error) {
	text = strings.ToLower(text)
	if len(text) != 40 && len(text) != 64 || !isHex(text) {
		return "", errors.New("a commit is pinned by its whole hexadecimal ID")
	}
	return text, nil
}

func parseHash(text string) (string, error) {
	if !isBase64Sum(text, "h1:", 32) {
		return "", errors.New(`a hash is "h1:" and a SHA-256 in base64`)
	}
	return text, nil
}

func parseDigest(text string) (Digest, error) {
	text = strings.ToLower(text)
	if sum, ok := strings.CutPrefix(text, "sha256:"); !ok || len(sum) != 64 || !isHex(sum) {
		return "", errors.New(`a digest is "sha256:" and 64 hexadecimal digits`)
	}
	return Digest(text), nil
}

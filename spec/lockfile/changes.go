package lockfile

import (
	"fmt"
	"maps"
	"slices"

	"acq/kits/gitkit"
	"acq/kits/netrule"
)

// Changes describes how after differs from before, one line for each pin.
// An upgraded tier has a line for each host, since each one that it gains widens egress.
func Changes(before, after Lock) []string {
	lines := changes("kit", before.Kits, after.Kits,
		func(pin gitkit.Pin) string { return fmt.Sprintf("%.7s", pin.Commit) },
		func(from, to gitkit.Pin) []string {
			if from == to {
				return nil
			}
			return []string{fmt.Sprintf("%.7s -> %.7s", from.Commit, to.Commit)}
		})
	return append(lines, changes("tier", before.Tiers, after.Tiers,
		func(hosts []netrule.Rule) string { return fmt.Sprintf("%d hosts", len(hosts)) },
		func(from, to []netrule.Rule) []string {
			return append(missing("adds", to, from), missing("drops", from, to)...)
		})...)
}

func changes[K ~string, V any](kind string, before, after map[K]V, describe func(V) string, differ func(from, to V) []string) []string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if old, ok := before[key]; !ok {
			lines = append(lines, fmt.Sprintf("+ %s %q (%s)", kind, key, describe(after[key])))
		} else {
			for _, difference := range differ(old, after[key]) {
				lines = append(lines, fmt.Sprintf("~ %s %q %s", kind, key, difference))
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, ok := after[key]; !ok {
			lines = append(lines, fmt.Sprintf("- %s %q", kind, key))
		}
	}
	return lines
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

package kits

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Normalize puts a kit's lists in the order that [Kit] documents.
func (k *Kit) Normalize() {
	phases := Phases()
	slices.SortFunc(k.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	slices.SortStableFunc(k.Commands, func(a, b Command) int {
		return slices.Index(phases, a.Phase) - slices.Index(phases, b.Phase)
	})
	slices.Sort(k.Allow)
	k.Allow = slices.Compact(k.Allow)
	slices.SortFunc(k.Ports, func(a, b Port) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(k.Volumes, func(a, b Volume) int { return strings.Compare(a.Path, b.Path) })
}

// MergeFiles returns the kits with the last writer's file in each one that writes the same path,
// and notes on what that shadows. It fails if one file's path is another's folder.
func MergeFiles(listed []Kit) (merged []Kit, notes []string, err error) {
	type owned struct {
		File
		kit string
	}
	last := map[string]owned{}
	for _, kit := range listed {
		for _, file := range kit.Files {
			last[file.Path] = owned{file, kit.Name}
		}
	}
	for _, kit := range listed {
		kit.Files = slices.Clone(kit.Files)
		for i, file := range kit.Files {
			if winner := last[file.Path]; winner.File != file {
				kit.Files[i] = winner.File
				notes = append(notes, shadows("file "+file.Path, winner.kit, kit.Name))
			}
			for dir := path.Dir(file.Path); len(dir) > 1; dir = path.Dir(dir) {
				if blocker, ok := last[dir]; ok {
					return nil, nil, fmt.Errorf("kit.%s writes %s as a file, and kit.%s needs it as a folder for %s", blocker.kit, dir, kit.Name, file.Path)
				}
			}
		}
		merged = append(merged, kit)
	}
	return merged, notes, nil
}

// Shared is what kits and a sandbox contribute to together.
type Shared struct {
	Env map[string]string
	// Ports are sorted by name, and Volumes by path.
	Ports   []Port
	Volumes []Volume
}

// Merge lays the sandbox's own values over its kits'. The last wins for each variable,
// guest port and volume path, and the notes say what was shadowed.
func Merge(listed []Kit, own Shared) (merged Shared, notes []string) {
	env, ports, volumes := layers[string, string]{}, layers[uint16, Port]{}, layers[string, Volume]{}
	// The sandbox is the last layer, and the only one without a name.
	for _, kit := range append(slices.Clip(listed), Kit{Env: own.Env, Ports: own.Ports, Volumes: own.Volumes}) {
		for name, value := range kit.Env {
			env.set(name, value, kit.Name, "variable", &notes)
		}
		for _, port := range kit.Ports {
			ports.set(port.Guest, port, kit.Name, "guest port", &notes)
		}
		for _, volume := range kit.Volumes {
			volumes.set(volume.Path, volume, kit.Name, "volume", &notes)
		}
	}
	if len(env) > 0 {
		merged.Env = make(map[string]string, len(env))
	}
	for name, entry := range env {
		merged.Env[name] = entry.value
	}
	for _, at := range slices.Sorted(maps.Keys(volumes)) {
		merged.Volumes = append(merged.Volumes, volumes[at].value)
	}
	merged.Ports = distinctlyNamed(ports, &notes)
	slices.Sort(notes)
	return merged, notes
}

// distinctlyNamed keeps every port: where two share a name, a kit's gets its number appended.
func distinctlyNamed(ports layers[uint16, Port], notes *[]string) []Port {
	var named []Port
	taken := map[string]bool{}
	for _, entry := range slices.SortedFunc(maps.Values(ports), func(a, b layer[Port]) int {
		return cmp.Or(strings.Compare(a.kit, b.kit), cmp.Compare(a.value.Guest, b.value.Guest))
	}) {
		port := entry.value
		for taken[port.Name] {
			port.Name = fmt.Sprintf("%s-%d", port.Name, port.Guest)
		}
		if port != entry.value {
			*notes = append(*notes, fmt.Sprintf("port %q of kit.%s is named %q here, since another port has its name", entry.value.Name, entry.kit, port.Name))
		}
		taken[port.Name] = true
		named = append(named, port)
	}
	slices.SortFunc(named, func(a, b Port) int { return strings.Compare(a.Name, b.Name) })
	return named
}

type layer[V any] struct {
	value V
	kit   string
}

type layers[K, V comparable] map[K]layer[V]

func (l layers[K, V]) set(key K, value V, kit, what string, notes *[]string) {
	if earlier, ok := l[key]; ok && earlier.value != value {
		*notes = append(*notes, shadows(fmt.Sprint(what, " ", key), kit, earlier.kit))
	}
	l[key] = layer[V]{value, kit}
}

func shadows(what, winner, loser string) string {
	by := "the sandbox"
	if winner != "" {
		by = "kit." + winner
	}
	return fmt.Sprintf("%s of kit.%s is shadowed by %s", what, loser, by)
}

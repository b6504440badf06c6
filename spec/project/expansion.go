package project

import (
	"errors"
	"strings"
)

// maxEntries bounds what the sandboxes hold together, since each has its own copy of what its kits and tier list.
const maxEntries = 10_000_000

var errTooManyEntries = errors.New("the sandboxes together are limited to 10 million hosts, variables, ports, mounts and kit files; split the project, or list fewer in what many of them share")

// withinLimit counts the entries before any is copied.
func (l *loader) withinLimit(instances []instance) bool {
	entries, lists := 0, map[string]bool{}
	for _, i := range instances {
		entries += len(i.block.Children)
		for t := i.tier; t != nil; t = t.extends {
			entries += 1 + len(t.allow)
		}
		for _, secret := range l.listedSecrets(i, nil) {
			entries += len(secret.Hosts)
		}
		listed := l.listedKits(i)
		// Sandboxes with the same kits share the files.
		key := keyOf(listed)
		for _, k := range listed {
			if entries += len(k.Allow) + len(k.Env) + len(k.Ports) + len(k.Volumes) + len(k.notes) + len(k.grants); !lists[key] {
				entries += len(k.Files)
			}
		}
		if lists[key] = true; entries > maxEntries {
			i.scope.Fail(i.block.At, "Limit exceeded", errTooManyEntries)
			return false
		}
	}
	return true
}

func keyOf(listed []*kit) string {
	var key strings.Builder
	for _, k := range listed {
		key.WriteString(k.Name + "\n")
	}
	return key.String()
}

package plan

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"acq/kits"
	"acq/kits/netrule"
	"acq/spec"
	"acq/spec/reach"
)

// furnished has one of everything.
func furnished() spec.Sandbox {
	return spec.Sandbox{Name: "box", Lifecycle: spec.Lifecycle{Keep: []string{"/notes"}}, Machine: spec.Machine{
		Image: "image:1", ImageDigest: "sha256:1", CPUs: 1, Memory: 1 << 30,
		Network:    spec.Network{Tier: spec.Balanced, Baseline: []netrule.Rule{"a.example:443"}, Allow: []spec.Allowed{{Rule: "b.example:443"}}},
		Workspaces: []spec.Workspace{{Path: "/repo", Mode: spec.ReadOnly, Private: []string{"cache"}}},
		Volumes:    []kits.Volume{{Path: "/data"}}, Ports: []kits.Port{{Name: "web", Guest: 80, Host: 8080}},
		HostPorts: []spec.HostPort{{Name: "db", Host: 5432, Guest: 5432}}, Sockets: []spec.Socket{{Host: "/host.sock", Guest: "/guest.sock"}},
		Secrets: []spec.Secret{{Name: "key", Env: "KEY", Hosts: []netrule.Rule{"b.example:443"}}},
	}}
}

// leaves finds every plain value below one, by its path.
func leaves(path string, value reflect.Value, found map[string]reflect.Value) {
	switch value.Kind() {
	case reflect.Struct:
		for field, part := range value.Fields() {
			leaves(path+"."+field.Name, part, found)
		}
	case reflect.Slice:
		leaves(path, value.Index(0), found) // A new list needs an item in furnished.
	default:
		found[path[1:]] = value
	}
}

func attributesOf(sandbox *spec.Sandbox) map[string]reflect.Value {
	found := map[string]reflect.Value{}
	leaves("", reflect.ValueOf(&sandbox.Machine).Elem(), found)
	leaves("", reflect.ValueOf(&sandbox.Lifecycle).Elem(), found)
	return found
}

func alter(value reflect.Value) {
	others := map[string]string{"balanced": "open", "ro": "rw", "a.example:443": "c.example:443", "b.example:443": "c.example:443"}
	switch {
	case value.Type() == reflect.TypeFor[spec.Running]():
		value.SetString(string(spec.Always))
	case value.CanInt():
		value.SetInt(value.Int() + 1<<20)
	case value.CanUint():
		value.SetUint(value.Uint() + 1)
	case value.Kind() == reflect.Bool:
		value.SetBool(!value.Bool())
	case others[value.String()] != "":
		value.SetString(others[value.String()])
	default:
		value.SetString(value.String() + "2")
	}
}

// A new attribute fails this until a plan shows its changes, and `acq check` either compares it or is told here that it gives no reach.
func TestEveryAttributeIsCompared(t *testing.T) {
	notInTheFile := []string{"Network.Allow.From", "Workspaces.Place", "Workspaces.Clone", "Workspaces.Folder", "Containers"}
	givesNoReach := slices.Concat(notInTheFile, []string{
		"CPUs", "Memory", "Workspaces.GitDir", "Volumes.Path", "Volumes.Size", "Volumes.Tmpfs", "Ports.Name", "Ports.Guest", "Ports.Host",
		"HostPorts.Name", "HostPorts.Guest", "Sockets.Guest", "Secrets.Env", "Secrets.Optional", "Running", "Keep", "PreventDestroy",
	})
	old := furnished()
	for _, path := range slices.Sorted(maps.Keys(attributesOf(&old))) {
		now := furnished()
		alter(attributesOf(&now)[path])

		in := applied()
		in.Capabilities.Refuses, in.Record.Instance.Machine, in.Record.Lifecycle, in.Wanted.Sandbox = nil, old.Machine, old.Lifecycle, now
		if got := Diff(in); len(got.Problems) > 0 || (got.Action == None) != slices.Contains(notInTheFile, path) {
			t.Errorf("a change of %s plans %s", path, outline(got))
		}
		changes := reach.Comparer{IsVM: func(string) bool { return false }}.Compare([]spec.Sandbox{old}, []spec.Sandbox{now}, nil)
		if (len(changes) == 0) != slices.Contains(givesNoReach, path) {
			t.Errorf("for a change of %s, check reports %v", path, changes)
		}
	}
}

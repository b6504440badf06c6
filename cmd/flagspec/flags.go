// Package flagspec turns the flags of `acq run` into the sandbox.hcl that declares the same sandbox.
package flagspec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"acq/kits"
	"acq/kits/catalog"
	"acq/spec"
	"acq/spec/hostpath"
	"acq/spec/project"
	"acq/state/record"
)

// Name is that of an agent's sandbox in a project, unless --name gives another.
func Name(agent, project string) string {
	return strings.TrimRight(fmt.Sprintf("%.63s", agent+"-"+cmp.Or(kits.Slug(filepath.Base(project)), "workspace")), "-")
}

// AgentOf returns the agent that a sandbox is named after, or "".
func AgentOf(name string) string {
	for _, agent := range project.AgentNames() {
		if strings.HasPrefix(name, agent+"-") {
			return agent
		}
	}
	return ""
}

// IsNameIn reports whether `acq run` gives that name to a sandbox of the project.
func IsNameIn(name, project string) bool { return name == Name(AgentOf(name), project) }

// Relative writes a real path as [record.Flags] holds it. It leaves a remote kit's source as it is.
func Relative(project, path string) string {
	if !filepath.IsAbs(path) || !hostpath.Within(path, project) {
		return path
	}
	relative, _ := filepath.Rel(project, path) // It is within.
	return strings.TrimSuffix("./"+filepath.ToSlash(relative), "/.")
}

// Sources lists a sandbox's kits in the order that they are applied, each once.
func Sources(f *record.Flags) (sources []string) {
	all := slices.Concat(Defaults(f), f.ExtraKits, f.Kits)
	for _, source := range all {
		if !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	return sources
}

// Defaults lists those of a sandbox's kits that it has because the bash tool would add them.
func Defaults(f *record.Flags) []string {
	if f == nil || f.DefaultKits == nil || !*f.DefaultKits {
		return nil
	}
	sources := []string{catalog.Prefix + catalog.Certificate}
	if !f.NoProviderKits {
		sources = append(sources, f.ProviderKits...)
	}
	sources = append(sources, catalog.Prefix+catalog.Playbook, SigningKit)
	if f.Agent == catalog.OpenCode {
		sources = append(sources, catalog.Prefix+catalog.OpenCode)
	}
	return sources
}

// Publish adds ports given as HOST:GUEST, or as GUEST for a free host port. Each replaces an earlier one for its guest port.
func Publish(ports []kits.Port, mappings []string) ([]kits.Port, error) {
	for _, mapping := range slices.DeleteFunc(slices.Clone(mappings), func(m string) bool { return m == "" }) {
		var numbers []uint16
		for text := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(mapping, "127.0.0.1:"), "/tcp"), ":") {
			number, err := strconv.ParseUint(text, 10, 16)
			if numbers = append(numbers, uint16(number)); err != nil || number == 0 || len(numbers) > 2 {
				return nil, fmt.Errorf("--publish %s: write HOST:GUEST, two TCP ports from 1 to 65535; acq publishes only on the host's loopback", mapping)
			}
		}
		port := kits.Port{Guest: numbers[len(numbers)-1]}
		if port.Name = strconv.Itoa(int(port.Guest)); len(numbers) == 2 {
			port.Host = numbers[0]
		}
		ports = append(slices.DeleteFunc(slices.Clone(ports), func(p kits.Port) bool { return p.Guest == port.Guest }), port)
	}
	return ports, nil
}

// Recover returns the flags that come closest to the machine of an instance whose record is lost.
func Recover(project, name string, machine spec.Machine) *record.Flags {
	f := &record.Flags{
		Agent: cmp.Or(AgentOf(name), spec.Shell), Image: machine.Image, Clone: machine.StartsInClone(), CPUs: machine.CPUs, Memory: machine.Memory,
		Tier: machine.Network.Tier, Ports: machine.Ports, Sockets: machine.Sockets, SSHAgent: machine.SSHAgent, Secrets: machine.Secrets,
	}
	for _, w := range machine.Workspaces {
		if w.Mode == spec.Served {
			continue
		}
		f.Workspaces = append(f.Workspaces, record.Workspace{Path: Relative(project, w.Path), ReadOnly: w.Mode == spec.ReadOnly})
	}
	return f
}

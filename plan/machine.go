package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"acq/drivers"
	"acq/kits"
	"acq/kits/netrule"
	"acq/spec"
)

// A setting is one value of a sandbox, as a plan shows it. Two are the same setting if path and key are equal.
type setting struct{ path, key string }

type settings map[setting]string

// compare lists the differences between two sets of settings.
func (p *planner) compare(old, wanted settings, effect drivers.Effect) {
	if maps.Equal(old, wanted) {
		return
	}
	all := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(wanted))
	slices.SortFunc(all, func(a, b setting) int { return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.key, b.key)) })
	for _, s := range slices.Compact(all) {
		if old[s] != wanted[s] {
			p.change(Change{Path: s.path, From: old[s], To: wanted[s], Cause: Config, Effect: effect})
		}
	}
}

func (p *planner) compareMachines() {
	old, wanted := p.instance.Machine, p.Wanted.Machine
	wanted.Ports = slices.Clone(wanted.Ports)
	for i, port := range wanted.Ports {
		if j := slices.IndexFunc(old.Ports, func(o kits.Port) bool { return o.Name == port.Name }); j >= 0 && port.Host == 0 {
			wanted.Ports[i].Host = old.Ports[j].Host
		}
	}
	before, after := describe(old), describe(wanted)
	for _, field := range drivers.Fields() {
		if field == drivers.FieldSecretPort && p.Capabilities.Effect(field) <= p.Capabilities.Effect(drivers.FieldSecret) {
			continue // The secret's own change covers it.
		}
		p.compare(before[field], after[field], p.Capabilities.Effect(field))
	}
	if old.HasWorkspace() && wanted.HasWorkspace() && old.Workdir() != wanted.Workdir() {
		p.change(Change{Path: "workdir", From: old.Workdir(), To: wanted.Workdir(), Cause: Config})
	}
	if old.Image == wanted.Image {
		p.compareImageDigests(old.ImageDigest, wanted.ImageDigest)
	}
	if old.Network.Tier == wanted.Network.Tier {
		p.compareBaselines(old.Network, wanted.Network)
	}
	if p.instance.Tunnel != p.Wanted.Tunnel {
		p.change(Change{
			Path: "tunnel", From: strconv.FormatBool(p.instance.Tunnel), To: strconv.FormatBool(p.Wanted.Tunnel),
			Cause: Config, Effect: p.Capabilities.Effect(drivers.FieldAllow),
		})
	}
	p.compareServedFolders()
	p.compareSecretValues()
}

func (p *planner) compareImageDigests(old, wanted string) {
	switch {
	case old == wanted, wanted == "":
	case old != "":
		p.change(Change{Path: "image", From: fmt.Sprintf("%.19s", old), To: fmt.Sprintf("%.19s", wanted), Cause: Lock, Effect: p.Capabilities.Effect(drivers.FieldImage)})
	case !p.Replace && p.Goal == Converge:
		// Upgrading acq recreates nothing, and a first pin is most likely of the image that runs.
		p.plan.Warnings = append(p.plan.Warnings, "it was created before its image was pinned; `acq recreate "+p.Name+"` moves it to the pin")
	}
}

func (p *planner) compareBaselines(old, wanted spec.Network) {
	if slices.Equal(old.Baseline, wanted.Baseline) {
		return
	}
	rules := func(network spec.Network) settings {
		all := settings{}
		for _, rule := range network.Baseline {
			all[setting{"tier." + string(network.Tier), string(rule)}] = strconv.Quote(string(rule))
		}
		return all
	}
	first := len(p.plan.Changes)
	p.compare(rules(old), rules(wanted), p.Capabilities.Effect(drivers.FieldAllow))
	for i := first; i < len(p.plan.Changes); i++ {
		p.plan.Changes[i].Cause = Lock
	}
}

func (p *planner) compareSecretValues() {
	for _, secret := range p.Wanted.Machine.Secrets {
		old, wanted := p.instance.Secrets.Revisions[secret.Name], p.Wanted.Secrets.Revisions[secret.Name]
		if old == wanted || !slices.ContainsFunc(p.instance.Machine.Secrets, func(s spec.Secret) bool { return s.Name == secret.Name }) {
			continue
		}
		change := Change{Path: "secret." + secret.Name, Detail: "has a new value", Cause: Config, Effect: p.Capabilities.Effect(drivers.FieldSecretValue)}
		if old == "" {
			change.Effect = p.Capabilities.Effect(drivers.FieldSecret)
		}
		if wanted == "" {
			change.Detail = "is no longer set"
		}
		p.change(change)
	}
}

// describe gives every part of a machine as text, so that equal text means an equal machine.
func describe(m spec.Machine) map[drivers.Field]settings {
	fields := map[drivers.Field]settings{}
	add := func(field drivers.Field, path, key, value string) {
		if fields[field] == nil {
			fields[field] = settings{}
		}
		fields[field][setting{cmp.Or(path, string(field)), key}] = value
	}
	if m.Image != "" {
		add(drivers.FieldImage, "", "", strconv.Quote(m.Image))
	}
	if m.CPUs > 0 {
		add(drivers.FieldCPUs, "", "", strconv.Itoa(m.CPUs))
	}
	if m.Memory > 0 {
		add(drivers.FieldMemory, "", "", m.Memory.String())
	}
	if m.SSHAgent {
		add(drivers.FieldSSHAgent, "", "", "true")
	}
	add(drivers.FieldTier, "", "", string(m.Network.Tier))
	for _, allowed := range m.Network.Allow {
		add(drivers.FieldAllow, choose(allowed.Private, "allow_private", ""), string(allowed.Rule), strconv.Quote(string(allowed.Rule)))
	}
	for _, w := range m.Workspaces {
		if w.Mode == spec.Served {
			add(drivers.FieldServed, "", "", w.Path)
			continue
		}
		private := choose(len(w.Private) > 0, fmt.Sprintf(", private %q", w.Private), "")
		add(drivers.FieldWorkspace, "", w.Path, fmt.Sprintf("%s (%s%s%s)", w.Path, w.Mode, private, choose(w.GitDir != "", ", with "+w.GitDir, "")))
	}
	for _, v := range m.Volumes {
		add(drivers.FieldVolume, "", v.Path, v.Path+choose(v.Tmpfs, " (tmpfs)", "")+choose(v.Size > 0, " "+v.Size.String(), ""))
	}
	for _, port := range m.Ports {
		host := choose(port.Host == 0, "a free port", fmt.Sprintf("127.0.0.1:%d", port.Host))
		add(drivers.FieldPort, "port."+port.Name, "", fmt.Sprintf("%d on %s", port.Guest, host))
	}
	for _, port := range m.HostPorts {
		add(drivers.FieldHostPort, "host_port."+port.Name, "", fmt.Sprintf("the host's %d as %d", port.Host, port.Guest))
	}
	for _, socket := range m.Sockets {
		add(drivers.FieldSocket, "", socket.Guest, socket.Host+" as "+socket.Guest)
	}
	for _, secret := range m.Secrets {
		add(drivers.FieldSecret, "secret."+secret.Name, "", secret.Env+" for "+netrule.Join(secret.Hosts)+choose(secret.Optional, " (optional)", ""))
		for _, host := range secret.Hosts {
			if port := strconv.Itoa(int(host.Port())); host.Port() != netrule.DefaultPort {
				add(drivers.FieldSecretPort, "", port, port)
			}
		}
	}
	return fields
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func (p *planner) compareLifecycles(old spec.Lifecycle) {
	describe := func(l spec.Lifecycle) settings {
		all := settings{
			{path: "running"}:                   map[spec.Running]string{spec.Always: "true", spec.Never: "false"}[l.Running],
			{path: "lifecycle.prevent_destroy"}: choose(l.PreventDestroy, "true", ""),
		}
		for _, path := range l.Keep {
			all[setting{"keep", path}] = strconv.Quote(path)
		}
		return all
	}
	p.compare(describe(old), describe(p.Wanted.Lifecycle), 0)
}

package plan

import (
	"slices"
	"strings"

	"acq/drivers"
	"acq/spec"
)

// checkFeatures refuses what the driver cannot enforce.
func (p *planner) checkFeatures() {
	refuse := func(what, reason string, can func(drivers.Capabilities) bool) {
		other := "no other usable driver can"
		if i := slices.IndexFunc(p.Alternatives, can); i >= 0 {
			other = "the " + p.Alternatives[i].Name + " driver can"
		}
		p.problem("the %s driver cannot provide %s: %s; %s", p.Capabilities.Name, what, reason, other)
	}
	if p.Wanted.Isolation == spec.VM && p.Capabilities.Isolation != spec.VM {
		refuse(`isolation = "vm"`, "it shares the host's kernel", func(c drivers.Capabilities) bool { return c.Isolation == spec.VM })
	}
	for _, feature := range drivers.Features(p.Wanted.Machine, p.Wanted.Tunnel) {
		if reason, refused := p.Capabilities.Refuses[feature]; refused {
			refuse(string(feature), reason, func(c drivers.Capabilities) bool { return c.Refuses[feature] == "" })
		}
	}
	if p.Goal == Converge {
		p.checkProviders()
	}
	for _, path := range MountPaths(p.Wanted.Machine) {
		if bad := p.Capabilities.UnmountableCharacters; strings.ContainsAny(path, bad) {
			refuse("the mount "+path, "it cannot mount a path with any of "+bad,
				func(c drivers.Capabilities) bool { return !strings.ContainsAny(path, c.UnmountableCharacters) })
		}
	}
}

func (p *planner) addCaveats() {
	p.plan.Notes = append(p.plan.Notes, p.Wanted.Notes...)
	p.noteMissingKeys()
	if p.Wanted.Machine.SSHAgent {
		p.note("your ssh-agent is forwarded, so the sandbox can sign with your keys; ssh_agent = false turns that off")
	}
	for _, feature := range drivers.Features(p.Wanted.Machine, p.Wanted.Tunnel) {
		if caveat := p.Capabilities.Caveats[feature]; caveat != "" {
			p.note("%s", caveat)
		}
	}
}

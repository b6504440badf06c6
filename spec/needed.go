package spec

import (
	"fmt"
	"strconv"
)

// Grants lists what the user must agree to before a file can have this machine.
// outside reports whether a host path lies outside the project.
func (m Machine) Grants(outside func(path string) bool) []Grant {
	var grants []Grant
	need := func(condition bool, kind GrantKind, subject string) {
		if condition {
			grants = append(grants, Grant{kind, subject})
		}
	}
	for _, workspace := range m.Workspaces {
		need(outside(workspace.Path), GrantWorkspace, fmt.Sprintf("%s (%s)", workspace.Path, workspace.Mode))
	}
	for _, socket := range m.Sockets {
		need(true, GrantSocket, socket.Host)
	}
	for _, port := range m.HostPorts {
		need(true, GrantHostPort, strconv.Itoa(int(port.Host)))
	}
	for _, secret := range m.Secrets {
		for _, rule := range secret.Hosts {
			grants = append(grants, SecretGrant(secret.Name, rule))
		}
	}
	for _, allowed := range m.Network.Allow {
		need(allowed.Private, GrantAllowPrivate, string(allowed.Rule))
		need(allowed.Rule.IsCIDR(), GrantCIDR, string(allowed.Rule))
	}
	// The baseline comes from the lockfile, which is no more trusted than the rest of a repository.
	for _, rule := range m.Network.Baseline {
		need(rule.IsCIDR(), GrantCIDR, string(rule))
	}
	need(m.SSHAgent, GrantSSHAgent, "")
	need(m.Network.Tier == Open, GrantTier, string(Open))
	return grants
}

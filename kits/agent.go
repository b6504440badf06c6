package kits

import (
	"fmt"
	"strings"
)

// A Launch says how a sandbox's agent is started.
type Launch struct {
	// Agent is its name.
	Agent string `json:"agent"`
	// Argv is followed by the user's own arguments.
	Argv []string `json:"argv"`
}

// builtIn starts the name of each kit that acq makes for an agent. No label can hold a colon.
const builtIn = "agent:"

// AgentSetup names the kit that runs after all others: it gives the agent its settings and context, and checks that it is there.
const AgentSetup = builtIn + "setup"

// Installer names the kit that installs an agent's [Package] before all others.
func Installer(agent string) string { return builtIn + agent }

// InstalledBy returns the agent whose [Installer] has that name.
func InstalledBy(kit string) (agent string, ok bool) {
	agent, ok = strings.CutPrefix(kit, builtIn)
	return agent, ok && kit != AgentSetup
}

// IsBuiltIn reports whether acq made the kit with that name.
func IsBuiltIn(kit string) bool { return strings.HasPrefix(kit, builtIn) }

// Address is what messages call the kit with that name.
func Address(kit string) string {
	if IsBuiltIn(kit) {
		return "agent"
	}
	return "kit." + kit
}

// A Package is one version of an agent. acq fetches it on the host, and sends it with the guest program.
type Package struct {
	Agent   string `json:"agent"`
	Version string `json:"version"`
	// Program is the name of the file that starts it, wherever in a tarball that is.
	Program string               `json:"program"`
	Builds  map[Platform]Tarball `json:"builds"`
	// Cache is the host folder that keeps the tarballs.
	Cache string `json:"cache"`
}

// Package returns what acq installs for the agent, or nil.
func (s Setup) Package() *Package {
	if len(s.Kits) == 0 {
		return nil
	}
	return s.Kits[0].Package
}

// Build returns the tarball for a guest.
func (p *Package) Build(platform Platform) (Tarball, error) {
	for _, candidate := range []Platform{platform, Platform(strings.TrimSuffix(string(platform), musl)), AnyPlatform} {
		if build, ok := p.Builds[candidate]; ok {
			return build, nil
		}
	}
	return Tarball{}, fmt.Errorf("%s %s has no build for %s; use an image that has the agent", p.Agent, p.Version, platform)
}

// A Tarball is one version of an npm package.
type Tarball struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Integrity is "sha512-" and the hash in base64.
	Integrity string `json:"integrity"`
}

// A Platform is a guest's processor and C library.
type Platform string

// The platforms.
const (
	AnyPlatform Platform = "any"
	X64         Platform = "linux-x64"
	ARM64       Platform = "linux-arm64"
	X64Musl              = X64 + musl
	ARM64Musl            = ARM64 + musl

	musl = "-musl"
)

// DescribeAgent names the agent, with the version that acq installs or else its command. It is empty for the shell.
func (s Setup) DescribeAgent() string {
	switch installed := s.Package(); {
	case s.Launch == nil:
		return ""
	case installed != nil:
		return installed.Agent + " " + installed.Version
	}
	if command := strings.Join(s.Launch.Argv, " "); command != s.Launch.Agent {
		return fmt.Sprintf("%s (%s)", s.Launch.Agent, command)
	}
	return s.Launch.Agent
}

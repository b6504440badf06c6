// Package catalog names the published kits. acq holds none of them: each is a folder of one git repository.
package catalog

import (
	"cmp"
	"fmt"
	"strings"

	"acq/kits/gitkit"
	"acq/kits/suggest"
)

// Where the kits are published. Commit is that of v1.19.0.
const (
	Repository = "github.com/GSA-TTS/agentic-coding-patterns"
	Dir        = "integrations/isolation/acq-kits"
	Commit     = "941a286f912b99475429c3c00db49a99af5b241e"
)

// Prefix starts the source of a published kit.
const Prefix = "catalog:"

// The kits that acq itself asks for, or knows the needs of.
const (
	Certificate = "zscaler-ca-certificate"
	Provider    = "usai-provider"
	Playbook    = "agentic-coding-playbook"
	Signing     = "git-ssh-sign"
	OpenCode    = "opencode"
	Containers  = "oci-engine"
)

// A Kit is an entry of the catalog.
type Kit struct {
	Name string `json:"name"`
	// Role is "default", "agent" or "opt-in".
	Role    string `json:"role"`
	Purpose string `json:"purpose"`
}

// Kits lists the catalog, in the order in which its kits are applied.
func Kits() []Kit {
	return []Kit{
		{Certificate, "default", "trusts Zscaler's root CA"},
		{Provider, "default", "offers USAi's models"},
		{Playbook, "default", "gives agents the playbook's rules and skills"},
		{Signing, "default", "signs commits with your ssh-agent"},
		{OpenCode, "agent", "installs OpenCode, set up for the provider kits"},
		{Containers, "opt-in", "runs containers with Podman"},
		{"openchamber", "opt-in", "serves a web interface for OpenCode"},
		{"paseo", "opt-in", "serves Paseo, to steer agents from a browser"},
	}
}

// Names lists the names of [Kits].
func Names() (names []string) {
	for _, kit := range Kits() {
		names = append(names, kit.Name)
	}
	return names
}

// Source returns what "catalog:NAME" stands for at a commit, by default [Commit].
func Source(text, commit string) (gitkit.Source, error) {
	name := strings.TrimPrefix(text, Prefix)
	for _, kit := range Kits() {
		if kit.Name == name {
			return gitkit.ParseSource(gitkit.Prefix + "https://" + Repository + ".git#ref=" + cmp.Or(commit, Commit) + "&dir=" + Dir + "/" + name)
		}
	}
	return gitkit.Source{}, fmt.Errorf("the catalog has no kit named %q. %s", name, suggest.Hint(name, Names()))
}

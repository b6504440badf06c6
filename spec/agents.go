package spec

import (
	"cmp"
	"path"
	"slices"

	"acq/kits"
)

// An Agent is a coding agent that acq knows.
type Agent struct {
	Name string
	// Secret names the built-in secret of its model provider, if it has one.
	Secret string
	// History is where it keeps its conversations and logins.
	History []Place
}

// A Place is Name in the guest folder that Variable gives, or else in Default, which is relative to the agent's home.
type Place struct{ Variable, Default, Name string }

// In returns the place's guest path, given the guest's environment.
func (p Place) In(env map[string]string) string {
	dir, _ := kits.GuestPath(env[p.Variable]) // An agent would not use such a value either.
	return path.Join(cmp.Or(dir, path.Join(kits.AgentHome, p.Default)), p.Name)
}

// Agents lists the agents, sorted by name.
func Agents() []Agent {
	home := func(name string) Place { return Place{Name: name} }
	config := func(name string) Place { return Place{"XDG_CONFIG_HOME", ".config", name} }
	data := func(name string) Place { return Place{"XDG_DATA_HOME", ".local/share", name} }
	return []Agent{
		{Name: "claude", History: []Place{{"CLAUDE_CONFIG_DIR", ".claude", ""}, {"CLAUDE_CONFIG_DIR", "", ".claude.json"}}},
		{Name: "codex", History: []Place{{"CODEX_HOME", ".codex", ""}}},
		{Name: "copilot", History: []Place{{"COPILOT_HOME", ".copilot", ""}}},
		{Name: "cursor", History: []Place{{"CURSOR_CONFIG_DIR", ".cursor", ""}, config("cursor")}},
		{Name: "docker-agent", History: []Place{home(".cagent"), config("cagent")}},
		{Name: "droid", History: []Place{home(".factory")}},
		{Name: "gemini", History: []Place{{"GEMINI_CLI_HOME", "", ".gemini"}}},
		{Name: "kiro", History: []Place{{"KIRO_HOME", ".kiro", ""}, data("kiro-cli")}},
		{Name: "opencode", History: []Place{data("opencode"), config("opencode"), {"XDG_STATE_HOME", ".local/state", "opencode"}}},
	}
}

// HistoryPaths lists where any agent keeps its history, with no variable set and in each of these environments.
// It covers every agent, since a kit or a person may have installed one.
func HistoryPaths(envs ...map[string]string) (paths []string) {
	for _, agent := range Agents() {
		for _, place := range agent.History {
			paths = append(paths, place.In(nil))
			for _, env := range envs {
				paths = append(paths, place.In(env))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

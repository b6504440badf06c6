package spec

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"acq/kits"
	"acq/kits/netrule"
)

// Shell is the value of `agent` for a sandbox that has none.
const Shell = "shell"

// An Agent is a coding agent that acq knows.
type Agent struct {
	Name string
	// Command starts it.
	Command string
	// Secret names the built-in secret of its model provider, if it has one.
	Secret string
	// It comes from NPM, or else from Image.
	NPM   *NPM
	Image string
	// Hosts are those of its maker's models and sign-in, sorted.
	Hosts []netrule.Rule
	// Env lies below what kits and the sandbox set.
	Env   map[string]string
	Files []AgentFile
	// History is where it keeps its conversations and logins.
	History []Place
}

// NPM says how an agent's maker publishes it.
type NPM struct {
	// Name is the package whose "latest" tag gives the version.
	Name string
	// Builds are the packages that hold the program, each as NAME@VERSION with "*" for that version.
	Builds map[kits.Platform]string
	// Program is the name of the file to run.
	Program string
	// Node is the least major version of Node that it needs, if it needs any.
	Node int
	// Launcher is for an agent that cannot be started directly: scripts by name, of which "start" does.
	Launcher map[string]string
}

// Tarball names a build of one version.
func (n *NPM) Tarball(platform kits.Platform, version string) kits.Tarball {
	build := n.Builds[platform]
	at := strings.LastIndex(build, "@")
	return kits.Tarball{Name: build[:at], Version: strings.Replace(build[at+1:], "*", version, 1)}
}

// An AgentFile gives an agent settings, or the kits' context. One that would be empty is not written.
type AgentFile struct {
	Path  string
	Claim Claim
	Text  string
	// Context follows Text if there is any context, which replaces [Context] or [QuotedContext] in it.
	Context string
}

// A Claim says how far a path is acq's.
type Claim int

// The claims. Only the first replaces a file that is there.
const (
	Owned Claim = iota
	// Linked makes the path a link to acq's file, so that no copy of it is carried along with an agent's history.
	Linked
	// Seeded makes it a copy, which the agent then edits.
	Seeded
)

// The marks in [AgentFile.Context]. The second becomes a string of JSON and TOML.
const (
	Context       = "{context}"
	QuotedContext = "{quoted}"
)

// A Place is Name in the guest folder that Variable gives, or else in Default, which is relative to the agent's home.
type Place struct{ Variable, Default, Name string }

// In returns the place's guest path, given the guest's environment.
func (p Place) In(env map[string]string) string {
	dir, _ := kits.GuestPath(env[p.Variable]) // An agent would not use such a value either.
	return path.Join(cmp.Or(dir, path.Join(kits.AgentHome, p.Default)), p.Name)
}

// Agents lists the agents, sorted by name. They are shared, so treat them as read-only.
func Agents() []Agent { return agents() }

var agents = sync.OnceValue(func() []Agent {
	const templates, own = "docker.io/docker/sandbox-templates:", "/var/lib/acq/agent"
	type env = map[string]string
	home := func(name string) Place { return Place{Name: name} }
	config := func(name string) Place { return Place{"XDG_CONFIG_HOME", ".config", name} }
	data := func(name string) Place { return Place{"XDG_DATA_HOME", ".local/share", name} }
	hosts := func(names string) (rules []netrule.Rule) {
		for _, name := range slices.Sorted(strings.FieldsSeq(names)) {
			rules = append(rules, netrule.Rule(name+":443"))
		}
		return rules
	}
	builds := func(prefix, x64, arm64, x64Musl, arm64Musl string) map[kits.Platform]string {
		return map[kits.Platform]string{
			kits.X64: prefix + x64 + "@*", kits.ARM64: prefix + arm64 + "@*", kits.X64Musl: prefix + x64Musl + "@*", kits.ARM64Musl: prefix + arm64Musl + "@*",
		}
	}
	return []Agent{{
		Name: "claude", Command: "claude", Secret: "anthropic",
		NPM: &NPM{
			Name: "@anthropic-ai/claude-code", Program: "claude",
			Builds: builds("@anthropic-ai/claude-code-linux-", "x64", "arm64", "x64-musl", "arm64-musl"),
		},
		Hosts:   hosts("api.anthropic.com claude.ai claude.com platform.claude.com"),
		Env:     env{"DISABLE_AUTOUPDATER": "1", "DISABLE_INSTALLATION_CHECKS": "1"},
		Files:   []AgentFile{{Path: "/etc/claude-code/.claude/rules/acq.md", Context: Context}},
		History: []Place{{"CLAUDE_CONFIG_DIR", ".claude", ""}, {"CLAUDE_CONFIG_DIR", "", ".claude.json"}},
	}, {
		Name: "codex", Command: "codex", Secret: "openai",
		NPM: &NPM{
			Name: "@openai/codex", Program: "codex",
			Builds: map[kits.Platform]string{kits.X64: "@openai/codex@*-linux-x64", kits.ARM64: "@openai/codex@*-linux-arm64"},
		},
		Hosts: hosts("api.openai.com auth.openai.com chatgpt.com"),
		Files: []AgentFile{{
			Path: "/etc/codex/config.toml", Claim: Linked,
			// Its own sandbox needs namespaces, which a guest may not be able to make.
			Text:    "check_for_update_on_startup = false\nsandbox_mode = \"danger-full-access\"\n",
			Context: "developer_instructions = " + QuotedContext + "\n",
		}},
		History: []Place{{"CODEX_HOME", ".codex", ""}},
	}, {
		Name: "copilot", Command: "copilot", Secret: "copilot",
		NPM: &NPM{
			Name: "@github/copilot", Program: "copilot",
			Builds:   builds("@github/copilot-", "linux-x64", "linux-arm64", "linuxmusl-x64", "linuxmusl-arm64"),
			Launcher: map[string]string{"start": copilotLauncher, "gh": copilotGH},
		},
		Hosts:   hosts("*.githubcopilot.com api.github.com github.com"),
		Env:     env{"COPILOT_AUTO_UPDATE": "false", "COPILOT_CUSTOM_INSTRUCTIONS_DIRS": own},
		Files:   []AgentFile{{Path: own + "/.github/instructions/acq.instructions.md", Context: Context}},
		History: []Place{{"COPILOT_HOME", ".copilot", ""}},
	}, {
		Name: "cursor", Command: "cursor-agent", Image: templates + "cursor-agent-docker",
		Hosts:   hosts("*.cursor.com *.cursor.sh"),
		History: []Place{{"CURSOR_CONFIG_DIR", ".cursor", ""}, config("cursor")},
	}, {
		Name: "docker-agent", Command: "docker-agent", Image: templates + "docker-agent-docker",
		Hosts:   hosts("models.dev"),
		History: []Place{home(".cagent"), home(".config/cagent")},
	}, {
		Name: "droid", Command: "droid", Image: templates + "droid-docker",
		Hosts:   hosts("*.factory.ai api.workos.com"),
		Files:   []AgentFile{{Path: kits.AgentHome + "/.factory/AGENTS.md", Claim: Linked, Context: Context}},
		History: []Place{home(".factory")},
	}, {
		Name: "gemini", Command: "gemini", Secret: "gemini",
		NPM:   &NPM{Name: "@google/gemini-cli", Program: "gemini.js", Node: 20, Builds: map[kits.Platform]string{kits.AnyPlatform: "@google/gemini-cli@*"}},
		Hosts: hosts("cloudcode-pa.googleapis.com generativelanguage.googleapis.com oauth2.googleapis.com"),
		Files: []AgentFile{
			// It refuses system settings that the agent's account owns, as all are where root is the same account.
			{Path: kits.AgentHome + "/.gemini/settings.json", Claim: Seeded, Text: `{"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}`},
			{Path: kits.AgentHome + "/.gemini/extensions/acq/gemini-extension.json", Context: `{"name": "acq", "version": "1.0.0"}`},
			{Path: kits.AgentHome + "/.gemini/extensions/acq/GEMINI.md", Claim: Linked, Context: Context},
		},
		History: []Place{{"GEMINI_CLI_HOME", "", ".gemini"}},
	}, {
		Name: "kiro", Command: "kiro-cli", Image: templates + "kiro-docker",
		Hosts:   hosts("*.kiro.dev oidc.us-east-1.amazonaws.com q.us-east-1.amazonaws.com"),
		Files:   []AgentFile{{Path: kits.AgentHome + "/.kiro/steering/acq.md", Claim: Linked, Context: Context}},
		History: []Place{{"KIRO_HOME", ".kiro", ""}, data("kiro-cli")},
	}, {
		Name: "opencode", Command: "opencode", Secret: "opencode",
		NPM: &NPM{
			Name: "opencode-ai", Program: "opencode",
			// The baseline builds need no AVX2, which an emulated or older processor lacks.
			Builds: builds("opencode-linux-", "x64-baseline", "arm64", "x64-baseline-musl", "arm64-musl"),
		},
		Hosts: hosts("*.opencode.ai models.dev"),
		Env:   env{"OPENCODE_DISABLE_AUTOUPDATE": "1"},
		Files: []AgentFile{
			{Path: "/etc/opencode/opencode.json", Claim: Linked, Context: `{"$schema": "https://opencode.ai/config.json", "instructions": ["` + own + `/context.md"]}`},
			{Path: own + "/context.md", Context: Context},
		},
		History: []Place{data("opencode"), config("opencode"), {"XDG_STATE_HOME", ".local/state", "opencode"}},
	}}
})

// Copilot ignores a variable's token unless it is shaped like GitHub's, which no placeholder is. It takes any from `gh auth token`.
const (
	copilotLauncher = `#!/bin/sh
program=/var/lib/acq/agents/copilot/.program
[ -x $program ] || program=$(command -v copilot)
[ -z "$COPILOT_GITHUB_TOKEN" ] || PATH=/var/lib/acq/launcher:$PATH
exec "$program" "$@"
`
	copilotGH = `#!/bin/sh
[ "$1 $2" != 'auth token' ] || exec printf '%s\n' "$COPILOT_GITHUB_TOKEN"
PATH=$(printf %s "$PATH" | sed 's|/var/lib/acq/launcher:||g')
exec gh "$@"
`
)

// AgentNamed returns the agent with that name.
func AgentNamed(name string) (Agent, bool) {
	i := slices.IndexFunc(Agents(), func(agent Agent) bool { return agent.Name == name })
	if i < 0 {
		return Agent{}, false
	}
	return Agents()[i], true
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

package project_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"acq/kits"
	"acq/spec"
	"acq/spec/project"
)

func withAgent(t *testing.T, body, lock string) *fixture {
	f := newFixture(t, "kit \"k\" { source = \"./k\" }\nsandbox \"s\" {\ntier = \"strict\"\n"+body+"\n}\n")
	f.write("k/spec.yaml", kitSpec("k", "agent: {name: pi, entrypoint: pi --chat}\nagentContext: Hello\n"))
	f.write(project.LockFileName, "format_version = 2\n"+lock)
	f.Environ = append(f.Environ, "NPM_CONFIG_REGISTRY=http://127.0.0.1:1")
	return f
}

func claudeEntry(version, hash string) string {
	return fmt.Sprintf("agent \"claude\" {\nversion = %q\nhashes = { linux-x64 = %q }\nhosts = [\"locked.example.org\"]\n}\n", version, hash)
}

var anyHash = "sha512-" + strings.Repeat("A", 86) + "=="

func TestAnAgentKitGivesTheAgentUnlessTheSandboxNamesAnother(t *testing.T) {
	own := &kits.Launch{Agent: "pi", Argv: []string{"pi", "--chat"}}
	for line, want := range map[string]*kits.Launch{
		"": own, `agent = "pi"`: own, `agent = "shell"`: nil, `agent = "claude"`: {Agent: "claude", Argv: []string{"claude"}},
	} {
		same(t, withAgent(t, "kits = [kit.k]\n"+line, claudeEntry("1.0.0", anyHash)).only().Setup.Launch, want)
	}
	withAgent(t, `agent = "pi"`, "").refuses(`knows no agent "pi"`)
	same(t, len(withAgent(t, "kits = [kit.k]", "").only().Notes), 1) // It has no place for the context.
}

func TestAnAgentGetsItsLockedHostsAndNoSecret(t *testing.T) {
	sandbox := withAgent(t, "agent = \"claude\"\nenv = { DISABLE_AUTOUPDATER = \"0\" }", claudeEntry("1.0.0", anyHash)).only()
	same(t, sandbox.Machine.Network.Allow, []spec.Allowed{{Rule: "locked.example.org:443", From: "agent.claude"}})
	same(t, sandbox.Machine.Secrets, nil)
	same(t, sandbox.Setup.Env["DISABLE_AUTOUPDATER"], "0")
	same(t, sandbox.Setup.Package().Builds, map[kits.Platform]kits.Tarball{kits.X64: {Name: "@anthropic-ai/claude-code-linux-x64", Version: "1.0.0", Integrity: anyHash}})
}

func TestAnAgentFromAnImageBringsItsPinnedImage(t *testing.T) {
	kiro, _ := spec.AgentNamed("kiro")
	digest := "sha256:" + strings.Repeat("0", 64)
	lock := fmt.Sprintf("image %q {\ndigest = %q\n}\n", kiro.Image, digest)
	same(t, withAgent(t, `agent = "kiro"`, lock).only().Machine.ImageRef(), kiro.Image+"@"+digest)
	same(t, withAgent(t, "agent = \"kiro\"\nimage = \"host\"", lock).only().Machine.ImageRef(), "host")
}

func TestAWrongOrMissingAgentEntry(t *testing.T) {
	for lock, want := range map[string]string{
		claudeEntry("../../x", anyHash):       "not an exact version",
		claudeEntry("1.0", anyHash):           "not an exact version",
		claudeEntry("1.0.0", "sha1-AAAA"):     "SHA-512",
		"agent \"claude\" {\nhosts = []\n}\n": "has a version and hashes",
		"":                                    "cannot be reached",
	} {
		withAgent(t, `agent = "claude"`, lock).refuses(want)
	}
}

func TestTheTableOfAgents(t *testing.T) {
	docs := page(t, "agents.md")
	for _, agent := range spec.Agents() {
		_, builtin := spec.BuiltinSecret(agent.Secret)
		if (agent.NPM == nil) == (agent.Image == "") || agent.Secret != "" && !builtin || !slices.IsSorted(agent.Hosts) {
			t.Errorf("%s needs one source, a built-in secret if any, and sorted hosts", agent.Name)
		}
		for _, host := range agent.Hosts {
			if !strings.Contains(docs, "`"+strings.TrimSuffix(string(host), ":443")+"`") {
				t.Errorf("agents.md lacks %s of %s", host, agent.Name)
			}
		}
	}
}

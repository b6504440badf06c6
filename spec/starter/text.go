package starter

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"acq/kits"
	"acq/spec"
)

// A layout is what varies in sandbox.hcl.
type layout struct {
	agent spec.Agent
	steps []step
	clone bool
	// private matters only without a clone.
	private []string
}

const header = `# acq keeps sandboxes equal to this file: "acq plan" shows what differs, and
# "acq apply" closes the gap. Commit it, and sandbox.lock.hcl beside it.
`

const secretBlock = `
# The agent holds only a placeholder for its key. Store yours with
# "acq secret set -g %s", or sign in from inside the agent.
secret %[1]q {
  optional = true
}
`

const installBlock = `install {
  command  = %s
  user     = "agent"
  workdir  = path.project
  triggers = %s
}
`

const sandboxBlock = `
sandbox %q {
  agent = %q
  kits  = [kit.deps]
%s
  # "balanced" reaches model providers, package registries and code hosts, and
  # "strict" only what is named. "acq policy suggest %[1]s" lists denied hosts.
  tier  = "balanced"
  allow = []

  workspace {
    path = "."

%[4]s  }

  # port "web" {
  #   guest = 3000 # published on a free port of the host's loopback
  # }
}
`

const cloneLines = `# A clone of what is committed, without .env or other untracked files.
# "git fetch sandbox-` + Sandbox + `" gets its commits. "rw" edits your own files.
mode = "clone"
`

const sharedLines = `# The sandbox edits your own files. In git, "clone" gives it a copy.
mode = "rw"
`

func (l layout) text() []byte {
	text := bytes.NewBufferString(header)
	var secrets string
	if l.agent.Secret != "" {
		fmt.Fprintf(text, secretBlock, l.agent.Secret)
		secrets = fmt.Sprintf("secrets = [secret.%s]\n", l.agent.Secret)
	}
	text.WriteString("\n# An install step runs once, and again when one of its triggers changes.\nkit \"deps\" {\n")
	if len(l.steps) == 0 {
		text.WriteString(commented(fmt.Sprintf(installBlock, list([]string{"make", "setup"}), list([]string{"Makefile"}))))
	}
	for _, s := range l.steps {
		var lines string
		if s.env != nil {
			lines = "env = {\n"
			for _, name := range slices.Sorted(maps.Keys(s.env)) {
				lines += fmt.Sprintf("  %s = %s\n", name, quote(s.env[name]))
			}
			lines += "}\n"
		}
		if lines += fmt.Sprintf(installBlock, list(s.command), list(s.files)); s.obstacle != "" {
			lines = commented(lines)
		}
		text.WriteString(lines)
	}
	text.WriteString("}\n")
	sharing := sharedLines
	if l.clone {
		sharing = cloneLines
	} else if len(l.private) > 0 {
		sharing += "\n# It has its own copy of these, so that its builds and yours do not mix.\nprivate = " + list(l.private) + "\n"
	}
	fmt.Fprintf(text, sandboxBlock, Sandbox, l.agent.Name, secrets, sharing)
	return hclwrite.Format(text.Bytes())
}

const localHeader = `# Your own layer over sandbox.hcl; keep it out of git. A sandbox sees only the
# system's programs, so this lends it your %s.
# When those move, delete this file and run "acq init --tools".
`

// text is nil if nothing is lent.
func (t *toolbox) text(labels []string) []byte {
	if len(t.lent) == 0 {
		return nil
	}
	text := fmt.Appendf(nil, localHeader, strings.Join(t.lent, ", "))
	path := kits.AgentHome + "/.local/bin:" + strings.Join(t.guestPath(), ":")
	for _, label := range labels {
		text = fmt.Appendf(text, "\nsandbox %s {\nenv = {\nPATH = %s\n}\n", quote(label), quote(path))
		for _, folder := range t.folders {
			text = fmt.Appendf(text, "workspace {\npath = %s\nmode = \"ro\"\n}\n", quote(folder))
		}
		text = append(text, "}\n"...)
	}
	return hclwrite.Format(text)
}

func commented(lines string) (comment string) {
	for line := range bytes.Lines(hclwrite.Format([]byte(lines))) {
		comment += "# " + string(line)
	}
	return comment
}

func quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

func list(items []string) string {
	var quoted []string
	for _, item := range items {
		quoted = append(quoted, quote(item))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

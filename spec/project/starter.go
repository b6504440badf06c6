package project

import (
	"fmt"
	"os"
	"path/filepath"
)

const starterText = `# acq keeps sandboxes equal to this file: "acq plan" shows what differs, and
# "acq apply" closes the gap. Commit it, and sandbox.lock.hcl beside it.

# A kit sets a sandbox up. To use this one, uncomment it and the kits line below.
# kit "setup" {
#   install {
#     command  = %s
#     user     = "agent"
#     workdir  = path.project
#     triggers = [%q] # runs again when this changes
#   }
# }

sandbox "dev" {
  # "balanced" reaches model providers, package registries and code hosts.
  # "strict" reaches only the hosts in allow.
  tier  = "balanced"
  allow = []

  # kits = [kit.setup]

  # The sandbox sees this folder at the same path, and nothing else of yours.
  workspace {
    path = "."
%s  }

  # port "web" {
  #   guest = 3000 # published on a free port of the host's loopback
  # }
}
`

const cloneText = `
    # It gets a clone of what is committed, without .env or other untracked files, and
    # "git fetch sandbox-dev" brings its commits back. With "rw" it edits your own files.
    mode = "clone"
`

// Starter returns a first sandbox.hcl for the project in dir. It applies as it is, with no network.
func Starter(dir string) []byte {
	// The first whose marker file exists is used, or else the last.
	ecosystems := []struct{ marker, install, private string }{
		{"package-lock.json", `["npm", "ci"]`, "node_modules"},
		{"package.json", `["npm", "install"]`, "node_modules"},
		{"go.mod", `["go", "mod", "download"]`, ""},
		{"Cargo.toml", `["cargo", "fetch"]`, "target"},
		{"requirements.txt", `["sh", "-c", "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"]`, ".venv"},
		{"pyproject.toml", `["sh", "-c", "python3 -m venv .venv && .venv/bin/pip install -e ."]`, ".venv"},
		{"Makefile", `["make"]`, ""},
	}
	chosen := ecosystems[len(ecosystems)-1]
	for _, ecosystem := range ecosystems {
		if _, err := os.Stat(filepath.Join(dir, ecosystem.marker)); err == nil {
			chosen = ecosystem
			break
		}
	}
	sharing := ""
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		sharing = cloneText
	} else if chosen.private != "" {
		sharing = fmt.Sprintf("\n    # The sandbox has its own copy of these, so that its builds and yours do not mix.\n    private = [%q]\n", chosen.private)
	}
	return fmt.Appendf(nil, starterText, chosen.install, chosen.marker, sharing)
}

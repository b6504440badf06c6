//go:build unix

package starter_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"acq/spec"
	"acq/spec/hostpath"
	"acq/spec/project"
	"acq/spec/starter"
)

// propose runs a script in a project's folder, on a machine whose system is in $usr, and whose user's PATH starts with $path.
// There, "language PREFIX NAME…" installs programs that say where they are.
func propose(t *testing.T, script string, edit func(*starter.Options)) (starter.Proposal, starter.Options) {
	t.Helper()
	top := hostpath.Real(t.TempDir())
	home, usr := top+"/my ${home}", top+"/usr"
	o := starter.Options{
		Dir: home + "/app", Home: home, Reserved: []string{home + "/.local/state/acq"},
		Host: &starter.HostImage{Folders: []string{usr}, Path: []string{usr + "/bin"}},
	}
	o.Agent, _ = spec.AgentNamed("claude")
	setup := exec.CommandContext(t.Context(), "sh", "-ec", `mkdir -p "$HOME/app"; cd "$HOME/app"
language() { at=$1; shift; mkdir -p "$at/bin"; for name; do printf "#!/bin/sh\necho '%s'\n" "$at" >"$at/bin/$name"; chmod +x "$at/bin/$name"; done; }
commit() { git init -q; git add .; git -c user.name=T -c user.email=t@example.org commit -qm one; }
language "$usr" node npm pnpm yarn go python3 uv
`+script+"\nprintf %s \"$path\"")
	setup.Env = []string{"HOME=" + home, "usr=" + usr, "PATH=" + os.Getenv("PATH")}
	path, err := setup.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, path)
	}
	if o.Environ = []string{"HOME=" + home, "PATH=" + string(path) + ":" + usr + "/bin"}; edit != nil {
		edit(&o)
	}
	p := starter.Propose(t.Context(), o)

	// Whatever it is, it is tidy and valid, with or without its comment marks.
	uncommented := regexp.MustCompile(`(?m)^  # (install|env|port|  |})`).ReplaceAll(p.Shared, []byte("  $1"))
	for _, shared := range [][]byte{p.Shared, uncommented} {
		for name, text := range map[string][]byte{project.FileName: shared, project.LocalFileName: p.Local} {
			if formatted, err := project.Format(name, text); err != nil || string(formatted) != string(text) {
				t.Errorf("not formatted: %v\n%s", err, text)
			}
			if err := os.WriteFile(filepath.Join(o.Dir, name), text, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if err := project.Validate(t.Context(), project.Options{Dir: o.Dir, Home: o.Home, Reserved: o.Reserved, Version: "1.0.0"}); err != nil {
			t.Errorf("%v\n%s", err, shared)
		}
	}
	return p, o
}

// values joins those of an attribute, where it is not commented out.
func values(text []byte, attribute string) string {
	var all []string
	for _, match := range regexp.MustCompile(`(?m)^ +`+attribute+` += (.*)`).FindAllSubmatch(text, -1) {
		all = append(all, strings.NewReplacer(`"`, "", ",", "", "[", "", "]", "", "$${", "${").Replace(string(match[1])))
	}
	return strings.Join(all, "; ")
}

func checkNotes(t *testing.T, p starter.Proposal, want string) {
	t.Helper()
	if notes := strings.Join(p.Notes, "\n"); !strings.Contains(notes, want) || want == "" && notes != "" {
		t.Errorf("the notes are %q, want %q", notes, want)
	}
}

func TestStepsFitTheProject(t *testing.T) {
	const pip = "sh -c python3 -m venv .venv && echo '*' >.venv/.gitignore && .venv/bin/pip install "
	for script, want := range map[string]struct{ command, triggers, mode, private, note string }{
		"touch README":       {"", "", "rw", "", ""},
		"mkdir package.json": {"", "", "rw", "", ""},
		"touch package.json": {"npm install --no-package-lock", "package.json", "rw", "node_modules", ""},
		"touch package.json package-lock.json; commit":  {"npm ci", "package.json package-lock.json", "clone", "", ""},
		"touch package.json pnpm-lock.yaml":             {"pnpm install --frozen-lockfile", "package.json pnpm-lock.yaml", "rw", "node_modules", ""},
		"touch package.json yarn.lock":                  {"yarn install --frozen-lockfile", "package.json yarn.lock", "rw", "node_modules", ""},
		"touch package.json yarn.lock .yarnrc.yml":      {"yarn install --immutable", "package.json yarn.lock .yarnrc.yml", "rw", "node_modules", ""},
		"touch package.json bun.lock":                   {"", "", "rw", "node_modules", "bun is not installed"},
		"touch pyproject.toml uv.lock requirements.txt": {"uv sync --frozen", "pyproject.toml uv.lock", "rw", ".venv", ""},
		"echo [build-system] >pyproject.toml":           {pip + "-e .", "pyproject.toml", "rw", ".venv", ""},
		"echo [project] >pyproject.toml":                {"", "", "rw", ".venv", "no [build-system]"},
		"echo [tool.ruff] >pyproject.toml":              {"", "", "rw", "", ""},
		"touch go.mod go.sum requirements.txt; commit":  {"go mod download; " + pip + "-r requirements.txt", "go.mod go.sum; requirements.txt", "clone", "", ""},

		// A clone lacks what is not committed.
		"touch package.json; commit; touch package-lock.json": {"npm install --no-package-lock", "package.json", "clone", "", ""},
		"touch README; commit; touch go.mod; git add go.mod":  {"", "", "clone", "", "go.mod is not committed"},
		"touch go.mod; git init -q":                           {"go mod download", "go.mod", "rw", "", "no commit"},
		"touch go.mod; cd ..; commit":                         {"go mod download", "go.mod", "rw", "", "without its repository"},
	} {
		t.Run(script, func(t *testing.T) {
			p, _ := propose(t, script, nil)
			got := []string{values(p.Shared, "command"), values(p.Shared, "triggers"), values(p.Shared, "mode"), values(p.Shared, "private"), string(p.Local)}
			if diff := cmp.Diff([]string{want.command, want.triggers, want.mode, want.private, ""}, got); diff != "" {
				t.Error(diff)
			}
			checkNotes(t, p, want.note)
		})
	}
}

func TestToolsOutsideTheSystemAreLent(t *testing.T) {
	for name, c := range map[string]struct{ script, shared, path, note string }{
		"nvm": {script: `touch package.json; language ~/nvm node npm; path=~/nvm/bin`, shared: "~/nvm", path: "~/nvm/bin:/usr/bin"},
		"a shim": {
			script: `touch requirements.txt; language ~/3.12 python3; mkdir ~/shims; cp ~/3.12/bin/python3 ~/shims; path=~/shims`,
			shared: "~/3.12", path: "~/3.12/bin:/usr/bin",
		},
		"off the path of the system": {script: `touch go.mod; language "$usr/lib/go" go; path=$usr/lib/go/bin`, path: "/usr/lib/go/bin:/usr/bin"},
		"one file": {
			script: `touch package.json bun.lock; language ~/.local bun; printf '\177ELF' >~/.local/bin/bun; path=~/.local/bin`,
			shared: "~/.local/bin", path: "/usr/bin:~/.local/bin",
		},
		"a script":               {script: `touch package.json bun.lock; language ~/x bun; path=~/x/bin`, note: "cannot be given"},
		"among the user's files": {script: `touch go.mod; rm "$usr/bin/go"; language ~/.local go; path=~/.local/bin`, note: "cannot be given"},
		"in the home itself":     {script: `touch go.mod; rm "$usr/bin/go"; language ~ go; path=~/bin`, note: "cannot be given"},
		"the system's instead":   {script: `touch go.mod; language ~/brew/Cellar/go go; path=~/brew/Cellar/go/bin`},
		"the project's own":      {script: `touch go.mod; rm "$usr/bin/go"; language "$PWD" go; path=$PWD/bin:bin`, note: "go is not installed"},
		"no venv module":         {script: `touch requirements.txt; echo false >>"$usr/bin/python3"`, note: "python3-venv"},
	} {
		t.Run(name, func(t *testing.T) {
			p, o := propose(t, c.script, nil)
			short := strings.NewReplacer("/home/agent/.local/bin:", "", o.Home, "~", o.Host.Folders[0], "/usr").Replace
			if diff := cmp.Diff([]string{c.shared, c.path}, []string{short(values(p.Local, "path")), short(values(p.Local, "PATH"))}); diff != "" {
				t.Error(diff)
			}
			if runs := values(p.Shared, "command") != ""; runs != (c.note == "") || strings.Contains(string(p.Shared), "home}") {
				t.Errorf("got\n%s", p.Shared)
			}
			checkNotes(t, p, c.note)
		})
	}
}

func TestAnotherImageGetsNoStepThatItMayLack(t *testing.T) {
	p, _ := propose(t, `touch package.json; language ~/nvm node npm; path=~/nvm/bin`, func(o *starter.Options) { o.Host = nil })
	if checkNotes(t, p, "whether the sandbox's image has npm"); values(p.Shared, "command") != "" || p.Local != nil {
		t.Errorf("got\n%s%s", p.Shared, p.Local)
	}
}

func TestAnAgentThatNeedsNodeIsLentIt(t *testing.T) {
	p, _ := propose(t, `language ~/nvm node; path=~/nvm/bin`, func(o *starter.Options) { o.Agent, _ = spec.AgentNamed("gemini") })
	if diff := cmp.Diff([]string{"node"}, p.Lent); diff != "" {
		t.Error(diff)
	}
}

func TestLikelyAgent(t *testing.T) {
	for _, c := range []struct{ installed, key, want string }{{"vi", "github", "claude"}, {"codex", "", "codex"}, {"codex", "gemini", "gemini"}} {
		_, o := propose(t, `language "$usr" `+c.installed, nil)
		if got := starter.LikelyAgent(o, func(secret string) bool { return secret == c.key }); got.Name != c.want {
			t.Errorf("%v: got %s", c, got.Name)
		}
	}
}

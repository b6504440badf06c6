package project_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"acq/kits"
	"acq/kits/netrule"
	"acq/spec"
	"acq/spec/project"
)

func fullExample(t testing.TB) string {
	t.Helper()
	source, err := os.ReadFile("testdata/full.hcl")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(source), "\r\n", "\n")
}

func TestEveryBlockAndAttribute(t *testing.T) {
	f := newFixture(t, fullExample(t))
	f.write("sandbox.lock", "v1")
	triggers := []string{f.path("sandbox.lock")}
	digest, err := project.TriggerDigest(triggers)
	f.must(err)
	notes, socket := filepath.Join(f.Home, "notes"), filepath.Join(f.Home, "tool.sock")
	page := kits.DigestOf([]byte("hello\nthere\n"))
	scratch := kits.Volume{Path: "/scratch", Tmpfs: true}

	loaded := f.load()
	same(t, loaded.Sandboxes, []spec.Sandbox{{
		Name: "dev", Driver: "msb", Isolation: spec.VM,
		Machine: spec.Machine{
			Image: "ghcr.io/example/agent:2@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef", CPUs: 2, Memory: 4 << 30, SSHAgent: true,
			Network: spec.Network{Tier: spec.Strict, Allow: []spec.Allowed{
				{Rule: "*.example.org:443", From: "tier.team"},
				{Rule: "192.0.2.0/24:443", From: "allow"},
				{Rule: "api.example.org:443", From: "secret.billing"},
				{Rule: "cdn.example.org:443", From: "kit.site"},
				{Rule: "docs.example.com:443", From: "allow"},
				{Rule: "git.corp.example:443", From: "allow_private", Private: true},
				{Rule: "github.com:22", From: "tier.team"},
				{Rule: "gitlab.com:443", From: "secret.gitlab"},
			}},
			Workspaces: []spec.Workspace{
				{Path: f.Dir, Mode: spec.ReadWrite, Private: []string{"build", "web/node_modules"}},
				{Path: notes, Mode: spec.ReadOnly},
			},
			Volumes:   []kits.Volume{scratch, {Path: "/var/cache/build", Size: 20 << 30}},
			Ports:     []kits.Port{{Name: "web", Guest: 8080, Host: 3000}},
			HostPorts: []spec.HostPort{{Name: "db", Host: 5432, Guest: 5432}},
			Sockets:   []spec.Socket{{Host: socket, Guest: "/home/agent/tool.sock"}},
			Secrets: []spec.Secret{
				{Name: "billing", Env: "BILLING_TOKEN", Hosts: []netrule.Rule{"api.example.org:443"}, Optional: true},
				{Name: "gitlab", Env: "GITLAB_TOKEN", Hosts: []netrule.Rule{"gitlab.com:443"}},
			},
		},
		Setup: kits.Setup{Env: map[string]string{"CI": "1", "GREETING": "héllo"}, Kits: []kits.Kit{{
			Name:  "site",
			Files: []kits.File{{Path: "/home/agent/site/index.html", Mode: 0o644, Digest: page}},
			Commands: []kits.Command{
				{Phase: kits.Install, Argv: []string{"npm", "ci"}, User: kits.Agent, Workdir: f.Dir, Triggers: triggers, TriggerDigest: digest},
				{Phase: kits.Startup, Argv: []string{"python3", "-m", "http.server", "8080", "-d", "/home/agent/site"}, User: kits.Agent, Background: true},
			},
			Env: map[string]string{"CI": "0", "GREETING": "héllo"}, Allow: []netrule.Rule{"cdn.example.org:443"}, Volumes: []kits.Volume{scratch},
		}}},
		Lifecycle: spec.Lifecycle{Running: spec.Always, Keep: []string{"/home/agent/notes"}, PreventDestroy: true},
		Notes:     []string{"variable CI of kit.site is shadowed by the sandbox"},
		Grants: []spec.Grant{
			{Kind: spec.GrantAllowPrivate, Subject: "git.corp.example:443"},
			{Kind: spec.GrantCIDR, Subject: "192.0.2.0/24:443"},
			{Kind: spec.GrantHostPort, Subject: "5432"},
			{Kind: spec.GrantSecret, Subject: "billing -> api.example.org:443"},
			{Kind: spec.GrantSecret, Subject: "gitlab -> gitlab.com:443"},
			{Kind: spec.GrantSocket, Subject: socket},
			{Kind: spec.GrantSSHAgent},
			{Kind: spec.GrantWorkspace, Subject: notes + " (ro)"},
		},
	}})
	same(t, loaded.Moves, []spec.Move{{From: "main", To: "dev"}})
	same(t, string(loaded.Contents[page]), "hello\nthere\n")
	same(t, loaded.LockChanges, nil)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := fullExample(t)
	f := newFixture(t, clean)
	want := f.load().Sandboxes
	for name, source := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + clean,
		"no final newline": strings.TrimSpace(clean),
		"tabs":             strings.ReplaceAll(clean, "\n  ", "\n\t"),
		"decomposed é":     strings.ReplaceAll(clean, "é", "e\u0301"),
		"upper-case hosts": strings.ReplaceAll(clean, "example.org", "Example.ORG"),
		"4GB":              strings.ReplaceAll(clean, `"4G"`, `"4GB"`),
		"4Gi":              strings.ReplaceAll(clean, `"4G"`, `"4 Gi"`),
		"unquoted mode":    strings.ReplaceAll(clean, "    content =", "    mode = 0644\n    content ="),
		"quoted number":    strings.ReplaceAll(clean, "guest = 8080", `guest = "8080"`),
	} {
		t.Run(name, func(t *testing.T) {
			f.write(project.FileName, source)
			same(t, f.load().Sandboxes, want)
		})
	}
}

func TestForEach(t *testing.T) {
	for expression, want := range map[string][]string{
		`toset(["b", "a"])`:                     {"py-a=a", "py-b=b"},
		`["3.12", "3.11"]`:                      {"py-3.11=3.11", "py-3.12=3.12"},
		`{ x = 1, y = 2 }`:                      {"py-x=1", "py-y=2"},
		`{ for i in range(2) : "n${i}" => -i }`: {"py-n0=-0", "py-n1=-1"},
		`{}`:                                    nil,
	} {
		var got []string
		for _, sandbox := range newFixture(t, `sandbox "py" {
			for_each = `+expression+`
			env      = { V = each.value }
		}`).load().Sandboxes {
			got = append(got, sandbox.Name+"="+sandbox.Setup.Env["V"])
		}
		same(t, got, want)
	}
}

func TestVariables(t *testing.T) {
	const source = `
		variable "size" {
			type    = number
			default = 1
			validation {
				condition     = var.size < 9
				error_message = "At most 8, not ${var.size}."
			}
		}
		variable "hosts" { type = list(string) }
		sandbox "dev" {
			cpus  = var.size
			allow = var.hosts
		}`
	f := newFixture(t, source)
	f.refuses("No value for variable", "--var hosts=")
	f.must(project.Validate(t.Context(), f.Options))

	f.Environ = append(f.Environ, `ACQ_VAR_hosts=["a.example.org"]`, "ACQ_VAR_size=2", "ACQ_VAR_other=ignored")
	same(t, f.only().Machine.CPUs, 2)
	same(t, f.only().Machine.Network.Allow, []spec.Allowed{{Rule: "a.example.org:443", From: "allow"}})
	f.Vars = map[string]string{"size": "3"}
	same(t, f.only().Machine.CPUs, 3)

	for text, vars := range map[string]map[string]string{
		"At most 8, not 9.":            {"size": "9"},
		`"many" from --var size`:       {"size": "many"},
		`Did you mean "size"?`:         {"siz": "1"},
		"does not fit the type list(s": {"hosts": "1"},
	} {
		f.Vars = vars
		f.refuses(text)
	}
}

func TestMoves(t *testing.T) {
	const sandboxes = "sandbox \"dev\" {}\nsandbox \"py\" { for_each = [\"a\", \"b\"] }\n"
	move := func(from, to string) string {
		return "moved {\nfrom = sandbox." + from + "\nto = sandbox." + to + "\n}\n"
	}
	for source, want := range map[string][]spec.Move{
		move("b", "dev") + move("a", "b"): {{From: "a", To: "dev"}, {From: "b", To: "dev"}},
		move("old", "py"):                 {{From: "old-a", To: "py-a"}, {From: "old-b", To: "py-b"}},
		move("py", `py["a"]`):             {{From: "py", To: "py-a"}},
		move(`py["c"]`, "dev"):            {{From: "py-c", To: "dev"}},
		move("old", `py["gone"]`):         nil,
	} {
		same(t, newFixture(t, sandboxes+source).load().Moves, want)
	}
	for source, want := range map[string]string{
		move("dev", "py"):                 "still declared",
		move("a", "b") + move("b", "a"):   "cycle",
		move("a", "dev") + move("a", "b"): "already moved",
		move("a", "deb"):                  `Did you mean "dev"?`,
		move("a.b.c", "dev"):              "Invalid address",
	} {
		newFixture(t, sandboxes+source).refuses(want)
	}
}

func TestLocalFileMerges(t *testing.T) {
	f := newFixture(t, `
		locals { size = "1G" }
		kit "a" {
			file "/a" { source = "absent-here" }
		}
		sandbox "dev" {
			tier   = "strict"
			cpus   = 2
			memory = local.size
			allow  = ["a.example.org"]
			env    = { A = "1", B = "1", C = "1" }
			kits   = [kit.a]
			workspace { private = ["x"] }
			port "web" { guest = 80 }
		}`)
	const local = `
		locals { size = "2G" }
		kit "a" {
			file "/a" { content = "mine" }
		}
		kit "b" {}
		sandbox "dev" {
			cpus  = null
			allow = ["b.example.org"]
			env   = { B = "2", C = null }
			kits  = [kit.b]
			workspace {
				mode    = "ro"
				private = ["y"]
			}
			port "web" { host = 8000 }
		}
	`
	f.write(project.LocalFileName, local)
	got := f.only()
	same(t, got.Machine, spec.Machine{
		Memory:     2 << 30,
		Network:    spec.Network{Tier: spec.Strict, Allow: []spec.Allowed{{Rule: "a.example.org:443", From: "allow"}, {Rule: "b.example.org:443", From: "allow"}}},
		Workspaces: []spec.Workspace{{Path: f.Dir, Mode: spec.ReadOnly, Private: []string{"x", "y"}}},
		Ports:      []kits.Port{{Name: "web", Guest: 80, Host: 8000}},
	})
	same(t, got.Setup, kits.Setup{Env: map[string]string{"A": "1", "B": "2"}, Kits: []kits.Kit{
		{Name: "a", Files: []kits.File{{Path: "/a", Mode: 0o644, Digest: kits.DigestOf([]byte("mine"))}}}, {Name: "b"},
	}})
	same(t, got.Grants, []spec.Grant{{Kind: spec.GrantLocalFile, Subject: string(kits.DigestOf([]byte(local + "\n")))}})

	f.IgnoreLocal = true
	f.refuses("absent-here does not exist")
}

func TestLocalKit(t *testing.T) {
	f := newFixture(t, `
		kit "sign" { source = "../kits/sign" }
		secret "github" { hosts = ["git.example.org"] }
		sandbox "dev" {
			tier    = "strict"
			kits    = [kit.sign, kit.sign]
			secrets = [secret.github]
		}`)
	f.write("../kits/sign/spec.yaml", kitSpec("git-ssh-sign", `
caps: {network: {tier: balanced, allow: ["10.0.0.1:22"]}}
environment: {GITHUB_TOKEN: unset}
publishedPorts: [{guest: 3000}]`))
	got := f.only()
	same(t, got.Machine.Ports, []kits.Port{{Name: "3000", Guest: 3000}})
	same(t, len(got.Setup.Kits), 1)
	same(t, got.Setup.Env, nil)
	same(t, got.Grants, []spec.Grant{
		{Kind: spec.GrantRead, Subject: f.path("../kits/sign")},
		{Kind: spec.GrantSecret, Subject: "github -> git.example.org:443"},
		{Kind: spec.GrantSSHAgent},
	})
	same(t, got.Notes, []string{
		"10.0.0.1:22 (from kit.sign) is not a public address, and is refused unless it is in allow_private",
		"kit.sign expects the balanced tier, and gets the sandbox's, which is strict",
		"variable GITHUB_TOKEN of a kit is shadowed by secret.github",
	})

	f.write("../kits/sign/spec.yaml", kitSpec("sign", "comands: []\n"))
	f.refuses("kits/sign/spec.yaml line 6", "   6: comands: []", `Did you mean "commands"?`)
}

func TestTriggerDigest(t *testing.T) {
	f := newFixture(t, "")
	digest := func() kits.Digest {
		d, err := project.TriggerDigest([]string{f.path("deps"), f.path("lock.json")})
		f.must(err)
		return d
	}
	seen := map[kits.Digest]bool{digest(): true}
	for _, change := range [][2]string{{"lock.json", ""}, {"deps/a/b", "x"}, {"deps/a/b", "y"}, {"lock.json", "1\n2\n"}} {
		f.write(change[0], change[1])
		if seen[digest()] {
			t.Errorf("writing %q left the digest as it was", change)
		}
		seen[digest()] = true
	}
	before := digest()
	f.write("lock.json", "1\r\n2\r\n")
	same(t, digest(), before)
}

func TestAllowHostsWidensOnlyTheNamedInstance(t *testing.T) {
	source := inSandbox("for_each = [\"a\", \"b\"]\nallow = toset([\"old.org\"])")
	edited, err := project.AllowHosts([]byte(source), "dev-b", []netrule.Rule{"new.org:22"})
	f := newFixture(t, string(edited))
	f.must(err)
	old, sandboxes := spec.Allowed{Rule: "old.org:443", From: "allow"}, f.load().Sandboxes
	same(t, sandboxes[0].Machine.Network.Allow, []spec.Allowed{old})
	same(t, sandboxes[1].Machine.Network.Allow, []spec.Allowed{{Rule: "new.org:22", From: "allow"}, old})
}

func TestFind(t *testing.T) {
	f := newFixture(t, "")
	f.write("a/b/file", "")
	f.must(os.Symlink(f.path("a/b"), f.path("../link")))
	dir, err := project.Find(f.path("../link"))
	f.must(err)
	same(t, dir, f.Dir)
	if _, err := project.Find(f.Home); !errors.Is(err, project.ErrNotFound) {
		t.Errorf("outside a project, got %v", err)
	}
}

func TestStarterLoadsAsItIsAndUncommented(t *testing.T) {
	for marker, private := range map[string][]string{"README": nil, "go.mod": nil, "package.json": {"node_modules"}, "pyproject.toml": {".venv"}} {
		f := newFixture(t, "")
		f.write(marker, "")
		starter := string(project.Starter(f.Dir))
		formatted, err := project.Format(project.FileName, []byte(starter))
		f.must(err)
		same(t, string(formatted), starter)
		f.write(project.FileName, starter)
		same(t, f.only().Machine.Workspaces, []spec.Workspace{{Path: f.Dir, Mode: spec.ReadWrite, Private: private}})

		f.write(project.FileName, strings.NewReplacer("# kit", "kit", "#   ", "", "# }", "}", "# port", "port").Replace(starter))
		same(t, [2]int{len(f.only().Setup.Kits), len(f.only().Machine.Ports)}, [2]int{1, 1})
	}
}

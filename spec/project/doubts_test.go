package project_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"acq/spec"
	"acq/spec/project"
)

func doubtNames(head, base *project.Reviewed) string {
	var all []string
	for sandbox, doubts := range head.Doubts(base) {
		for _, doubt := range doubts {
			all = append(all, sandbox+" "+doubt.Name)
		}
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

const doubtful = `
	variable "given" {}
	variable "usual" { default = "a" }
	locals {
		here  = endswith(path.project, "/project")
		hosts = local.here ? [] : ["${var.usual}.example.org"]
		data  = "${path.project}/data"
	}
	kit "listed" { allow = ["listed.example.org"] }
`

func doubtfulBox(body string) string { return doubtful + "sandbox \"box\" {\n" + body + "\n}\n" }

func doubtFixture(t *testing.T) *fixture {
	f := newFixture(t, "")
	f.Vars = map[string]string{"given": "a"}
	f.write("data/spec.yaml", kitSpec("data", ""))
	return f
}

func TestWhichReachDiffersBetweenMachines(t *testing.T) {
	f := doubtFixture(t)
	mount := func(path string) string { return doubtfulBox("workspace { path = " + path + " }") }
	kit := func(body string) string { return doubtfulBox("kits = [kit.k]") + "kit \"k\" {\n" + body + "\n}\n" }
	for source, want := range map[string]string{
		doubtfulBox(`allow = local.hosts`):                                                                              "box allow",
		doubtfulBox(`allow = lookup(local, "hosts")`):                                                                   "box allow",
		doubtfulBox(`allow = [for p in [path] : "a.example.org" if p.project == ""]`):                                   "box allow",
		doubtfulBox(`allow = try({ (path.project) = ["a.example.org"] }["/p"], [])`):                                    "box allow",
		doubtfulBox(`tier = "%{ if local.data == "" }open%{ else }strict%{ endif }"`):                                   "box tier",
		doubtfulBox(`ssh_agent = var.given == "b"`):                                                                     "box ssh_agent",
		doubtfulBox(`for_each = toset(local.hosts)`):                                                                    "box[*] for_each",
		doubtfulBox("for_each = { a = local.data }\nssh_agent = each.value == \"\""):                                    "box-a ssh_agent",
		doubtfulBox(`workspace { mode = local.here ? "ro" : "rw" }`):                                                    "box workspace.mode",
		mount(`"../project/data"`):                                                                                      "box workspace.path",
		mount(`"${path.project}/../project"`):                                                                           "box workspace.path",
		mount(`"` + f.path("data") + `"`):                                                                               "box workspace.path",
		mount(`"~/../other"`):                                                                                           "box workspace.path",
		kit(`source = local.here ? "./data" : "./other"`):                                                               "box kit.k.source",
		doubtfulBox("tier = tier.t") + `tier "t" { allow = local.hosts }`:                                               "box tier.t.allow",
		doubtfulBox("secrets = [secret.github]") + `secret "github" { hosts = concat(["a.example.org"], local.hosts) }`: "box secret.github.hosts",

		mount(`local.data`): "", mount(`"${path.project}"`): "", mount(`"~/notes"`): "", mount(`"../other"`): "",
		mount(`var.usual == "a" ? local.data : "."`): "",
		kit(`source = local.data`):                   "",
		kit("install {\ncommand = [basename(local.data)]\nworkdir = dirname(local.data)\ntriggers = [for f in [\"a\"] : \"${path.project}/${f}\"]\n}"): "",
		doubtfulBox("for_each = { a = local.data }\nssh_agent = each.key == \"b\"\nworkspace { path = each.value }"):                                   "",
		doubtfulBox("for_each = toset([var.given])\nallow = [\"${var.given}.example.org\"]"):                                                           "",
		doubtfulBox(`env = { NAME = basename(path.project) }`):                                                                                         "",
	} {
		if got := doubtNames(f.review(source), nil); got != want {
			t.Errorf("%s\ngot %q, want %q", strings.TrimPrefix(source, doubtful), got, want)
		}
	}
}

func TestADoubtCountsWhenWhatSetsReachChanges(t *testing.T) {
	f := doubtFixture(t)
	source := doubtfulBox("allow = local.hosts\ncpus = 1")
	for _, c := range []struct{ from, to, want string }{
		{"cpus = 1", "cpus = 2", ""},
		{"/data", "/other", ""},
		{"}.example.org", "}.example.net", "box allow"},
		{`default = "a"`, `default = "b"`, "box allow"},
		{"listed.example", "other.example", "box allow"},
		{"cpus = 1", "workspace {}", "box allow"},
		{"allow = local.hosts", "", "box allow"},
	} {
		same(t, doubtNames(f.review(strings.Replace(source, c.from, c.to, 1)), f.review(source)), c.want)
	}
	source = doubtfulBox("kits = [kit.k]") + `kit "k" { source = local.here ? "./data" : "./other" }`
	same(t, doubtNames(f.review(source), f.review(source)), "box kit.k.source")
}

func TestACloneNeedsAGrantForWhatGitIgnores(t *testing.T) {
	const source = `
		kit "inline" {
			file "/env" { source = "./link" }
			file "/config" { source = ".git/config" }
			file "/plain" { source = ".gitignore" }
			file "/inner" { source = "vendor/:file" }
		}
		kit "local" { source = "./k" }
		sandbox "box" {
			kits = [kit.inline, kit.local]
			workspace { mode = "clone" }
		}
	`
	f := newFixture(t, source)
	f.write(".gitignore", ".env\n*.key\nvendor\n")
	f.write("k/spec.yaml", kitSpec("k", "files: [{path: /key, mode: \"0600\", source: files/a.key}]"))
	for _, name := range []string{".env", "k/files/a.key", "k/files/unused.key", "vendor/:file"} {
		f.write(name, "secret")
	}
	f.must(os.Symlink(".env", f.path("link")))
	f.commit("vendor")
	f.commit(".")
	reads := func(names ...string) (grants []spec.Grant) {
		for _, name := range names {
			grants = append(grants, spec.Grant{Kind: spec.GrantRead, Subject: f.path(name)})
		}
		return grants
	}
	same(t, f.only().Grants, reads(".env", ".git/config", "k/files/a.key", "vendor/:file"))
	f.git(".", "add", "-f", ".env")
	same(t, f.only().Grants, reads(".git/config", "k/files/a.key", "vendor/:file"))
	f.write(project.FileName, strings.Replace(source, "clone", "rw", 1))
	same(t, f.only().Grants, nil)
}

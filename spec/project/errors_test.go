package project_test

import (
	"os"
	"strings"
	"testing"

	"acq/spec/project"
)

func inSandbox(body string) string { return "sandbox \"dev\" {\n" + body + "\n}\n" }
func inKit(body string) string     { return "kit \"k\" {\n" + body + "\n}\n" }

// Each mistake gives exactly one error, which holds the cause or the fix.
func TestOneErrorForEachMistake(t *testing.T) {
	for _, c := range [][2]string{
		{`sandbox "dev" {`, "Unclosed configuration block"},
		{inSandbox("cpus\u00a0= 2"), "invisible character U+00A0"},
		{inSandbox("tier = “strict”"), "curly quote"},
		{"locals {\na = <<-EOT \nsome text\nEOT\n}", "spaces at the end of this line"},
		{inSandbox("<<<<<<< HEAD\ncpus = 1\n=======\ncpus = 2\n>>>>>>> other"), "merge conflict"},
		{`sandox "dev" {}`, `Did you mean "sandbox"?`},
		{`sandbox {}`, `sandbox "NAME" { … }`},
		{`sandbox "a b" {}`, "not a sandbox name"},
		{`sandbox "../x" {}`, "not a sandbox name"},
		{"sandbox \"a\" {}\nsandbox \"a\" {}", "already declared on line 1"},
		{"sandbox \"a\" {}\nsandbox \"A\" {}", "differ by more than case"},
		{"sandbox \"a-b\" {}\nsandbox \"a\" { for_each = [\"b\"] }", "already taken"},
		{"required_version = \">= 2\"\nnew_block {}\nx = = 1", "needs acq >= 2, and this is acq 0.1.0"},
		{`required_version = "latest"`, "not a version constraint"},
		{"s\x00a\x00", "UTF-16 without a byte-order mark"},
		{"\n# caf\xe9", "line 2 is not UTF-8"},
		{"locals {\na = local.b\nb = local.a\n}", "local.a needs local.b needs local.a"},
		{"locals { a = 1 }\nlocals { a = 2 }", "already set on line 1"},
		{"locals { a = local }", "all of local"},
		{`locals { a = file("x") }`, "use source in a file block"},
		{`locals { a = true ? 1 : uper("x") }`, `Did you mean "upper"?`},
		{`variable "v" { default = var.w }`, "Variables not allowed"},
		{"variable \"v\" {\ntype = number\ndefault = \"x\"\n}", "does not fit the type number"},
		{`tier "open" {}`, "built-in tier"},
		{"tier \"a\" { extends = tier.b }\ntier \"b\" { extends = tier.a }\n" + inSandbox("tier = tier.b"), "cycle"},
		{`secret "githb" {}`, `Did you mean "github"?`},
		{`secret "github" { env = "PATH" }`, "reserved"},
		{`secret "github" { hosts = [] }`, "at least one host"},
		{`secret "github" { hosts = ["192.0.2.0/24"] }`, "cannot have a CIDR"},
		{`secret "github" { value = "x" }`, `"value" is not expected`},
		{"secret \"github\" {}\n" + inSandbox("secrets = [secret.github]\nenv = { GITHUB_TOKEN = \"x\" }"), "Remove it from env"},

		{inSandbox(`memroy = "1G"`), `Did you mean "memory"?`},
		{inSandbox(`workspace = "."`), "It is a block"},
		{inSandbox(`env {}`), "It is an argument"},
		{inSandbox(`agent = "opencod"`), `Did you mean "opencode"`},
		{inSandbox(`isolation = "container"`), "Choose from: vm."},
		{inSandbox(`image = ""`), "leave the argument out"},
		{inSandbox(`cpus = 1.5`), "whole number"},
		{inSandbox(`memory = 4096`), `"4096M"`},
		{inSandbox(`memory = "lots"`), "not a size"},
		{inSandbox(`running = "yes"`), "true or false"},
		{inSandbox(`tier = "balnced"`), "Did you mean tier.balanced?"},
		{inSandbox(`tier = strict`), "Did you mean tier.strict?"},
		{inSandbox(`allow = "example.org"`), "a list in [brackets]"},
		{inSandbox(`allow = [null]`), "holds a null"},
		{inSandbox(`allow = ["https://example.org/x"]`), `such as "example.org"`},
		{inSandbox(`keep = ["~/notes"]`), `"/home/agent/notes"`},
		{inSandbox(`env = { ACQ_X = "1" }`), "reserved"},
		{inSandbox(`env = { A = [] }`), "Expected a string"},
		{inSandbox(`env = { A = 1, A = 2 }`), "set twice"},
		{inSandbox(`env = { A = each.key }`), "has for_each"},
		{inSandbox(`env = { A = var.nope }`), `variable "nope"`},
		{inSandbox(`env = { A = "${HOME}/bin" }`), "$${HOME}"},
		{inKit("") + inSandbox(`kits = [kit.j]`), "Did you mean kit.k?"},
		{inSandbox(`for_each = 3`), "a map or a set"},
		{inSandbox(`for_each = ["a/b"]`), "not a sandbox name"},
		{inSandbox("for_each = {}\ncpus = 0"), "whole number"},
		{inSandbox("for_each = [\"a\", \"b\"]\ncpus = 0"), `each.key = "a"`},
		{inSandbox("for_each = [\"a\", \"b\"]\nport \"p\" {\nguest = 1\nhost = 80\n}"), "host's port 80"},
		{inSandbox(`port "p" {}`), `"guest" is required`},
		{inSandbox(`port "p" { guest = null }`), "cannot be null"},
		{inSandbox(`port "p" { guest = 65536 }`), "from 1 to 65535"},
		{inSandbox("port \"p\" { guest = 1 }\nport \"q\" { guest = 1 }"), `already used by port "p"`},
		{inSandbox(`volume "cache" {}`), "not an absolute path"},
		{inSandbox("volume \"/a\" {}\nvolume \"/a/\" {}"), "Duplicate path"},
		{inSandbox("lifecycle {}\nlifecycle {}"), "Duplicate block"},
		{inSandbox(`workspace { path = "absent" }`), "does not exist"},
		{inSandbox(`workspace { path = "sandbox.hcl" }`), "not a folder"},
		{inSandbox(`workspace { path = "~" }`), "acq's own folder"},
		{inSandbox(`workspace { private = ["../x"] }`), "inside the workspace"},
		{inSandbox(`workspace { private = [".git/hooks"] }`), "cannot be private"},
		{inSandbox("workspace {}\nworkspace { path = path.project }"), "Duplicate workspace"},
		{inSandbox("socket {\nhost = \"~/state/acq/s\"\nguest = \"/s\"\n}"), "acq's own folder"},

		{inKit(`source = "catalog:git-ssh-sing"`), `Did you mean "git-ssh-sign"?`},
		{inKit(`source = "https://example.org/kits.git"`), "starts with git+https://"},
		{inKit(`source = "."`), "has no spec.yaml"},
		{inKit("source = \".\"\nenv = {}"), "second kit"},
		{inKit(`file "/a" {}`), "exactly one of"},
		{inKit(`file "/a" { source = "~/cache/key" }`), "acq's own folder"},
		{inKit(`file "/a" { source = "." }`), "not a regular file"},
		{inKit("file \"/a\" {\ncontent = \"\"\nmode = 420\n}"), "octal or decimal"},
		{inKit(`install { command = "make test" }`), `["sh", "-c", "make test"]`},
		{inKit(`install { command = [] }`), "needs a program"},
		{inKit("install {\ncommand = [\"x\"]\nuser = \"bob\"\n}"), `no account "bob"`},
		{inKit("install {\ncommand = [\"x\"]\nbackground = true\n}"), `"background" is not expected`},
		{inKit("file \"/a\" { content = \"\" }\nfile \"/a/b\" { content = \"\" }") + inSandbox("kits = [kit.k]"), "needs it as a folder"},
	} {
		t.Run(c[1], func(t *testing.T) {
			f := newFixture(t, c[0])
			f.refuses(c[1])
			if diagnostics := f.diagnostics(); diagnostics.Len() != 1 {
				t.Errorf("got %d errors:\n%s", diagnostics.Len(), diagnostics)
			}
			if project.Validate(t.Context(), f.Options) == nil {
				t.Error("Validate accepts it")
			}
		})
	}
}

func TestAllErrorsComeAtOnce(t *testing.T) {
	f := newFixture(t, `kit "node" {}
sandbox "dev" {
  kits  = [kit.nod]
  allow = ["ok.example.org", "*.org"]
  cpu   = 2
}
`)
	same(t, f.diagnostics().Render(false, 60), `Error: Unknown name

  on sandbox.hcl line 3, in sandbox "dev":
   3:   kits  = [kit.nod]
                 ^^^^^^^

There is no kit.nod. Did you mean kit.node?

Error: Invalid value for allow

  on sandbox.hcl line 4, in sandbox "dev":
   4:   allow = ["ok.example.org", "*.org"]
                                   ^^^^^^^

A wildcard cannot cover a whole top-level domain; name one
below it, as in "*.example.org".

Error: Unsupported argument

  on sandbox.hcl line 5, in sandbox "dev":
   5:   cpu   = 2
        ^^^

An argument named "cpu" is not expected here. Did you mean
"cpus"?
`)
}

func TestErrorsHideCredentialsAndControlCharacters(t *testing.T) {
	for _, source := range []string{"https://me:hunter2@example.org/k.git", "https://hunter2@example.org/k.git", "ssh://me:hunter2@example.org/k.git"} {
		text := newFixture(t, inKit("source = \"git+"+source+"#ref=v1\" # \x1b[2J")).diagnostics().Error()
		if !strings.Contains(text, "cannot hold a credential") || strings.Contains(text, "hunter2") || strings.Contains(text, "\x1b") {
			t.Errorf("the error shows too much: %q", text)
		}
	}
}

func TestLinksOutOfTheProjectNeedAGrant(t *testing.T) {
	f := newFixture(t, inKit("file \"/a\" { source = \"notes/plans.txt\" }\ninstall {\ncommand = [\"x\"]\ntriggers = [\"notes/absent\"]\n}")+
		inSandbox("kits = [kit.k]\ntier = \"open\"\nworkspace { path = \"notes\" }"))
	notes := f.path("../home/notes")
	f.must(os.Symlink(notes, f.path("notes")))
	var got []string
	for _, grant := range f.only().Grants {
		got = append(got, string(grant.Kind)+" "+strings.Replace(grant.Subject, notes, "NOTES", 1))
	}
	same(t, got, []string{"read NOTES/absent", "read NOTES/plans.txt", "tier open", "workspace NOTES (rw)"})
}

func TestRequiredVersion(t *testing.T) {
	for _, c := range []struct {
		version, constraint string
		met                 bool
	}{
		{"0.1.0", ">= 0.1", true}, {"0.1.0-dev", ">=0.1.0", true}, {"0.1.0", "> 0.1", false}, {"0.1.0", "0.1.0", true},
		{"1.9.0", "~> 1.2", true}, {"2.0.0", "~> 1.2", false}, {"1.2.9", "~> 1.2.3", true}, {"1.3.0", "~> 1.2.3", false},
		{"1.10.0", ">= 1.9, < 2", true}, {"1.5.0", ">= 1, != 1.5.0", false},
	} {
		f := newFixture(t, `required_version = "`+c.constraint+`"`)
		f.Version = c.version
		if err := project.Validate(t.Context(), f.Options); (err == nil) != c.met {
			t.Errorf("%s against %q: got %v", c.version, c.constraint, err)
		}
	}
}

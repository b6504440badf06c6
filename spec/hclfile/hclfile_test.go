package hclfile

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"acq/kits/netrule"
	"acq/kits/textfile"
	"acq/spec/diag"
)

var allowCases = []struct{ name, sandbox, before, after string }{
	{"empty block", "dev", `sandbox "dev" {}`, "sandbox \"dev\" {\n  allow = [\"a.org\", \"b.org:22\"]\n}\n"},
	{"one-line block", "dev", "sandbox \"dev\" { cpus = 1 } # c\n", "sandbox \"dev\" {\n  cpus  = 1\n  allow = [\"a.org\", \"b.org:22\"]\n} # c\n"},
	{
		"odd layout stays", "dev",
		"sandbox \"dev\" {\n\tcpus=1 /* a\nb */ # c\n\n\tworkspace {}\n}\n",
		"sandbox \"dev\" {\n\tcpus=1 /* a\nb */ # c\n\tallow = [\"a.org\", \"b.org:22\"]\n\n\tworkspace {}\n}\n",
	},
	{"empty list", "dev", "sandbox \"dev\" {\n  allow = []\n}\n", "sandbox \"dev\" {\n  allow = [\"a.org\", \"b.org:22\"]\n}\n"},
	{"one is there", "dev", "sandbox \"dev\" {\n  allow = [\"A.org:443\"] # c\n}\n", "sandbox \"dev\" {\n  allow = [\"A.org:443\", \"b.org:22\"] # c\n}\n"},
	{"all are there", "dev", `sandbox "dev" { allow=["b.org:22","a.org"] }`, `sandbox "dev" { allow=["b.org:22","a.org"] }`},
	{
		"an item a line, CRLF", "dev",
		"\ufeffsandbox \"dev\" {\r\n  allow = [\r\n    \"x.org\" # one, two\r\n  ]\r\n}\r\n",
		"\ufeffsandbox \"dev\" {\r\n  allow = [\r\n    \"x.org\", # one, two\r\n    \"a.org\",\r\n    \"b.org:22\",\r\n  ]\r\n}\r\n",
	},
	{"expression", "dev", "sandbox \"dev\" {\n  allow = var.x\n}\n", "sandbox \"dev\" {\n  allow = flatten([var.x, [\"a.org\", \"b.org:22\"]])\n}\n"},
	{
		"one instance", "dev-a-b",
		"sandbox \"dev\" {\n  for_each = var.x\n}\n",
		"sandbox \"dev\" {\n  for_each = var.x\n  allow    = each.key == \"a-b\" ? [\"a.org\", \"b.org:22\"] : []\n}\n",
	},
}

var twoRules = []netrule.Rule{"a.org:443", "b.org:22"}

func TestAllowHosts(t *testing.T) {
	for _, c := range allowCases {
		if got, err := AllowHosts("f", []byte(c.before), c.sandbox, twoRules); string(got) != c.after || err != nil {
			t.Errorf("%s: got %q, %v\nwant %q", c.name, got, err, c.after)
		}
	}
}

func TestAllowHostsRefuses(t *testing.T) {
	for sandbox, rule := range map[string]netrule.Rule{"other": "a.org:443", "dev-a": "a.org:443", "dev": `${file("x")}.org:443`} {
		if got, err := AllowHosts("f", []byte(`sandbox "dev" {}`), sandbox, []netrule.Rule{rule}); err == nil {
			t.Errorf("%s for %s gave %q", rule, sandbox, got)
		}
	}
}

func TestFormat(t *testing.T) {
	for before, after := range map[string]string{
		"a{\nb=1 # c\nlong=2\n}":   "a {\n  b    = 1 # c\n  long = 2\n}\n",
		"\ufeffa{\r\nb=1\r\n}\r\n": "\ufeffa {\r\n  b = 1\r\n}\r\n",
	} {
		if got, err := Format("f", []byte(before)); string(got) != after || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, after)
		}
	}
	if _, err := Format("f", []byte("a {")); err == nil {
		t.Error("an unclosed block was formatted")
	}
}

func TestOnlyRealBracketsCountAsNesting(t *testing.T) {
	many := strings.Repeat("([{", 100)
	for _, text := range []string{
		"# " + many, "// " + many, "/* " + many + " */", `a = "\"` + many + `"`, `a = "` + strings.Repeat("$${%%{", 100) + `"`,
		"a = <<-EOT\n\"" + many + "\n  EOT\n",
		`a = "` + strings.Repeat("%{ if true }${1}%{~ else }%{ endif }", 100) + `"`,
		"a = " + strings.Repeat("[", 64) + strings.Repeat("]", 64),
		"a = [" + strings.Repeat("-1, ", 5000) + "]",
	} {
		var problems diag.List
		if Parse("f", []byte(text), &problems); problems.Err() != nil {
			t.Error(problems.Err())
		}
		if Parse("f", []byte(text+"\nb = "+strings.Repeat("[", 65)), &problems); !strings.Contains(problems.Error(), "64 levels") {
			t.Errorf("deep nesting after %.20q went unseen", text)
		}
	}
}

// FuzzLimits holds the scanner to HCL's own lexer: nesting that it finds in valid text is never missed.
func FuzzLimits(f *testing.F) {
	for _, c := range allowCases {
		f.Add(c.before)
	}
	f.Add("a = <<E\n${\"x\"}E\n$${\nE\nb = \"%{if a}\\\\%{endif}$$${1}\"")
	f.Fuzz(func(t *testing.T, source string) {
		text, err := textfile.Source([]byte(source))
		if err != nil {
			return
		}
		if _, err := checkLimits(text); err != nil {
			return
		}
		if _, diagnostics := hclsyntax.ParseConfig(text, "f", hcl.InitialPos); diagnostics.HasErrors() {
			return
		}
		if _, err := checkLimits(append(text, "z = "+strings.Repeat("[", textfile.MaxDepth+1)...)); err == nil {
			t.Error("the scanner lost its place")
		}
	})
}

func FuzzAllowHosts(f *testing.F) {
	for _, c := range allowCases {
		f.Add(c.before, c.sandbox)
	}
	f.Fuzz(func(t *testing.T, source, sandbox string) {
		edited, err := AllowHosts("f", []byte(source), sandbox, twoRules)
		if err != nil {
			return
		}
		if _, err := Format("f", edited); err != nil {
			t.Errorf("the edit broke the file: %v", err)
		}
	})
}

package project_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"acq/spec/project"
)

// Each seed writes the same project in another order and layout.
func TestOrderAndLayoutNeverMatter(t *testing.T) {
	write := func(random *rand.Rand) string {
		mixed := func(separator string, parts ...string) string {
			random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
			return strings.Join(parts, separator+[]string{"", " ", "\n", "\t# note\n", " /* note */ "}[random.IntN(5)])
		}
		block := func(header string, parts ...string) string { return header + " {\n" + mixed("\n", parts...) + "\n}" }
		list := func(name string, items ...string) string { return name + " = [" + mixed(",", items...) + "]" }
		return mixed("\n",
			`locals { a = "${local.b}.org" }`, `locals { b = "example" }`, `secret "github" {}`, `secret "openai" {}`,
			block(`tier "x"`, `extends = tier.y`, list("allow", `"x.org"`, `"both.org"`)),
			block(`tier "y"`, `extends = "balanced"`, list("allow", `"both.org"`, "local.a")),
			block(`kit "a"`, `file "/1" { content = 1 }`, `file "/2" { content = 2 }`, `port "web" { guest = 1 }`, `port "db" { guest = 4 }`,
				`startup { command = ["s"] }`, block("install", `command = ["i"]`, list("triggers", `"p"`, `"q"`)), `env = { A = 1, B = 2 }`),
			block(`kit "b"`, `file "/1" { content = 3 }`, `port "web" { guest = 2 }`, `env = { A = 3, B = 4 }`, list("allow", `"k.org"`, `"x.org"`)),
			`sandbox "one" {}`,
			block(`sandbox "many"`, list("for_each", `"p"`, `"q"`), "tier = tier.x", "kits = [kit.a, kit.b]",
				list("secrets", "secret.github", "secret.openai"), list("allow", `"a.org"`, `"b.org"`, `"A.org:443"`), list("keep", `"/k"`, `"/l"`),
				`volume "/v" {}`, `volume "/w" {}`, `host_port "h" { host = 7 }`, `host_port "g" { host = 8 }`, `port "web" { guest = 3 }`,
				block("socket", `host = "s"`, `guest = "/s"`), block("socket", `host = "t"`, `guest = "/t"`), block("workspace", list("private", `"m"`, `"n"`))),
			block("moved", "from = sandbox.old", "to = sandbox.older"), block("moved", "from = sandbox.older", "to = sandbox.one"),
		)
	}
	f := newFixture(t, write(rand.New(rand.NewPCG(0, 0))))
	want := f.load()
	same(t, names(want), []string{"many-p", "many-q", "one"})
	for seed := range uint64(25) {
		source := []byte(write(rand.New(rand.NewPCG(seed, 1))))
		if seed%2 == 0 {
			var err error
			source, err = project.Format(project.FileName, source)
			f.must(err)
		}
		f.write(project.FileName, string(source))
		got := f.load()
		same(t, got.Sandboxes, want.Sandboxes)
		same(t, got.Moves, want.Moves)
		same(t, got.LockChanges, want.LockChanges)
	}
}

// Whatever stands in place of an attribute's value, the result is a project or diagnostics.
func TestAnyValueInAnyAttribute(t *testing.T) {
	lines := strings.Split(fullExample(t), "\n")
	f := newFixture(t, "")
	for i, line := range lines {
		name, _, ok := strings.Cut(line, " = ")
		if !ok || strings.Contains(line, "<<") {
			continue
		}
		for _, value := range []string{"null", "var.unset", `""`, "[var.unset, null, []]", "{ (var.unset) = 1 }", "{ a = var.unset }", "-1.5", "[{}.x]", "1/0", "tostring(null)"} {
			changed := slices.Replace(slices.Clone(lines), i, i+1, name+" = "+value)
			f.write(project.FileName, strings.Join(changed, "\n")+`variable "unset" {}`)
			checkDiagnosed(t, project.Validate(t.Context(), f.Options))
		}
	}
}

func checkDiagnosed(t *testing.T, err error) {
	t.Helper()
	if diagnostics, ok := errors.AsType[*project.Diagnostics](err); err != nil && (!ok || diagnostics.Render(true, 80) == "") {
		t.Errorf("the error has no diagnostics: %v", err)
	}
}

func FuzzValidate(f *testing.F) {
	f.Add(fullExample(f))
	f.Add(fleet(10, true))
	fixture := newFixture(f, "")
	f.Fuzz(func(t *testing.T, source string) {
		// A kit may name any path, and a fuzzer is to read nothing but its own folder.
		if strings.Contains(source, "source") || strings.Contains(source, "triggers") && !strings.Contains(source, `triggers = ["sandbox.lock"]`) {
			return
		}
		fixture.TB = t
		fixture.write(project.FileName, source)
		checkDiagnosed(t, project.Validate(t.Context(), fixture.Options))
	})
}

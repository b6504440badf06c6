package project_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"acq/spec/funcs"
	"acq/spec/project"
)

func page(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestExamplesInTheDocsAreValid(t *testing.T) {
	for _, c := range []struct{ page, language, file, beside string }{
		{"file.md", "hcl", project.FileName, ""},
		{"kits.md", "hcl", project.FileName, ""},
		{"agents.md", "hcl", project.FileName, ""},
		{"kits.md", "yaml", "k/spec.yaml", inKit(`source = "k"`)},
		{"lockfile.md", "hcl", project.LockFileName, inSandbox("")},
	} {
		examples := strings.Split(page(t, c.page), "```"+c.language+"\n")[1:]
		if len(examples) == 0 {
			t.Errorf("%s has no %s example", c.page, c.language)
		}
		for _, example := range examples {
			example, _, _ = strings.Cut(example, "```")
			f := newFixture(t, c.beside)
			f.write(c.file, example)
			if err := project.Validate(t.Context(), f.Options); err != nil {
				t.Errorf("%s: %v", c.page, err)
			}
		}
	}
}

func TestTheDocsListEveryFunction(t *testing.T) {
	_, table, _ := strings.Cut(page(t, "file.md"), "| Kind | Functions |")
	table, _, _ = strings.Cut(table, "\n\n")
	var listed []string
	for i, part := range strings.Split(table, "`") {
		if i%2 == 1 {
			listed = append(listed, strings.Fields(part)...)
		}
	}
	slices.Sort(listed)
	same(t, listed, slices.Sorted(maps.Keys(funcs.Table())))
}

//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"acq/drivers/local"
	"acq/spec/project"
)

// A page is a Markdown file, taken apart.
type page struct {
	path, prose string
	examples    []example
}

type example struct{ language, text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func readPage(t *testing.T, path string) page {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p := page{path: path, prose: fenced.ReplaceAllString(string(text), "")}
	for _, match := range fenced.FindAllStringSubmatch(string(text), -1) {
		p.examples = append(p.examples, example{match[1], match[2]})
	}
	return p
}

func pages(t *testing.T) (all []page) {
	paths, _ := filepath.Glob(repository + "/docs/*.md")
	more, _ := filepath.Glob(repository + "/examples/*/README.md")
	for _, path := range slices.Concat(paths, more, []string{repository + "/README.md", repository + "/CHANGELOG.md"}) {
		all = append(all, readPage(t, path))
	}
	return all
}

// projectOf completes an example, which may be a part of a file.
func projectOf(e example) map[string]string {
	const kitUser = "kit \"k\" {\n  source = \"./k\"\n}\nsandbox \"dev\" {\n  kits = [kit.k]\n}\n"
	const kitHeader = "schemaVersion: hybrid/v1\nname: k\ndisplayName: K\ndescription: A kit\n"
	switch {
	case e.language == "yaml" && strings.HasPrefix(e.text, "schemaVersion"):
		return map[string]string{project.FileName: kitUser, "k/spec.yaml": e.text}
	case e.language == "yaml":
		return map[string]string{project.FileName: kitUser, "k/spec.yaml": kitHeader + "kind: mixin\n" + e.text, "k/files/boot.sh": ""}
	case strings.HasPrefix(e.text, "format_version"):
		return map[string]string{project.FileName: `sandbox "dev" {}`, project.LockFileName: e.text}
	case strings.HasPrefix(e.text, "workspace"):
		return map[string]string{project.FileName: "sandbox \"dev\" {\n" + e.text + "}\n", ".git/HEAD": "ref: refs/heads/main\n"}
	}
	return map[string]string{project.FileName: e.text, ".git/HEAD": "ref: refs/heads/main\n"}
}

func TestEveryExampleInTheDocsIsValid(t *testing.T) {
	for _, p := range pages(t) {
		for _, e := range p.examples {
			var err error
			switch e.language {
			case "json":
				err = json.Unmarshal([]byte(e.text), new(json.RawMessage))
			case "hcl", "yaml":
				dir := t.TempDir()
				for name, text := range projectOf(e) {
					writeFile(t, filepath.Join(dir, name), text)
				}
				err = project.Validate(t.Context(), project.Options{Dir: dir, Version: version, Home: t.TempDir(), CacheDir: t.TempDir()})
			}
			if err != nil {
				t.Errorf("%s: %v\n%s", p.path, err, e.text)
			}
		}
	}
}

func writeFile(t *testing.T, path, text string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestEveryCommandInTheDocsExists(t *testing.T) {
	inProse, inExample := regexp.MustCompile("`acq ([a-z][^`]*)`"), regexp.MustCompile(`(?m)^(?:\$ )?acq ([^#\n]+)`)
	flag, target := regexp.MustCompile(`--([a-z-]+)`), regexp.MustCompile("(?m)(?:^|`)make ([a-z-]+)")
	makefile := readPage(t, repository+"/Makefile").prose
	for _, p := range pages(t) {
		lines, targets := inProse.FindAllStringSubmatch(p.prose, -1), target.FindAllStringSubmatch(p.prose, -1)
		for _, e := range p.examples {
			lines, targets = append(lines, inExample.FindAllStringSubmatch(e.text, -1)...), append(targets, target.FindAllStringSubmatch(e.text, -1)...)
		}
		for _, name := range targets {
			if !strings.Contains(makefile, "\n"+name[1]+":") {
				t.Errorf("%s: the Makefile has no target %s", p.path, name[1])
			}
		}
		for _, line := range lines {
			own, _, _ := strings.Cut(line[1], " -- ")
			root := newApp(nil).rootCommand()
			root.InitDefaultCompletionCmd()
			root.InitDefaultHelpCmd()
			command, _, err := root.Find(strings.Fields(own))
			if err != nil || command == root {
				t.Errorf("%s: acq has no command %q", p.path, own)
				continue
			}
			for _, name := range flag.FindAllStringSubmatch(own, -1) {
				if name[1] != "help" && command.Flag(name[1]) == nil {
					t.Errorf("%s: `%s` has no flag %s", p.path, command.CommandPath(), name[0])
				}
			}
		}
	}
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	link, heading, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	readme := readPage(t, repository+"/README.md").prose
	for _, p := range pages(t) {
		if name, isDoc := strings.CutPrefix(p.path, repository+"/docs/"); isDoc && !strings.Contains(readme, "(docs/"+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, match := range link.FindAllStringSubmatch(p.prose, -1) {
			path := p.path
			if match[1] != "" {
				path = filepath.Join(filepath.Dir(p.path), match[1])
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: %v", p.path, err)
			} else if match[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(readPage(t, path).prose, -1), func(h []string) bool {
				return strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(h[1], "")), " ", "-") == match[2]
			}) {
				t.Errorf("%s: %s has no heading %s", p.path, path, match[2])
			}
		}
	}
}

// TestTheREADME runs the scenario in which `readme` does what that page says. .ci/run calls its make targets.
func TestTheREADME(t *testing.T) {
	examples := readPage(t, repository+"/README.md").examples
	commands := scriptCommands()
	commands["registry"] = serveNPM
	// readme writes the file to $WORK/shown/sandbox.hcl, its plan to $WORK/plan, and each block of acq's commands to $WORK/N.sh.
	commands["readme"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		blocks := 0
		for _, e := range examples {
			name, text := "shown/"+project.FileName, e.text
			switch {
			case e.language == "console":
				name, text = "plan", strings.TrimPrefix(text, "$ acq plan\n")
			case e.language == "sh" && strings.HasPrefix(text, "acq "):
				blocks++
				name = fmt.Sprintf("%d.sh", blocks)
			case e.language != "hcl":
				continue
			}
			ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o644))
		}
	}
	runScripts(t, local.Name, []string{repository + "/testdata/readme.txtar"}, commands)
}

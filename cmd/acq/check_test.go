//go:build linux

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v4"

	"acq/drivers/local"
)

func TestScriptsOfCheck(t *testing.T) {
	files, err := filepath.Glob(repository + "/testdata/check/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	commands := scriptCommands()
	commands["job"] = job
	runScripts(t, local.Name, files, commands)
}

// job FILE NAME prints the shell commands of a job, from a GitHub workflow or a GitLab pipeline.
func job(ts *testscript.TestScript, _ bool, args []string) {
	type definition struct {
		Script []string
		Steps  []struct{ Run string }
	}
	var workflow struct{ Jobs map[string]definition }
	text := []byte(ts.ReadFile(args[0]))
	if ts.Check(yaml.Unmarshal(text, &workflow)); workflow.Jobs == nil {
		ts.Check(yaml.Unmarshal(text, &workflow.Jobs))
	}
	lines := workflow.Jobs[args[1]].Script
	for _, step := range workflow.Jobs[args[1]].Steps {
		lines = append(lines, step.Run)
	}
	if len(lines) == 0 {
		ts.Fatalf("%s has no job %s", args[0], args[1])
	}
	_, err := ts.Stdout().Write([]byte(strings.Join(lines, "\n") + "\n"))
	ts.Check(err)
}

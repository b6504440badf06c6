package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"acq/apply"
	"acq/cmd/flagspec"
	"acq/kits/textfile"
	"acq/spec/project"
	"acq/state/record"
)

// locate returns the engine and the project of the named sandbox. That is the present one, unless it lacks the name
// and another has it that no file leads to: one that was made from flags, or whose folder is gone.
// Of several, only one that holds the present folder will do.
func (a *app) locate(name string) (*apply.Engine, string, error) {
	engine, dir, notFound := a.open()
	if notFound != nil && !errors.Is(notFound, project.ErrNotFound) {
		return nil, "", notFound
	}
	if found, err := engine.State.Read(dir, name); notFound == nil && (found != nil || err != nil) {
		return engine, dir, nil
	}
	here, err := realWorkdir()
	for above := here; err == nil && above != filepath.Dir(above); above = filepath.Dir(above) {
		if found, _ := engine.State.Read(above, name); found != nil && found.Origin == record.FromFlags {
			return engine, above, nil
		}
	}
	var projects []string
	// A name that this folder gives to a sandbox of its own never means another's, even while it has none.
	own := flagspec.IsNameIn(name, here) || notFound == nil && (flagspec.IsNameIn(name, dir) || a.mayDeclare(engine, dir, name))
	consider := func(sandbox, project string, origin record.Origin) {
		_, missing := os.Lstat(project)
		if sandbox == name && (project == dir || project == here || !own && (origin == record.FromFlags || missing != nil && notFound != nil)) {
			projects = append(projects, project)
		}
	}
	// What cannot be read is for its own project to report.
	records, _ := engine.State.All()
	snapshots, _ := engine.State.Snapshots()
	for _, r := range records {
		consider(r.Name, r.Project, r.Origin)
	}
	for _, s := range snapshots {
		consider(s.Sandbox, s.Project, s.Origin)
	}
	switch projects = slices.Compact(slices.Sorted(slices.Values(projects))); {
	case len(projects) == 0:
		if len(a.unimported(engine, name)) > 0 {
			a.progress.Say(fmt.Sprintf("Note: the bash tool has a sandbox named %s; `acq import %[1]s` brings it over.", name))
		}
		if notFound != nil {
			notFound = fmt.Errorf("no sandbox is named %q (`acq ls` lists yours), and %w", name, notFound)
		}
		return engine, dir, notFound
	case slices.Contains(projects, dir):
		return engine, dir, notFound
	case len(projects) > 1 && slices.Contains(projects, here):
		return engine, here, nil
	case len(projects) > 1:
		return nil, "", fmt.Errorf("several folders have a sandbox named %s; run this in one of them: %s", name, strings.Join(projects, ", "))
	}
	if projects[0] != here && isTerminal(os.Stderr) {
		a.progress.Say(fmt.Sprintf("sandbox.%s is that of %s.", name, projects[0]))
	}
	return engine, projects[0], nil
}

// mayDeclare goes by its text for a file that is wrong.
func (a *app) mayDeclare(engine *apply.Engine, dir, name string) bool {
	text, _ := textfile.Read(filepath.Join(dir, project.FileName), textfile.MaxBytes)
	return bytes.Contains(text, []byte(`sandbox "`+name+`"`)) || a.declares(context.Background(), engine, dir, name)
}

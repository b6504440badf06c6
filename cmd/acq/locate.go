package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"acq/apply"
	"acq/spec/project"
	"acq/state/record"
)

// locate returns the engine and the project of the named sandbox. That is the present one, unless it lacks the name
// and exactly one other has it that no file leads to: one that was made from flags, or whose folder is gone.
func (a *app) locate(name string) (*apply.Engine, string, error) {
	engine, dir, notFound := a.open()
	if notFound != nil && !errors.Is(notFound, project.ErrNotFound) {
		return nil, "", notFound
	}
	if found, err := engine.State.Read(dir, name); notFound == nil && (found != nil || err != nil) {
		return engine, dir, nil
	}
	var projects []string
	consider := func(sandbox, project string, origin record.Origin) {
		if _, missing := os.Lstat(project); sandbox == name && (project == dir || origin == record.FromFlags || missing != nil && notFound != nil) {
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
	case len(projects) == 0, slices.Contains(projects, dir):
		return engine, dir, notFound
	case len(projects) > 1:
		return nil, "", fmt.Errorf("several folders have a sandbox named %s; run this in one of them: %s", name, strings.Join(projects, ", "))
	}
	return engine, projects[0], nil
}

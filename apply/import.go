package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"acq/drivers"
	"acq/state/record"
)

type listing struct {
	drivers.Listing
	driver string
}

// instancesOf lists the instances that were made for a project, leaving out the known names.
func (e *Engine) instancesOf(ctx context.Context, project string, known map[string]bool) (found []listing, err error) {
	for _, backend := range e.Backends {
		if _, err := backend.usable(ctx); err != nil {
			continue
		}
		driver, err := backend.Open()
		if err != nil {
			return nil, err
		}
		listings, err := driver.List(ctx, project, known)
		if err != nil {
			return nil, fmt.Errorf("listing the instances of %s: %w", backend.Name, err)
		}
		for _, l := range listings {
			found = append(found, listing{l, backend.Name})
		}
	}
	return found, nil
}

// Import takes over the instance that was made for a sandbox whose record is lost, and returns its name.
// instance chooses among several. Nothing is known of its kits, so the next apply runs them all.
func (e *Engine) Import(ctx context.Context, project, name, instance string) (string, error) {
	unlock, err := e.State.Lock(ctx, project, name, func() {})
	if err != nil {
		return "", err
	}
	defer unlock()
	all, err := e.State.All()
	if err != nil {
		return "", err
	}
	known := map[string]bool{}
	for _, r := range all {
		if r.Project == project && r.Name == name {
			return "", fmt.Errorf("sandbox.%s already has a record", name)
		}
		for _, owned := range r.Instances() {
			known[owned.Ref.Name] = true
		}
	}
	found, err := e.instancesOf(ctx, project, known)
	if err != nil {
		return "", err
	}
	found = slices.DeleteFunc(found, func(l listing) bool {
		return instance == "" && l.Owner.Sandbox != name || instance != "" && l.Ref.Name != instance
	})
	if len(found) == 0 {
		return "", fmt.Errorf("no unrecorded instance was made for sandbox.%s of this project", name)
	}
	if len(found) > 1 {
		var names []string
		for _, l := range found {
			names = append(names, l.Ref.Name)
		}
		return "", fmt.Errorf("several instances were made for it; run `acq import %s INSTANCE` with one of: %s", name, strings.Join(names, ", "))
	}
	l := found[0]
	return l.Ref.Name, e.State.Write(&record.Sandbox{
		Project: project, Name: name, Origin: record.FromFile, Storage: l.Owner.Storage, Drivers: []string{l.driver}, Stores: true,
		Instance: &record.Instance{
			Driver: l.driver, Ref: drivers.Ref{Name: l.Ref.Name, Identity: l.Ref.Identity}, Machine: l.Machine,
		},
	})
}

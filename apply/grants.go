package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"acq/plan"
	"acq/spec"
	"acq/spec/hostpath"
	"acq/spec/project"
)

// GrantScope names a project in the store of grants: by its place in the main checkout, so that worktrees share them.
func GrantScope(dir string) string {
	top := dir
	for ; top != filepath.Dir(top); top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			break
		}
	}
	common := hostpath.GitDir(top)
	if common == "" {
		return dir
	}
	if filepath.Base(common) == ".git" {
		common = filepath.Dir(common)
	}
	return filepath.Join(common, strings.TrimPrefix(dir, top))
}

// MissingGrants returns those of needed that the user has not given for a project, once each.
func (e *Engine) MissingGrants(dir string, needed []spec.Grant) ([]spec.Grant, error) {
	if len(needed) == 0 {
		return nil, nil
	}
	given, err := e.State.Grants(GrantScope(dir))
	return spec.SortGrants(slices.DeleteFunc(needed, func(g spec.Grant) bool { return slices.Contains(given, g) })), err
}

// NeededGrants lists all that a file asks for, as it would be applied on this machine.
func (e *Engine) NeededGrants(ctx context.Context, file *project.Project) ([]spec.Grant, error) {
	var needed []spec.Grant
	for _, sandbox := range file.Sandboxes {
		j := &job{
			Plan:  &Plan{engine: e, request: Request{Project: file.Dir}},
			input: plan.Input{Name: sandbox.Name, Wanted: &plan.Wanted{Sandbox: sandbox}},
		}
		// A secret may be granted before it is set.
		if err := j.resolve(ctx, nil, false); err != nil && !errors.As(err, new(unsetError)) {
			return nil, err
		}
		needed = append(needed, j.input.Wanted.Grants...)
	}
	return spec.SortGrants(needed), nil
}

// Grant gives the plan's new grants.
func (p *Plan) Grant(ctx context.Context) error {
	if len(p.Grants) == 0 {
		return nil
	}
	err := p.engine.State.ChangeGrants(ctx, GrantScope(p.request.Project), p.Grants, nil)
	if err == nil {
		p.Grants = nil
	}
	return err
}

// CheckGrants fails if the plan needs a grant.
func (p *Plan) CheckGrants() error {
	if len(p.Grants) == 0 {
		return nil
	}
	var list strings.Builder
	for _, grant := range p.Grants {
		fmt.Fprintf(&list, "\n  %s", grant)
	}
	how := "Run `acq trust`"
	if len(p.jobs) == 1 && p.jobs[0].flags() != nil {
		how = "Pass --trust to `acq run` or `acq create`"
	}
	return fmt.Errorf("this needs grants that you have not given:%s\n%s to give them", &list, how)
}

func (p *Plan) findGrants() error {
	var needed []spec.Grant
	for _, j := range p.jobs {
		if j.input.Wanted != nil && (p.request.Goal <= plan.Restart || j.plan.Boots()) {
			needed = append(needed, slices.DeleteFunc(slices.Clone(j.input.Wanted.Grants), func(g spec.Grant) bool { return typed(j.flags(), g) })...)
		}
	}
	var err error
	p.Grants, err = p.engine.MissingGrants(p.request.Project, needed)
	return err
}

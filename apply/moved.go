package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"acq/kits"
	"acq/kits/program"
	"acq/spec"
	"acq/state/folderid"
	"acq/state/record"
	"acq/state/secrets"
)

// FormerFolder returns the path that a project's folder had when its sandboxes were recorded, or "".
// A folder that was copied, as to another disk, is known only by its name, and is then not certain.
func (e *Engine) FormerFolder(project string) (path string, certain bool) {
	identity := folderid.Of(project)
	for _, other := range e.State.OtherProjects(project) {
		switch {
		case other.Project == project:
			return other.MovedFrom, true
		case identity != "" && other.Folder == identity && folderid.Of(other.Project) != identity:
			return other.Project, true
		case filepath.Base(other.Project) == filepath.Base(project) && isGone(other.Project):
			path = other.Project
		}
	}
	return path, false
}

func isGone(dir string) bool {
	_, err := os.Lstat(dir)
	return errors.Is(err, os.ErrNotExist)
}

func movedError(former string) error {
	return fmt.Errorf("this folder was %s, where it is still recorded. `acq import` reconnects it", former)
}

// noteFolders lets a later move be recognised for the sandboxes that an apply has no step for.
func (p *Plan) noteFolders() (failures error) {
	identity := folderid.Of(p.request.Project)
	for _, j := range p.jobs {
		if len(j.plan.Steps) == 0 && j.record != nil && j.record.Folder != identity {
			noted := *j.record
			noted.Folder = identity
			failures = errors.Join(failures, p.engine.State.Write(&noted))
		}
	}
	return failures
}

// presentFolder looks for a project whose path is gone: beside that path, and in the folders of others.
func presentFolder(r *record.Sandbox, others []string) string {
	siblings, _ := os.ReadDir(filepath.Dir(r.Project))
	for _, sibling := range siblings {
		others = append(slices.Clip(others), filepath.Join(filepath.Dir(r.Project), sibling.Name()))
	}
	if i := slices.IndexFunc(others, func(dir string) bool { return r.Folder != "" && folderid.Of(dir) == r.Folder }); i >= 0 {
		return others[i]
	}
	return ""
}

// findMoved looks under the project's former path for the sandboxes that have no record here.
func (p *Plan) findMoved(fresh map[string]*job) error {
	former, certain := p.engine.FormerFolder(p.request.Project)
	if former == "" {
		return nil
	}
	names, err := p.engine.State.Names(former)
	for _, name := range names {
		switch j := fresh[name]; {
		case j == nil || j.input.Replace:
		case certain:
			j.fail(fmt.Errorf("%w; `acq apply --replace %s` leaves that sandbox alone and creates another", movedError(former), name))
		default:
			j.warnings = append(j.warnings, fmt.Sprintf("%s is gone, and had a sandbox of this name; if that was this project, run `acq import --from %s` before you apply", former, program.Quote(former)))
		}
	}
	return err
}

// Reconnect gives a project the sandboxes, snapshots, secrets and grants that are recorded under its former path.
// It returns the sandboxes' names, and may be repeated.
func (e *Engine) Reconnect(ctx context.Context, project, former string) (moved []string, failures error) {
	names, err := e.State.Names(former)
	snapshots, snapshotsErr := e.State.Snapshots()
	if err = errors.Join(err, snapshotsErr); err != nil {
		return nil, err
	}
	for _, snapshot := range snapshots {
		if snapshot.Project == former {
			names = append(names, snapshot.Sandbox)
		}
	}
	if len(names) == 0 || former == project {
		return nil, fmt.Errorf("no sandbox is recorded under %s as another path; `acq ls --all` shows the paths", former)
	}
	if err := e.carryConsent(ctx, project, former); err != nil {
		return nil, err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if err := e.reconnect(ctx, project, former, name); err != nil {
			failures = errors.Join(failures, fmt.Errorf("sandbox.%s: %w", name, err))
		} else {
			moved = append(moved, name)
		}
	}
	return moved, failures
}

func (e *Engine) carryConsent(ctx context.Context, project, former string) error {
	grants, err := e.State.Grants(GrantScope(former))
	if err == nil && len(grants) > 0 {
		err = e.State.ChangeGrants(ctx, GrantScope(project), grants, nil)
	}
	pins, pinsErr := e.State.LocalPins(former)
	if err = errors.Join(err, pinsErr); err != nil || len(pins) == 0 {
		return err
	}
	return e.State.SaveLocalPins(project, pins)
}

func (e *Engine) reconnect(ctx context.Context, project, former, name string) error {
	for _, dir := range []string{min(project, former), max(project, former)} {
		unlock, err := e.lock(ctx, dir, name)
		if err != nil {
			return err
		}
		defer unlock()
	}
	r, err := e.State.Departing(former, name)
	here, hereErr := e.State.Read(project, name)
	if err = errors.Join(err, hereErr); err != nil {
		return err
	}
	if r != nil && here != nil {
		return fmt.Errorf("this folder has a sandbox of that name already; delete it with `acq destroy --target %s`, and import again", name)
	}
	move := relocation{former, project}
	err = errors.Join(
		e.Secrets.Move(ctx, secrets.Scope{Project: former, Sandbox: name}, secrets.Scope{Project: project, Sandbox: name}),
		e.editSnapshots(former, name, move.snapshot))
	if err != nil || r == nil {
		return err
	}
	if r.Project != project {
		r.Places = move.storage(r)
	}
	r.Project, r.MovedFrom, r.Folder = project, former, folderid.Of(project)
	return e.State.Relocate(r)
}

// A relocation rewrites the paths that have moved with a folder.
type relocation struct{ from, to string }

// path also follows one outside the folder that is gone, and is now found at the same place beside it.
func (m relocation) path(path string) string {
	place, err := filepath.Rel(m.from, path)
	if moved := filepath.Join(m.to, place); err == nil && (filepath.IsLocal(place) || isGone(path) && !isGone(moved)) {
		return moved
	}
	return path
}

// storage has a sandbox's clones follow the move, and returns its new [record.Sandbox.Places].
func (m relocation) storage(r *record.Sandbox) map[string]string {
	for i, clone := range r.Clones {
		r.Clones[i].Workspace = m.path(clone.Workspace)
	}
	places := map[string]string{}
	for _, instance := range r.Instances() {
		for _, w := range instance.Machine.Workspaces {
			if place, _ := filepath.Rel(m.from, w.Path); m.path(w.Path) == w.Path {
				places[w.Path] = place
			}
		}
	}
	for path, place := range r.Places {
		places[m.path(path)] = place
	}
	return places
}

// snapshot leaves install steps as they ran, so that they count as done. Its processes cannot follow the move.
func (m relocation) snapshot(s *record.Snapshot) {
	s.Project, s.Places = m.to, m.storage(s.Record())
	for i, w := range s.Instance.Machine.Workspaces {
		s.Instance.Machine.Workspaces[i] = spec.Workspace{Path: m.path(w.Path), Mode: w.Mode, Private: w.Private, GitDir: m.path(w.GitDir)}
	}
	for _, kit := range s.Instance.Setup.Kits {
		for i, command := range kit.Commands {
			if command.Phase != kits.Install {
				kit.Commands[i].Workdir = m.path(command.Workdir)
			}
		}
	}
}

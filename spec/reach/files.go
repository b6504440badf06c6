package reach

import (
	"maps"
	"path/filepath"
	"slices"

	"acq/spec"
	"acq/spec/hostpath"
)

// An access is what a guest has of a host folder: a workspace's mode, or one of these.
type access string

const (
	unmounted access = ""
	private   access = "private"
)

// rank puts a clone below a read-only folder, which also shows what is not committed.
func (a access) rank() int {
	return 1 + slices.Index([]spec.WorkspaceMode{spec.Cloned, spec.ReadOnly, spec.ReadWrite}, spec.WorkspaceMode(a))
}

// A layout holds each path at which access changes.
type layout map[string]access

func layoutOf(workspaces []spec.Workspace) layout {
	l := layout{}
	for _, workspace := range workspaces {
		for _, folder := range workspace.Private {
			l[filepath.Join(workspace.Path, filepath.FromSlash(folder))] = private
		}
	}
	for _, workspace := range workspaces {
		l[workspace.Path] = access(workspace.Mode)
	}
	return l
}

// at returns the access of the innermost mount. A clone holds nothing of a repository
// below it, and a workspace does not give what the guard keeps of git's folder.
func (l layout) at(path string) access {
	for dir := path; ; dir = filepath.Dir(dir) {
		if found, ok := l[dir]; ok && (dir == path || found != access(spec.Cloned)) {
			return found
		} else if ok || dir == filepath.Dir(dir) || hostpath.InGitDir(filepath.Base(dir)) {
			return unmounted
		}
	}
}

// mounts also finds what a removal uncovers: a private or read-only folder inside a writable one.
func mounts(before, after []spec.Workspace) (changes []Change) {
	old, now := layoutOf(before), layoutOf(after)
	paths := maps.Clone(old)
	maps.Copy(paths, now)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if from, to := old.at(path), now.at(path); from.rank() != to.rank() {
			changes = append(changes, Change{Effect: widensIf(to.rank() > from.rank()), Kind: Mount, Subject: path, From: string(from), To: string(to)})
		}
	}
	return changes
}

// reads compares the kits, files and triggers that are taken from outside the project, or that git does not track.
func reads(had, has []spec.Grant) []Change {
	only := func(grants []spec.Grant) []spec.Grant {
		return slices.DeleteFunc(slices.Clone(grants), func(grant spec.Grant) bool { return grant.Kind != spec.GrantRead })
	}
	return added(Read, func(grant spec.Grant) string { return grant.Subject })(only(had), only(has))
}

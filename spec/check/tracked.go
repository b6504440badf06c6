package check

import (
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"acq/spec/diag"
	"acq/spec/project"
)

// checkTracked refuses the tracked files that acq would obey on a developer's machine, and that a check does not read.
func (c *checker) checkTracked(ctx context.Context, report *Report) error {
	dir, _ := c.tree.Name(c.Project.Dir)
	if _, err := fs.Lstat(c.tree.Files, path.Join(dir, project.LocalFileName)); c.worktree.Top == "" || err != nil && c.Base == "" {
		return nil //nolint:nilerr // The usual check needs no git.
	}
	index, err := c.worktree.Index(ctx, c.worktree.Top)
	for _, file := range index {
		name, own := filepath.Base(file), filepath.Dir(file) == c.Project.Dir
		at := hcl.Range{Filename: c.display(file)}
		switch {
		case own && strings.EqualFold(name, project.LocalFileName):
			c.fail(report, diag.Problem{
				At: at, Summary: "One person's file is tracked",
				Detail: "It would add to everyone's sandboxes, unchecked. Run git rm --cached " + name + ", add the name to .gitignore, and move what the team needs to " + project.FileName + ".",
			})
		case slices.ContainsFunc([]string{project.FileName, project.LockFileName}, func(right string) bool { return name != right && strings.EqualFold(name, right) }):
			c.fail(report, diag.Problem{
				At: at, Summary: "File name has the wrong case",
				Detail: "On macOS and Windows acq would read this file, and on Linux it does not. Rename it with git mv.",
			})
		}
	}
	return err
}

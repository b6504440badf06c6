// Package check reviews a project as CI does: with no backend, state or secret, and by running nothing that it holds.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"acq/kits/gitkit"
	"acq/spec"
	"acq/spec/diag"
	"acq/spec/hostpath"
	"acq/spec/project"
	"acq/spec/reach"
)

// Options says what to check.
type Options struct {
	// Project has a real path as Dir, and paths below ~ as Reserved. Its Home is not used.
	Project project.Options
	// Base, unless it is empty, is the git revision to compare reach with.
	Base                  string
	FailOnWiden, Outdated bool
	Comparer              reach.Comparer
}

// A checker is one run.
type checker struct {
	Options
	// tree is the working files of the repository, or of the project if it is in none.
	tree hostpath.Tree
	head *project.Reviewed
}

// Run returns an error only if it could not do the check. What is wrong with the project is in the report.
func Run(ctx context.Context, o Options) (Report, error) {
	checkout := gitkit.Checkout(o.Project.Dir)
	if checkout == "" && o.Base != "" {
		return Report{}, fmt.Errorf("%s is not in a git repository, so there is no revision to compare it with", o.Project.Dir)
	}
	c := &checker{Options: o, tree: hostpath.Tree{Root: cmp.Or(checkout, o.Project.Dir)}}
	root, err := os.OpenRoot(c.tree.Root)
	if err != nil {
		return Report{}, err
	}
	defer root.Close()
	c.tree.Files = root.FS()

	// The runner's home is not that of whoever applies the file, so ~ is a folder of its own.
	c.Project.Home, c.Project.Reserved = filepath.Join(filepath.VolumeName(c.tree.Root)+string(filepath.Separator), "~"), nil
	for _, folder := range o.Project.Reserved {
		c.Project.Reserved = append(c.Project.Reserved, filepath.Join(c.Project.Home, strings.TrimPrefix(folder, "~")))
	}
	// Only a comparison needs the hosts of a kit that is not pinned yet.
	c.Project.Locked = o.Base == ""
	return c.run(ctx)
}

func (c *checker) run(ctx context.Context) (report Report, err error) {
	if c.head, err = project.Review(ctx, c.Project, c.tree); err != nil {
		return report, err
	}
	report = Report{FailOnWiden: c.FailOnWiden, Diagnostics: c.head.Errors}
	for _, problem := range c.head.Errors.Problems() {
		report.Errors = append(report.Errors, c.finding(problem))
	}
	for _, problem := range c.head.Warnings {
		report.Warnings = append(report.Warnings, c.finding(problem))
	}
	if c.head.Project == nil {
		return report, nil
	}
	if c.Base != "" {
		if err := c.compare(ctx, &report); err != nil {
			return report, err
		}
	}
	if c.Outdated {
		err = c.listOutdated(ctx, &report)
	}
	return report, err
}

// readBase takes a base that has no valid project as having no sandboxes, so that a doubt never passes.
func (c *checker) readBase(ctx context.Context, report *Report) ([]spec.Sandbox, error) {
	revision, err := gitkit.OpenRevision(ctx, c.tree.Root, c.Base, c.Project.Environ)
	if err != nil {
		return nil, err
	}
	base, err := project.ReviewPast(ctx, c.Project, hostpath.Tree{Root: c.tree.Root, Files: revision})
	if err := revision.Close(); err != nil {
		return nil, err
	}
	report.Base = &Base{Ref: c.Base, Commit: revision.Commit}
	if errors.Is(err, project.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	warn := func(summary string, cause diag.Problem) {
		report.Warnings = append(report.Warnings, c.finding(diag.Problem{
			Summary: summary, Detail: fmt.Sprintf("At %s, on %s: %s. %s", c.Base, cause.Place(), cause.Summary, cause.Detail),
		}))
	}
	if base.Project == nil {
		warn("The base is not valid, so every sandbox counts as new", base.Errors.Problems()[0])
		return nil, nil
	}
	for _, warning := range base.Warnings {
		warn("A part of the base is not known, and counts as reaching nothing", warning)
	}
	return base.Sandboxes, nil
}

func (c *checker) compare(ctx context.Context, report *Report) error {
	before, err := c.readBase(ctx, report)
	if err != nil {
		return err
	}
	for _, difference := range c.Comparer.Compare(before, c.head.Sandboxes, c.head.Moves) {
		sandbox := Sandbox{Name: difference.Name}
		for _, change := range difference.Changes {
			place := c.place(c.head.Place(difference.Name, change))
			if filepath.IsAbs(change.Subject) {
				change.Subject = c.display(change.Subject)
			}
			sandbox.Changes = append(sandbox.Changes, Change{change, place})
		}
		report.Sandboxes = append(report.Sandboxes, sandbox)
	}
	return nil
}

func (c *checker) listOutdated(ctx context.Context, report *Report) error {
	moves, err := project.Outdated(ctx, c.Project, c.tree)
	if problems, ok := errors.AsType[*project.Diagnostics](err); ok {
		for _, problem := range problems.Problems() {
			report.Diagnostics.Add(problem)
			report.Errors = append(report.Errors, c.finding(problem))
		}
		return nil
	}
	report.Outdated = []Pin{}
	for _, move := range moves {
		report.Outdated = append(report.Outdated, Pin{Kind: move.Entry.Kind, Key: move.Entry.Key, Change: move.Detail, Place: c.place(c.head.EntryPlace(move.Entry))})
	}
	return err
}

// display writes a host path as a file would: from the project's folder, or from ~.
func (c *checker) display(path string) string {
	if hostpath.Within(path, c.Project.Home) {
		return "~" + filepath.ToSlash(strings.TrimPrefix(path, c.Project.Home))
	}
	relative, err := filepath.Rel(c.Project.Dir, path)
	above := filepath.Dir(c.tree.Root)
	beside := above != filepath.Dir(above) && hostpath.Within(path, above)
	if err == nil && (beside || hostpath.Within(path, c.tree.Root)) {
		path = relative
	}
	return filepath.ToSlash(path)
}

// place is zero for what is not a file of the repository, such as a git kit's spec.yaml.
func (c *checker) place(at hcl.Range) Place {
	path := filepath.FromSlash(at.Filename)
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.Project.Dir, path)
	}
	name, holds := c.tree.Name(path)
	if _, err := fs.Lstat(c.tree.Files, name); err != nil || !holds || at.Filename == "" {
		return Place{}
	}
	return Place{File: name, Line: at.Start.Line}
}

func (c *checker) finding(problem diag.Problem) Finding {
	place := c.place(problem.At)
	if place.File == "" && problem.At.Filename != "" {
		problem.Detail = "On " + problem.Place() + ": " + problem.Detail
	}
	problem = problem.Printable()
	return Finding{Summary: problem.Summary, Detail: problem.Detail, Place: place}
}

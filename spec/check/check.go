// Package check reviews a project as CI does: with no backend, state or secret, and by running nothing that it holds.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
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
	// Drivers are the names that a sandbox may choose from.
	Drivers []string
}

// A checker is one run.
type checker struct {
	Options
	// tree is the working files of the repository, or of the project if it is in none.
	tree hostpath.Tree
	// worktree has no Top outside a repository.
	worktree gitkit.Worktree
	// base is nil unless it was read, and has a project file.
	head, base *project.Reviewed
	// doubts can hide a change since the base. They are found while its files are open.
	doubts map[string][]project.Doubt
}

// Run returns an error only if it could not do the check. What is wrong with the project is in the report.
func Run(ctx context.Context, o Options) (Report, error) {
	checkout := gitkit.Checkout(o.Project.Dir)
	if checkout == "" && o.Base != "" {
		return Report{}, fmt.Errorf("%s is not in a git repository, so there is no revision to compare it with", o.Project.Dir)
	}
	c := &checker{Options: o, tree: hostpath.Tree{Root: cmp.Or(checkout, o.Project.Dir)}}
	c.worktree = gitkit.Worktree{Top: checkout, Environ: o.Project.Environ}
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
	if c.head, err = project.Review(ctx, c.Project, c.tree, c.Drivers); err != nil {
		return report, err
	}
	report = Report{FailOnWiden: c.FailOnWiden, Diagnostics: c.head.Errors}
	report.Project, _ = c.tree.Name(c.Project.Dir)
	for _, problem := range c.head.Errors.Problems() {
		report.Errors = append(report.Errors, c.finding(problem))
	}
	for _, problem := range c.head.Warnings {
		report.Warnings = append(report.Warnings, c.finding(problem))
	}
	if err := c.checkTracked(ctx, &report); err != nil {
		return report, err
	}
	valid := c.head.Project != nil
	if valid {
		c.warnOfDoubts(&report)
	}
	if valid && c.Base != "" {
		if err := c.compare(ctx, &report); err != nil {
			return report, err
		}
	}
	if valid || c.Base == "" {
		for _, problem := range c.head.UnknownVars(c.base) {
			c.fail(&report, problem)
		}
	}
	if valid && c.Outdated {
		err = c.listOutdated(ctx, &report)
	}
	return report, err
}

func (c *checker) fail(report *Report, problem diag.Problem) {
	report.Diagnostics.Add(problem)
	report.Errors = append(report.Errors, c.finding(problem))
}

func (c *checker) warnOfDoubts(report *Report) {
	doubts := slices.Concat(slices.Collect(maps.Values(c.head.Doubts(nil)))...)
	slices.SortFunc(doubts, func(a, b project.Doubt) int { return a.At.Start.Byte - b.At.Start.Byte })
	for _, doubt := range slices.Compact(doubts) {
		report.Warnings = append(report.Warnings, c.finding(diag.Problem{
			At: doubt.At, Summary: "Reach differs between machines",
			Detail: doubt.Name + " depends on where the project is, or is worked out from a variable with no default, so it cannot be compared. " +
				"Write the value out, with a path from the project's folder, or give the variable a default.",
		}))
	}
}

// readBase takes a base that has no valid project as having no sandboxes, so that a doubt never passes.
func (c *checker) readBase(ctx context.Context, report *Report) ([]spec.Sandbox, error) {
	revision, err := gitkit.OpenRevision(ctx, c.tree.Root, c.Base, c.Project.Environ)
	if err != nil {
		return nil, err
	}
	base, err := project.ReviewPast(ctx, c.Project, hostpath.Tree{Root: c.tree.Root, Files: revision})
	if err == nil && base.Project != nil {
		err = base.ReadUntracked(nil)
	}
	if c.base = base; err == nil || errors.Is(err, project.ErrNotFound) {
		c.doubts = c.head.Doubts(base)
	}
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
	if err := c.head.ReadUntracked(func(path string) (bool, error) { return c.worktree.Tracks(ctx, path) }); err != nil {
		return err
	}
	before, err := c.readBase(ctx, report)
	if err != nil {
		return err
	}
	changes := map[string][]Change{}
	for name, doubts := range c.doubts {
		for _, doubt := range doubts {
			changes[name] = append(changes[name], Change{reach.Change{Effect: reach.Widens, Kind: reach.Incomparable, Subject: doubt.Name}, c.place(doubt.At)})
		}
	}
	for _, difference := range c.Comparer.Compare(before, c.head.Sandboxes, c.head.Moves) {
		for _, change := range difference.Changes {
			place := c.place(c.head.Place(difference.Name, change))
			if filepath.IsAbs(change.Subject) {
				change.Subject = c.display(change.Subject)
			}
			changes[difference.Name] = append(changes[difference.Name], Change{change, place})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		report.Sandboxes = append(report.Sandboxes, Sandbox{name, changes[name]})
	}
	return nil
}

func (c *checker) listOutdated(ctx context.Context, report *Report) error {
	moves, err := project.Outdated(ctx, c.Project, c.tree)
	if problems, ok := errors.AsType[*project.Diagnostics](err); ok {
		for _, problem := range problems.Problems() {
			c.fail(report, problem)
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

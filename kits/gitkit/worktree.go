package gitkit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Worktree asks git about a checkout's files, also those of the repositories inside it. Paths are absolute and real.
type Worktree struct {
	Top     string
	Environ []string

	indexes map[string][]string
}

// names runs a command in the checkout at top, and returns the paths that it prints.
func (w *Worktree) names(ctx context.Context, top, stdin string, args ...string) (paths []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	r := repository{dir: filepath.Join(top, ".git"), environ: append(environment(w.Environ), "GIT_ALLOW_PROTOCOL=none", "GIT_WORK_TREE="+top)}
	var stderr bytes.Buffer
	cmd := r.command(ctx, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = top, strings.NewReader(stdin), &stderr
	output, err := cmd.Output()
	// Status 1 says that nothing matched.
	if exit, ran := errors.AsType[*exec.ExitError](err); err != nil && (!ran || exit.ExitCode() != 1) {
		return nil, fmt.Errorf("git %s failed: %s", args[0], firstLines(stderr.String(), err))
	}
	for name := range strings.FieldsFuncSeq(string(output), func(r rune) bool { return r == 0 }) {
		paths = append(paths, filepath.Join(top, filepath.FromSlash(name)))
	}
	return paths, nil
}

// Index lists, sorted, what the repository at top tracks.
func (w *Worktree) Index(ctx context.Context, top string) ([]string, error) {
	if paths, ok := w.indexes[top]; ok {
		return paths, nil
	}
	paths, err := w.names(ctx, top, "", "ls-files", "-z")
	if err != nil {
		return nil, err
	}
	if slices.Sort(paths); w.indexes == nil {
		w.indexes = map[string][]string{}
	}
	w.indexes[top] = paths
	return paths, nil
}

// Tracks reports whether a file below Top is tracked, as is each repository between the two.
func (w *Worktree) Tracks(ctx context.Context, path string) (bool, error) {
	for len(path) > len(w.Top) {
		top := Checkout(filepath.Dir(path))
		index, err := w.Index(ctx, top)
		if _, found := slices.BinarySearch(index, path); !found {
			return false, err
		}
		path = top
	}
	return true, nil
}

// Ignored returns those of the files below Top that git ignores, or that are in a repository which it ignores.
func (w *Worktree) Ignored(ctx context.Context, paths []string) (ignored []string, err error) {
	questions, decides := map[string][]string{}, map[string][]string{}
	for _, file := range paths {
		for path := file; len(path) > len(w.Top); {
			top := Checkout(filepath.Dir(path))
			if decides[path] == nil {
				// The dot keeps a name that starts with a colon from being read as a pattern.
				questions[top] = append(questions[top], "./"+strings.TrimPrefix(filepath.ToSlash(path[len(top):]), "/")+"\x00")
			}
			decides[path], path = append(decides[path], file), top
		}
	}
	for top, names := range questions {
		answers, err := w.names(ctx, top, strings.Join(names, ""), "check-ignore", "-z", "--stdin")
		if err != nil {
			return nil, err
		}
		for _, path := range answers {
			ignored = append(ignored, decides[path]...)
		}
	}
	return ignored, nil
}

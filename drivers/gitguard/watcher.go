//go:build linux || darwin

package gitguard

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// maxWatches leaves most of a user's watches to their editor and their other sandboxes. It also bounds a round of polling.
const maxWatches = 30_000

// A watcher finds every .git in the workspaces, and notices when a path that the last sweep looked at changes.
type watcher struct {
	*source
	roots  []string
	shares shares
	report func(string)

	// survey and arrivals are the folders still to search: those from the start, and those that came later.
	survey, arrivals []string
	// partial means that some folder of a checkout has no watch.
	partial bool
	// found holds the path of each .git.
	found map[string]bool
	// stale means that a sweep is due.
	stale bool
}

func newWatcher(roots []string, shares shares, report func(string)) (*watcher, error) {
	source, err := newSource()
	if err != nil {
		return nil, err
	}
	return &watcher{source: source, roots: roots, shares: shares, report: report, survey: slices.Clone(roots), found: map[string]bool{}}, nil
}

// meet takes in one entry of a checkout's folder.
func (w *watcher) meet(path string, isDir bool, queue *[]string) {
	path = w.shares.spell(path)
	if writable, isShare := w.shares[path]; isShare && !writable || w.knows(path) {
		return
	}
	if filepath.Base(path) == ".git" {
		w.found[path], w.stale = true, true
	} else if isDir {
		*queue = append(*queue, path)
	}
}

// search goes through up to limit folders of a queue, breadth first.
func (w *watcher) search(queue *[]string, limit int) {
	for ; limit > 0 && len(*queue) > 0; limit-- {
		path := (*queue)[0]
		if *queue = (*queue)[1:]; len(*queue) == 0 {
			*queue = nil
		}
		dir, err := open(path, unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			// A folder that cannot be listed may still be entered.
			if git := filepath.Join(path, ".git"); lstat(git).exists() {
				w.meet(git, false, queue)
			}
			continue
		}
		// The watch comes first, so that nothing arrives unseen in between.
		if !w.enlist(dir) && !w.partial {
			w.partial = true
			w.report("the workspace has more folders than can be watched, so a new .git deep inside it is found only when the sandbox stops; " + partialAdvice)
		}
		entries, _ := dir.ReadDir(-1)
		dir.Close()
		for _, entry := range entries {
			if entry.IsDir() || fold(entry.Name()) == ".git" {
				w.meet(filepath.Join(path, entry.Name()), entry.IsDir(), queue)
			}
		}
	}
}

// searchUnwatched queues every folder from which no event would have come.
func (w *watcher) searchUnwatched() {
	if missed := w.retire(); missed || w.partial {
		w.survey = w.roots
	}
	w.arrivals, w.survey, w.stale = append(w.arrivals, w.survey...), nil, true
}

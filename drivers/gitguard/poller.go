//go:build darwin || (linux && portable)

package gitguard

import (
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pollInterval = time.Second
	// Each poll looks at the nearFolders nearest the top, and at the next rollingFolders of the rest.
	nearFolders    = bootFolders
	rollingFolders = 512
	// clockTick is the longest in which two changes can get the same time, on any file system.
	clockTick = 2 * time.Second

	partialAdvice = "list folders of dependencies as private"
)

// A source learns of changes by polling. Kqueue would hold a descriptor for each file, and FSEvents needs cgo.
type source struct {
	// paths and lists hold what the last sweep depends on, as it was just before the sweep read it.
	paths map[string]stamp
	lists map[string][]string
	// folders holds those of the checkouts, as they were just before they were searched.
	folders map[string]node
	// order lists them as they were found, and next is where the rolling search goes on.
	order []string
	next  int

	due           atomic.Bool
	wakes, closed chan struct{}
}

func newSource() (*source, error) {
	return &source{folders: map[string]node{}, wakes: make(chan struct{}, 1), closed: make(chan struct{})}, nil
}

func (w *watcher) close() error {
	close(w.closed)
	return nil
}

// run calls work until it has no more, and again after each interval or wake, until the watcher is closed.
func (w *watcher) run(work func() (more bool)) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		if work() {
			w.wake()
		}
		select {
		case <-w.closed:
			return
		case <-ticker.C:
			w.hurry()
		case <-w.wakes:
		}
	}
}

func (w *watcher) wake() {
	select {
	case w.wakes <- struct{}{}:
	default:
	}
}

// hurry has the next read poll.
func (w *watcher) hurry() { w.due.Store(true) }

// read polls if that is due. It leaves nothing for a second call.
func (w *watcher) read() bool {
	if w.due.Swap(false) {
		w.stale = w.stale || w.changed()
		w.roll()
	}
	return false
}

// A stamp differs once a path has changed in a way that matters to a sweep.
type stamp struct {
	node
	// A fresh file could change again and keep its time, so its text is kept too.
	fresh bool
	text  string
}

func isFresh(n node) bool { return time.Since(time.Unix(0, n.changed)).Abs() < clockTick }

func stampOf(path string) stamp {
	s := stamp{node: lstat(path)}
	if s.isDir() {
		// Every commit changes the times of a git folder.
		s.born, s.changed = 0, 0
	} else if s.fresh = s.kind == unix.S_IFREG && isFresh(s.node); s.fresh {
		s.text, _ = readFile(path)
	}
	return s
}

func sortedNames(dir string) []string {
	names, _ := readNames(dir)
	slices.Sort(names)
	return names
}

// beginSweep forgets what the last sweep depended on.
func (w *watcher) beginSweep() { w.paths, w.lists = map[string]stamp{}, map[string][]string{} }

// expect keeps the first stamp of a sweep, which is older than anything that the sweep has read.
func (w *watcher) expect(path string) {
	if _, ok := w.paths[path]; !ok && w.shares.writable(path) {
		w.paths[path] = stampOf(path)
	}
}

func (w *watcher) expectIn(dir string) {
	if _, ok := w.lists[dir]; ok {
		return
	}
	w.lists[dir] = sortedNames(dir)
	for _, name := range w.lists[dir] {
		w.expect(filepath.Join(dir, name))
	}
}

// guard has nothing to do, since each path is polled by itself.
func (*watcher) guard(*os.File) error { return nil }

// changed reports whether anything differs that the last sweep depends on.
func (w *watcher) changed() bool {
	for path, was := range w.paths {
		now := stampOf(path)
		text := now.text
		if was.fresh && !now.fresh {
			text, _ = readFile(path)
		}
		if now.node != was.node || was.fresh && text != was.text {
			return true
		}
		w.paths[path] = now
	}
	for dir, names := range w.lists {
		if !slices.Equal(names, sortedNames(dir)) {
			return true
		}
	}
	return false
}

// knows reports whether a path is polled already, so that a folder can be searched again without all that is below it.
func (w *watcher) knows(path string) bool {
	_, known := w.folders[path]
	return known || w.found[path]
}

// enlist has a folder of a checkout polled, and reports whether there is room for it.
func (w *watcher) enlist(dir *os.File) bool {
	if _, known := w.folders[dir.Name()]; !known {
		if len(w.order) >= maxWatches {
			return false
		}
		w.order = append(w.order, dir.Name())
	}
	n := statAt(int(dir.Fd()), ".")
	if isFresh(n) {
		n = node{} // It will differ, and so be searched once more.
	}
	w.folders[dir.Name()] = n
	return true
}

// roll queues those of one poll's folders that have changed since they were searched.
func (w *watcher) roll() {
	near := min(nearFolders, len(w.order))
	if w.next < near || w.next >= len(w.order) {
		w.next = near
	}
	end := min(w.next+rollingFolders, len(w.order))
	w.revisit(w.order[:near])
	w.revisit(w.order[w.next:end])
	w.next = end
	if gone := len(w.order) - len(w.folders); gone > 0 {
		w.order = slices.DeleteFunc(w.order, func(path string) bool {
			_, known := w.folders[path]
			return !known
		})
		w.next -= gone
	}
}

func (w *watcher) revisit(paths []string) {
	// Siblings are found together, so one walk to their parent serves them all.
	for len(paths) > 0 {
		parent, count := filepath.Dir(paths[0]), 1
		for count < len(paths) && filepath.Dir(paths[count]) == parent {
			count++
		}
		nodes := make([]node, count)
		_ = inFolder(parent, func(dir *os.File) error {
			for i := range nodes {
				nodes[i] = statAt(int(dir.Fd()), filepath.Base(paths[i]))
			}
			return nil
		})
		for i, n := range nodes {
			w.compare(paths[i], n)
		}
		paths = paths[count:]
	}
}

func (w *watcher) compare(path string, now node) {
	switch {
	case now.isDir() && now == w.folders[path]:
	case now.isDir():
		w.arrivals = append(w.arrivals, path)
	case slices.Contains(w.roots, path): // Nothing above it would find it again.
	default:
		delete(w.folders, path)
		w.lost(path)
	}
}

// lost has the parent of a path searched again. The path may come back with a folder further up, which leaves the parent unchanged.
func (w *watcher) lost(path string) {
	if _, known := w.folders[filepath.Dir(path)]; known {
		w.folders[filepath.Dir(path)] = node{}
	}
}

// retire forgets the folders, and reports that any of them may have changed since its turn.
func (w *watcher) retire() (missed bool) {
	clear(w.folders)
	w.order = nil
	return true
}

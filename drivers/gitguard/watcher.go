//go:build linux

package gitguard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxWatches leaves most of a user's watches to their editor and their other sandboxes.
	maxWatches = 30_000

	arrivalEvents = unix.IN_CREATE | unix.IN_MOVED_TO
	changeEvents  = arrivalEvents | unix.IN_MOVED_FROM | unix.IN_DELETE | unix.IN_MODIFY | unix.IN_ATTRIB
)

// A watcher finds every .git in the workspaces, and notices when a path that the last sweep looked at changes.
type watcher struct {
	fd     int
	file   *os.File
	buffer []byte
	roots  []string
	shares shares
	report func(string)

	folders map[int32]folder
	// survey and arrivals are the folders still to search: those from the start, and those that came later.
	survey, arrivals []string
	// partial means that some folder of a checkout has no watch.
	partial bool
	// found holds the path of each .git.
	found map[string]bool
	// paths, and anything in lists, call for a sweep when they change.
	paths, lists map[string]bool
	// stale means that a sweep is due.
	stale bool
}

type folder struct {
	path string
	// searched marks a folder of a checkout, and guarded one that a sweep depends on.
	searched, guarded bool
}

func newWatcher(roots []string, shares shares, report func(string)) (*watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("watching the workspace's git folder: %w; stop a sandbox, or raise the sysctl fs.inotify.max_user_instances", err)
	}
	return &watcher{
		fd: fd, file: os.NewFile(uintptr(fd), "inotify"), buffer: make([]byte, 16<<10),
		roots: roots, shares: shares, report: report, survey: append([]string{}, roots...),
		folders: map[int32]folder{}, found: map[string]bool{},
	}, nil
}

// run calls work until it has no more, and again after each event or wake, until the file is closed.
func (w *watcher) run(work func() (more bool)) {
	conn, err := w.file.SyscallConn()
	for err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		_ = w.file.SetReadDeadline(time.Time{})
		err = conn.Read(func(uintptr) bool { return work() })
	}
}

func (w *watcher) wake() { _ = w.file.SetReadDeadline(time.Unix(1, 0)) }

// read takes in one batch of events, and reports whether there was one.
func (w *watcher) read() bool {
	n, err := unix.Read(w.fd, w.buffer)
	if err != nil {
		return false
	}
	for rest := w.buffer[:n]; len(rest) > 0; {
		id, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
		w.note(id, mask, string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")))
		rest = rest[end:]
	}
	return true
}

func (w *watcher) note(id int32, mask uint32, name string) {
	dir, known := w.folders[id]
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		w.arrivals, w.stale = append([]string{}, w.roots...), true
		return
	case !known:
		return
	case mask&unix.IN_IGNORED != 0:
		delete(w.folders, id)
		w.stale = w.stale || dir.guarded
		return
	}
	path := filepath.Join(dir.path, name)
	w.stale = w.stale || w.paths[path] || w.lists[dir.path]
	if dir.searched && mask&arrivalEvents != 0 {
		w.meet(path, mask&unix.IN_ISDIR != 0, &w.arrivals)
	}
}

// meet takes in one entry of a checkout's folder.
func (w *watcher) meet(path string, isDir bool, queue *[]string) {
	if writable, isShare := w.shares[path]; isShare && !writable {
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
		if (len(w.folders) >= maxWatches || w.add(dir, folder{searched: true}) != nil) && !w.partial {
			w.partial = true
			w.report("the workspace has more folders than can be watched, so a new .git deep inside it is found only when the sandbox stops; " +
				"list folders of dependencies as private, or raise the sysctl fs.inotify.max_user_watches")
		}
		entries, _ := dir.ReadDir(-1)
		dir.Close()
		for _, entry := range entries {
			if entry.IsDir() || entry.Name() == ".git" {
				w.meet(filepath.Join(path, entry.Name()), entry.IsDir(), queue)
			}
		}
	}
}

// searchUnwatched queues every folder from which no event would have come.
func (w *watcher) searchUnwatched() {
	if w.partial {
		w.survey = w.roots
	}
	w.arrivals, w.survey, w.stale = append(w.arrivals, w.survey...), nil, true
}

// add watches an open folder in one more role. One that has moved keeps its watch, under the new path.
func (w *watcher) add(dir *os.File, role folder) error {
	var events uint32 = arrivalEvents
	if role.guarded {
		events = changeEvents
	}
	id, err := unix.InotifyAddWatch(w.fd, "/proc/self/fd/"+strconv.Itoa(int(dir.Fd())), events|unix.IN_MASK_ADD|unix.IN_EXCL_UNLINK)
	if errors.Is(err, unix.ENOSPC) {
		return fmt.Errorf("no watch is left for %q; raise the sysctl fs.inotify.max_user_watches", dir.Name())
	}
	if err != nil {
		return fmt.Errorf("watching %q: %w", dir.Name(), err)
	}
	was := w.folders[int32(id)]
	w.folders[int32(id)] = folder{dir.Name(), was.searched || role.searched, was.guarded || role.guarded}
	return nil
}

// guard watches a folder for every kind of change.
func (w *watcher) guard(path string) error {
	dir, err := open(path, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	return w.add(dir, folder{guarded: true})
}

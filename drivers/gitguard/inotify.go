//go:build linux && !portable

package gitguard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	arrivalEvents = unix.IN_CREATE | unix.IN_MOVED_TO
	changeEvents  = arrivalEvents | unix.IN_MOVED_FROM | unix.IN_DELETE | unix.IN_MODIFY | unix.IN_ATTRIB

	partialAdvice = "list folders of dependencies as private, or raise the sysctl fs.inotify.max_user_watches"
)

// A source learns of changes from inotify.
type source struct {
	fd      int
	file    *os.File
	buffer  []byte
	folders map[int32]folder
	// paths, and anything in lists, call for a sweep when they change.
	paths, lists map[string]bool
}

type folder struct {
	path string
	// searched marks a folder of a checkout, and guarded one that a sweep depends on.
	searched, guarded bool
}

func newSource() (*source, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("watching the workspace's git folder: %w; stop a sandbox, or raise the sysctl fs.inotify.max_user_instances", err)
	}
	return &source{fd: fd, file: os.NewFile(uintptr(fd), "inotify"), buffer: make([]byte, 16<<10), folders: map[int32]folder{}}, nil
}

func (w *watcher) close() error { return w.file.Close() }

// beginSweep forgets what the last sweep depended on.
func (w *watcher) beginSweep() { w.paths, w.lists = map[string]bool{}, map[string]bool{} }

func (w *watcher) expect(path string)  { w.paths[path] = true }
func (w *watcher) expectIn(dir string) { w.lists[dir] = true }

// hurry has nothing to do, since events are queued as they happen.
func (*watcher) hurry() {}

// knows is never true, since a folder that arrives may differ from the one that was watched under its path.
func (*watcher) knows(string) bool { return false }

// lost has nothing to do, since a path that comes back is an event.
func (*watcher) lost(string) {}

// retire reports whether a watched folder may have changed unseen. Even an overflow is an event.
func (*watcher) retire() (missed bool) { return false }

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

// enlist watches a folder of a checkout, and reports whether it could.
func (w *watcher) enlist(dir *os.File) bool {
	return len(w.folders) < maxWatches && w.add(dir, folder{searched: true}) == nil
}

// add watches an open folder in one more role. One that has moved keeps its watch, under the new path.
func (w *watcher) add(dir *os.File, role folder) error {
	var events uint32 = arrivalEvents
	if role.guarded {
		events = changeEvents
	}
	id, err := unix.InotifyAddWatch(w.fd, pathOf(dir), events|unix.IN_MASK_ADD|unix.IN_EXCL_UNLINK)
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
func (w *watcher) guard(dir *os.File) error { return w.add(dir, folder{guarded: true}) }

//go:build linux || darwin

// Package gitguard keeps a guest from changing what the host's git obeys and no diff shows.
//
// The kernel does not say whether the host or the guest changed a file, so there are two rules.
// What existed before the guest ran is covered with a read-only mount, and any later change to it is the host's.
// What appears afterwards is judged by its content, and set aside if it would redirect git or have it run a program.
//
// Linux reports changes as they happen, and macOS is polled. The build tag "portable" selects the macOS way on Linux, for tests.
package gitguard

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"acq/drivers/gitguard/gitconfig"
	"acq/spec"
)

// A Cover asks for From, or else Path itself, to be bound on Path in the guest.
// Any cover keeps its path from being renamed or removed there.
type Cover struct {
	Path     string
	ReadOnly bool
	From     string
}

// Options describe one running sandbox. The functions are never called concurrently, and must not call the guard.
type Options struct {
	Workspaces []spec.Workspace
	// Keep is a private host folder for what is set aside. It is made on need.
	Keep string
	// Mount gets parents before children. It skips covers that are in place and paths that are gone.
	Mount func([]Cover) error
	// Report gets one line for the user.
	Report func(string)
	// Environ, if given, locates the user's own git config, which may name hooks or includes in a workspace.
	Environ []string
}

const (
	// bootFolders is how many folders, nearest the top, are searched for repositories before the guest runs.
	bootFolders = 256
	// stepFolders is how many are searched between two looks at the events.
	stepFolders = 64
	// grace is how long the host's git or an editor may take between two steps of one change.
	grace = time.Second
)

// A Guard watches the writable workspaces of one sandbox.
type Guard struct {
	mu      sync.Mutex
	mount   func([]Cover) error
	report  func(string)
	user    gitconfig.User
	shares  shares
	keeper  *keeper
	watcher *watcher
	done    chan struct{}

	// since is when the guest could first write, in the nanoseconds of file times.
	since int64
	// roots are the git folders that are shared beside a workspace.
	roots []string
	// covered remembers repositories by identity, since a folder above one can be renamed.
	covered map[fileID]*repository
	// userFiles stands for the user's own config, as if it were a repository's.
	userFiles *repository
	// pointers holds the .git files that are covered, and doubts says since when others have led nowhere.
	pointers map[fileID]bool
	doubts   map[fileID]time.Time
	// checkouts holds the folders that have had a covered .git.
	checkouts map[string]bool
	// made lists the empty folders that exist only to be covered.
	made []string

	timer   *time.Timer
	fault   error
	closing bool
}

// Start mounts the covers and watches until [Guard.Close].
func Start(options Options) (*Guard, error) {
	g := &Guard{
		mount: options.Mount, report: options.Report, user: options.Environ,
		shares: sharesOf(options.Workspaces), keeper: &keeper{dir: options.Keep},
		done: make(chan struct{}), since: math.MaxInt64,
		covered: map[fileID]*repository{}, userFiles: &repository{path: "/", claims: map[string]*claim{}},
		pointers: map[fileID]bool{}, doubts: map[fileID]time.Time{}, checkouts: map[string]bool{},
	}
	var folders []string
	for _, workspace := range options.Workspaces {
		if workspace.Mode == spec.ReadOnly {
			continue
		}
		folders = append(folders, workspace.Path)
		if workspace.GitDir != "" {
			g.roots = append(g.roots, workspace.GitDir)
		}
	}
	if len(folders) == 0 {
		return g, nil
	}
	var err error
	if g.watcher, err = newWatcher(folders, g.shares, g.report); err != nil {
		return nil, err
	}
	for _, folder := range folders {
		if outer := enclosingGit(folder); outer != "" {
			g.watcher.found[outer] = true
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watcher.search(&g.watcher.survey, bootFolders)
	g.sweep()
	now, err := fileClock()
	if err := errors.Join(g.fault, err); err != nil {
		g.closing = true
		return nil, errors.Join(err, g.release())
	}
	g.since = now
	go g.watch()
	return g, nil
}

// enclosingGit returns the nearest .git in a folder above dir, or "".
func enclosingGit(dir string) string {
	for parent := range ancestors(dir) {
		path := filepath.Join(parent, ".git")
		if _, err := os.Lstat(path); err == nil {
			return path
		}
	}
	return ""
}

func (g *Guard) watch() {
	defer close(g.done)
	g.watcher.run(func() (more bool) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.closing {
			return false
		}
		g.watcher.search(&g.watcher.survey, stepFolders)
		return g.step() || len(g.watcher.survey) > 0
	})
}

// step does a bounded amount of work, and reports whether there may be more.
func (g *Guard) step() (more bool) {
	more = g.watcher.read()
	g.watcher.search(&g.watcher.arrivals, stepFolders)
	if g.watcher.stale {
		g.sweep()
	}
	return more || g.watcher.stale || len(g.watcher.arrivals) > 0
}

// Check catches up with the workspaces, and returns why the guard does not hold, if it does not.
func (g *Guard) Check() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watcher == nil || g.closing {
		return nil
	}
	g.watcher.stale = g.watcher.stale || g.fault != nil
	g.watcher.hurry()
	g.catchUp(grace)
	return g.fault
}

// catchUp has a limit because a busy writer never lets the events run out.
func (g *Guard) catchUp(limit time.Duration) {
	for start := time.Now(); g.step(); {
		if time.Since(start) > limit {
			g.watcher.wake()
			return
		}
	}
}

// sweepLater makes sure of another sweep once the grace has passed.
func (g *Guard) sweepLater() {
	if g.timer != nil {
		return
	}
	g.timer = time.AfterFunc(grace, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.timer, g.watcher.stale = nil, true
		g.watcher.wake()
	})
}

// Close sweeps once more, mounting nothing, and leaves the workspaces without a trace of the guard.
func (g *Guard) Close() error {
	g.mu.Lock()
	if g.watcher == nil || g.closing {
		g.mu.Unlock()
		return nil
	}
	g.closing = true
	g.watcher.searchUnwatched()
	g.catchUp(time.Minute)
	err := g.fault
	g.mu.Unlock()
	err = errors.Join(err, g.release())
	<-g.done
	return err
}

func (g *Guard) release() error {
	for _, path := range slices.Backward(g.made) {
		// One that the host has filled stays.
		_ = inParent(path, func(dir int, name string) error { return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) })
	}
	if err := errors.Join(g.keeper.copies.Wait(), g.watcher.close()); err != nil {
		return fmt.Errorf("ending the git guard: %w", err)
	}
	return nil
}

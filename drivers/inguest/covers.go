//go:build linux || darwin

package inguest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"acq/drivers"
	"acq/drivers/gitguard"
	"acq/drivers/shares"
	"acq/drivers/supervisor"
	"acq/kits/program"
)

// Covers are the git guard's mounts in one guest.
type Covers struct {
	shell Shell

	mutex   sync.Mutex
	mounted map[string]cover
}

// A cover remembers which of the host's files it was put on.
type cover struct {
	gitguard.Cover
	on os.FileInfo
}

// NewCovers starts with none.
func NewCovers(shell Shell) *Covers {
	return &Covers{shell: shell, mounted: map[string]cover{}}
}

// The guest notices a file that the host has replaced only when its cache expires, and then drops the mount on it.
// So that mount is taken off now, and the cache emptied.
const coverFunctions = `mounted() {
	while read -r _ _ _ _ path _; do [ "$path" != "$1" ] || return 0; done </proc/self/mountinfo
	return 1
}
renew() { umount -l "$1" 2>/dev/null; echo 2 >/proc/sys/vm/drop_caches; }
cover() {
	mounted "$4" && return
	[ -e "$2" ] || echo 2 >/proc/sys/vm/drop_caches
	[ -e "$2" ] || return 0
	mount -o rbind "$1" "$2" && { [ "$3" = false ] || mount -o remount,bind,ro "$2"; } || exit
}
`

// Mount is the guard's [gitguard.Options.Mount].
func (c *Covers) Mount(covers []gitguard.Cover) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.mount(covers, false)
}

func (c *Covers) mount(covers []gitguard.Cover, all bool) error {
	var script strings.Builder
	now := map[string]cover{}
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)
	for _, wanted := range covers {
		info, err := os.Lstat(wanted.Path)
		before, had := c.mounted[wanted.Path]
		// Its time tells a new file from an old one whose number it has reused.
		same := had && err == nil && os.SameFile(before.on, info) && (info.IsDir() || info.ModTime().Equal(before.on.ModTime()))
		if err != nil || same && !all {
			continue
		}
		if had && !same {
			fmt.Fprintln(&script, "renew", program.Quote(wanted.Path))
		}
		fmt.Fprintln(&script, "cover", program.QuoteAll([]string{cmp.Or(wanted.From, wanted.Path), wanted.Path, fmt.Sprint(wanted.ReadOnly), escape.Replace(wanted.Path)}))
		now[wanted.Path] = cover{wanted, info}
	}
	if len(now) == 0 {
		return nil
	}
	// On standard input, since there can be more than a command line holds.
	_, err := c.shell(context.Background(), "/bin/sh || exit", strings.NewReader(coverFunctions+script.String()))
	if err == nil {
		maps.Copy(c.mounted, now)
	}
	return err
}

// missing lists the covers that the guest does not have among its mounts, and whose files the host still has.
func (c *Covers) missing(mounts map[string]bool) (paths []string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, path := range slices.Sorted(maps.Keys(c.mounted)) {
		if _, err := os.Lstat(path); err != nil {
			delete(c.mounted, path)
		} else if !mounts[path] {
			paths = append(paths, path)
		}
	}
	return paths
}

// Restore mounts again the covers that the guest has lost.
func (c *Covers) Restore() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var covers []gitguard.Cover
	for _, path := range slices.Sorted(maps.Keys(c.mounted)) {
		covers = append(covers, c.mounted[path].Cover)
	}
	return c.mount(covers, true)
}

// Inspect is a [supervisor.Guest]'s, for a guest that booted with mounts on these paths.
func (c *Covers) Inspect(watch *shares.Watch, mounts []string, probe drivers.Probe, addresses []string) (supervisor.Inspection, error) {
	// The guard comes first, since it may mount again what the host has replaced.
	lost := watch.Lost()
	answer, err := c.shell.Probe(context.Background(), probe, slices.DeleteFunc(slices.Clone(addresses), func(a string) bool { return !filepath.IsAbs(a) }))
	found := supervisor.Inspection{Report: answer.GuestReport, Lost: lost, Gone: answer.GoneSockets}
	for _, path := range mounts {
		if !answer.Mounts[path] {
			found.Lost = append(found.Lost, shares.LostMount(path, drivers.Restart))
		}
	}
	for _, path := range c.missing(answer.Mounts) {
		found.Lost = append(found.Lost, shares.LostMount(path, drivers.Live))
	}
	return found, err
}

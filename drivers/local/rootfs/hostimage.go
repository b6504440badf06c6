//go:build linux

package rootfs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// systemFolders are the host's folders that the "host" image shows. Most are links into /usr.
var systemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// HostFolders lists the main folders in which a guest sees files that it cannot replace.
func HostFolders() []string { return append([]string{"/etc/alternatives", OwnDir}, systemFolders...) }

// writableFolders are opened to the guest, along with the folders below them to that depth.
// A folder of the host's takes writes only if the upper layer has it before the overlay is mounted.
var writableFolders = map[string]int{
	"/usr/bin": 0, "/usr/sbin": 0, "/usr/lib": 0, "/usr/libexec": 0, "/usr/share": 0, "/usr/include": 0,
	"/usr/lib/node_modules": 0, "/usr/local/bin": 0, "/usr/local/sbin": 0, "/usr/local/include": 0,
	"/usr/local/lib": 2, "/usr/local/share": 1, "/usr/local/share/man": 1, "/usr/local/share/ca-certificates": 0,
}

// hiddenFolders hold people's projects and settings rather than programs.
var hiddenFolders = []string{"/usr/src", "/usr/local/src", "/usr/local/etc", "/usr/local/var", "/usr/home"}

// openHostImage returns what is left to do once the system's folders are mounted.
func openHostImage(layout Layout, system *pending) (populate func() error, err error) {
	image := &furnishings{links: maps.Clone(guestLinks), files: etcFiles(layout)}
	openEtcFolders(system)
	if err := os.MkdirAll(path.Join(diskMount, "root"), 0o755); err != nil {
		return nil, err
	}
	for _, folder := range systemFolders {
		if target, err := os.Readlink(folder); err == nil {
			image.links[folder] = target
		} else if errors.Is(err, unix.EINVAL) {
			if err := openSystemFolder(folder, layout, image, system); err != nil {
				return nil, err
			}
		}
	}
	return image.populate, nil
}

// openSystemFolder shows a host folder with the guest's own writes on top.
func openSystemFolder(folder string, layout Layout, image *furnishings, system *pending) error {
	upper, work := path.Join(diskMount, "upper", folder), path.Join(diskMount, "work", folder)
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	if err := prepareUpper(folder, upper, layout); err != nil {
		return err
	}
	tree, err := newOverlay(folder, upper, work)
	if err == nil {
		system.at(folder)(tree, nil)
		return nil
	}
	// The kernel refuses to lay an overlay on a folder with mounts below it, as WSL has in /usr/lib.
	if !hasMountsBelow(folder) {
		return err
	}
	if folder != "/usr" {
		system.at(folder)(cloneReadOnly(folder))
		for _, hidden := range below(folder, slices.Concat(hiddenFolders, layout.Hidden)) {
			if _, err := os.Stat(path.Join(folder, hidden)); err == nil {
				system.at(path.Join(folder, hidden))(newTmpfs("755"))
			}
		}
		return nil
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		child := path.Join(folder, entry.Name())
		if target, linkErr := os.Readlink(child); linkErr == nil {
			image.links[child] = target
		} else if entry.IsDir() && !slices.Contains(hiddenFolders, child) && !slices.Contains(layout.Hidden, child) {
			err = errors.Join(err, openSystemFolder(child, layout, image, system))
		}
	}
	return err
}

func hasMountsBelow(folder string) bool {
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(mounts)) {
		if fields := strings.Fields(line); len(fields) > 4 && strings.HasPrefix(fields[4], folder+"/") {
			return true
		}
	}
	return false
}

// below returns those of paths that lie below folder, relative to it. /bin/x counts as /usr/bin/x where /bin is a link.
func below(folder string, paths []string) (relative []string) {
	for _, name := range paths {
		top, rest, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
		if top != "usr" && slices.Contains(systemFolders, "/"+top) {
			if resolved, err := filepath.EvalSymlinks("/" + top); err == nil {
				name = path.Join(resolved, rest)
			}
		}
		if rest, found := strings.CutPrefix(name, folder+"/"); found {
			relative = append(relative, rest)
		}
	}
	return relative
}

// prepareUpper decides what of a host folder the guest can write, and what it cannot see.
// The guest may have put anything in the upper layer, so what is in the way is left there.
func prepareUpper(folder, upperPath string, layout Layout) error {
	upper, err := os.OpenRoot(upperPath)
	if err != nil {
		return err
	}
	defer upper.Close()
	for dir, depth := range writableFolders {
		for _, relative := range below(folder, []string{dir}) {
			openUp(upper, folder, relative, depth)
		}
	}
	for _, mount := range layout.Mounts {
		for _, relative := range below(folder, []string{mount.Target}) {
			openUp(upper, folder, relative, 0)
		}
	}
	for _, file := range below(folder, layout.Writable) {
		openUp(upper, folder, path.Dir(file), 0)
		if _, err := os.Lstat(path.Join(folder, file)); err == nil {
			// The host's own file cannot be replaced, but one that hides it can.
			if placeholder, err := upper.OpenFile(file, os.O_CREATE|os.O_EXCL, 0o644); err == nil {
				placeholder.Close()
			}
		}
	}
	for _, dir := range below(folder, slices.Concat(hiddenFolders, layout.Hidden)) {
		if info, err := os.Lstat(path.Join(folder, dir)); err == nil && info.IsDir() {
			if err := hide(upper, dir); err != nil {
				return fmt.Errorf("hiding %s from the guest: %w", path.Join(folder, dir), err)
			}
		}
	}
	return nil
}

func openUp(upper *os.Root, folder, dir string, depth int) {
	// A folder in the upper layer would hide a link of the host's.
	if resolved, err := filepath.EvalSymlinks(path.Join(folder, dir)); err == nil {
		inside := below(folder, []string{resolved})
		if len(inside) == 0 {
			return
		}
		dir = inside[0]
	}
	if upper.MkdirAll(dir, 0o755) != nil || depth == 0 || path.Base(dir) == "node_modules" {
		return
	}
	entries, _ := os.ReadDir(path.Join(folder, dir))
	for _, entry := range entries {
		if entry.IsDir() && (depth > 1 || len(entries) < 40 || strings.HasSuffix(entry.Name(), "-packages")) {
			openUp(upper, folder, path.Join(dir, entry.Name()), depth-1)
		}
	}
}

func hide(upper *os.Root, dir string) error {
	if info, err := upper.Lstat(dir); err == nil && !info.IsDir() {
		return nil // Whatever the guest put there hides it as well.
	}
	if err := upper.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := upper.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Fsetxattr(int(file.Fd()), "user.overlay.opaque", []byte("y"), 0)
}

// Sealed reports whether a guest's file could be written only after a boot with it in [Layout.Writable].
func (l Layout) Sealed(name string) bool {
	inSystemFolder := slices.ContainsFunc(systemFolders, func(folder string) bool { return strings.HasPrefix(name, folder+"/") })
	if _, listed := slices.BinarySearch(l.Writable, name); listed || !inSystemFolder {
		return false
	}
	var status unix.Stat_t
	for err := unix.Lstat(name, &status); err != nil; err = unix.Stat(name, &status) {
		name = path.Dir(name)
	}
	return int(status.Uid) != os.Getuid()
}

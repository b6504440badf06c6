//go:build linux

// Package rootfs builds a guest's view of the file system, inside its mount namespace.
package rootfs

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"acq/kits"
)

// Paths that acq provides in every guest.
const (
	// OwnDir is read-only.
	OwnDir  = "/.acq"
	Program = OwnDir + "/acq"
	Sudo    = OwnDir + "/sudo"
)

// diskMount is where the disk is attached while the guest's root is put together.
const diskMount = "/tmp"

// Layout is all that a guest sees of the host.
type Layout struct {
	Hostname string `json:"hostname"`
	// Disk is the host folder that holds the instance's own writes.
	Disk Mount `json:"disk"`
	// Image is the host folder that holds an OCI image, or "" for the host's own system folders.
	Image string `json:"image,omitempty"`
	// Env holds that image's variables.
	Env map[string]string `json:"env,omitempty"`
	// Mounts are sorted so that a parent comes before what is below it.
	Mounts []Mount `json:"mounts"`
	// Writable lists, sorted, files that must be writable even where they lie in the host's system folders.
	Writable []string `json:"writable"`
	// Hidden lists host folders that must not show even if they lie there.
	Hidden []string `json:"hidden"`
	// Resolver is the text of /etc/resolv.conf.
	Resolver string `json:"resolver"`
	// CA is a certificate that the guest trusts beside the host's.
	CA []byte `json:"ca"`
}

// A Mount shows a host path in the guest, or else is a tmpfs.
type Mount struct {
	Source   string    `json:"source,omitempty"`
	Target   string    `json:"target,omitempty"`
	ReadOnly bool      `json:"read_only,omitempty"`
	Size     kits.Size `json:"size,omitempty"`
}

// Sources lists the mounts that come from the host, first the disk and then the image.
func (l Layout) Sources() []Mount {
	sources := []Mount{l.Disk}
	if l.Image != "" {
		sources = append(sources, Mount{Source: l.Image, ReadOnly: true})
	}
	for _, mount := range l.Mounts {
		if mount.Source != "" {
			sources = append(sources, mount)
		}
	}
	return sources
}

// pending is a list of trees and their targets. After an error it takes no more.
type pending struct {
	trees   []*os.File
	targets []string
	err     error
}

// at returns the function that takes the result of opening the tree for target.
func (p *pending) at(target string) func(*os.File, error) {
	return func(tree *os.File, err error) {
		if p.err == nil {
			p.err = err
		}
		p.trees, p.targets = append(p.trees, tree), append(p.targets, target)
	}
}

func (p *pending) attach() error {
	for i := 0; i < len(p.trees) && p.err == nil; i++ {
		p.err = attach(p.trees[i], p.targets[i])
	}
	return p.err
}

// Enter makes the layout the process's whole file system. sources holds a tree for each of
// [Layout.Sources], or is empty if this process can open them itself.
func Enter(layout Layout, sources []*os.File) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("taking over the mount namespace: %w", err)
	}
	for _, mount := range layout.Sources()[len(sources):] {
		tree, err := OpenTree(mount.Source, mount.ReadOnly, nil)
		if err != nil {
			return err
		}
		sources = append(sources, tree)
	}
	var system, shared, kernel pending
	var populate func() error
	err := attach(sources[0], diskMount)
	switch sources = sources[1:]; {
	case err != nil:
	case layout.Image == "":
		populate, err = openHostImage(layout, &system)
	default:
		populate, err = openOCIImage(layout, sources[0])
		sources = sources[1:]
	}
	if err != nil {
		return err
	}
	openRuntimeFolders(&system)
	openShared(layout, sources, &shared)
	openKernelFolders(&kernel)
	if err := errors.Join(system.err, shared.err, kernel.err); err != nil {
		return err
	}
	// /proc comes last: until then, no link in the guest can lead through it to an open tree.
	for _, stage := range []func() error{pivot, system.attach, populate, shared.attach, finishOwnFolders, kernel.attach, maskKernelFiles} {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}

func openShared(layout Layout, sources []*os.File, shared *pending) {
	for _, mount := range layout.Mounts {
		switch {
		case mount.Source != "":
			shared.at(mount.Target)(sources[0], nil)
			sources = sources[1:]
		case mount.Size > 0:
			shared.at(mount.Target)(newTmpfs("755", option{"size", strconv.FormatInt(int64(mount.Size), 10)}))
		default:
			shared.at(mount.Target)(newTmpfs("755"))
		}
	}
}

func openRuntimeFolders(system *pending) {
	for _, target := range []string{OwnDir, "/run", "/dev"} {
		system.at(target)(newTmpfs("755"))
	}
	system.at("/dev/shm")(newTmpfs("1777"))
	system.at("/dev/pts")(newTree("devpts", unix.MOUNT_ATTR_NOEXEC, option{"ptmxmode", "0666"}, option{"mode", "0620"}))
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		system.at("/dev/" + name)(cloneReadOnly("/dev/" + name))
	}
}

func openKernelFolders(kernel *pending) {
	const inert = unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOEXEC
	// The kernel refuses a new sysfs inside most containers, and programs do without it.
	if tree, err := newTree("sysfs", inert|unix.MOUNT_ATTR_RDONLY); err == nil {
		kernel.at("/sys")(tree, nil)
	}
	kernel.at("/proc")(newTree("proc", inert))
}

// pivot leaves the host's files for the root folder on the disk.
func pivot() error {
	host, err := os.OpenFile("/", unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer host.Close()
	root := path.Join(diskMount, "root")
	for _, step := range []func() error{
		func() error { return unix.Mount(root, root, "", unix.MS_BIND, "") },
		func() error { return unix.Chdir(root) },
		func() error { return unix.PivotRoot(".", ".") },
		// This process's own binary stays reachable through /proc, on the mount that it was run from.
		func() error {
			return unix.MountSetattr(int(host.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
		},
		func() error { return unix.Unmount(".", unix.MNT_DETACH) },
		func() error { return unix.Chdir("/") },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("changing the root folder: %w", err)
		}
	}
	return nil
}

func finishOwnFolders() error {
	for link, target := range map[string]string{
		Sudo: Program, "/dev/ptmx": "pts/ptmx", "/dev/fd": "/proc/self/fd",
		"/dev/stdin": "fd/0", "/dev/stdout": "fd/1", "/dev/stderr": "fd/2",
	} {
		if err := os.Symlink(target, link); err != nil {
			return err
		}
	}
	for _, dir := range []string{OwnDir, "/dev"} {
		if err := unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("making %s read-only: %w", dir, err)
		}
	}
	return nil
}

func maskKernelFiles() error {
	var binary unix.Statfs_t
	if err := unix.Statfs("/proc/self/exe", &binary); err != nil || binary.Flags&unix.ST_RDONLY == 0 {
		return errors.Join(errors.New("acq's own binary would be writable in the guest"), err)
	}
	var masks pending
	for _, name := range []string{"/proc/kcore", "/proc/keys", "/proc/key-users", "/proc/timer_list", "/proc/sched_debug", "/proc/cmdline"} {
		if _, err := os.Lstat(name); err == nil {
			masks.at(name)(cloneReadOnly("/dev/null"))
		}
	}
	for _, name := range []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs", "/proc/acpi", "/proc/scsi"} {
		if _, err := os.Lstat(name); err == nil {
			masks.at(name)(cloneReadOnly(name))
		}
	}
	return masks.attach()
}

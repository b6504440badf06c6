//go:build linux

package local

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"acq/drivers/local/rootfs"
)

// An account is the host ID that a guest runs as.
type account struct {
	uid, gid int
	// standsIn says that acq is run by root. The guest then has an ID that owns nothing on the host,
	// and sees its workspaces through mounts that map their owner to that ID.
	standsIn bool
}

func guestAccount() account {
	if os.Geteuid() == 0 {
		// The first is above what distributions hand out; a container usually has only 16 bits of IDs.
		for _, id := range []int{0x7ffd_0ac0, 65533} {
			if isMapped("/proc/self/uid_map", id) && isMapped("/proc/self/gid_map", id) {
				return account{id, id, true}
			}
		}
	}
	return account{uid: os.Geteuid(), gid: os.Getegid()}
}

func isMapped(table string, id int) bool {
	text, _ := os.ReadFile(table)
	for line := range strings.Lines(string(text)) {
		var first, outside, count int
		if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil && first <= id && id < first+count {
			return true
		}
	}
	return false
}

// makeFolders makes folders that the guest owns, inside ones that only the user can enter.
func (a account) makeFolders(folders []string) error {
	for _, folder := range folders {
		if _, err := os.Lstat(folder); err != nil {
			if err := errors.Join(os.MkdirAll(folder, 0o700), os.Chmod(folder, 0o755)); err != nil {
				return err
			}
		}
		if a.standsIn {
			if err := os.Lchown(folder, a.uid, a.gid); err != nil {
				return err
			}
		}
	}
	return nil
}

// openSources opens what the guest's account could not reach by itself.
func (a account) openSources(message bootMessage) (trees []*os.File, err error) {
	if !a.standsIn {
		return nil, nil
	}
	for _, mount := range message.Layout.Sources() {
		var tree *os.File
		switch {
		case mount.Target == rootfs.Program:
			tree, err = a.openProgram(mount.Source)
		case slices.Contains(message.Own, mount.Source):
			tree, err = rootfs.OpenTree(mount.Source, mount.ReadOnly, nil)
		default:
			tree, err = a.openAsOwner(mount.Source, mount.ReadOnly)
		}
		if err != nil {
			return trees, err
		}
		trees = append(trees, tree)
	}
	return trees, nil
}

func (a account) openProgram(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o005 != 0o005 {
		return a.openAsOwner(path, true)
	}
	return rootfs.OpenTree(path, true, nil)
}

// openAsOwner opens a tree in which the account has the place of path's owner.
func (a account) openAsOwner(path string, readOnly bool) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	owner := info.Sys().(*syscall.Stat_t)
	// A mapping is given as a user namespace, and only a process can make one.
	waiter := &exec.Cmd{Path: "/proc/self/exe", Args: []string{waiterName}, Env: []string{}, SysProcAttr: &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: int(owner.Uid), HostID: a.uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: int(owner.Gid), HostID: a.gid, Size: 1}},
	}}
	if _, err := waiter.StdinPipe(); err != nil {
		return nil, err
	}
	if err := waiter.Start(); err != nil {
		return nil, fmt.Errorf("making a user namespace: %w", err)
	}
	mapping, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", waiter.Process.Pid))
	_ = waiter.Process.Kill()
	go waiter.Wait() //nolint:errcheck // It only reaps.
	if err != nil {
		return nil, err
	}
	defer mapping.Close()
	return rootfs.OpenTree(path, readOnly, mapping)
}

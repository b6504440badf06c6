//go:build linux

package standin

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// findMounts opens the mount namespace of the main process, whose last argument is the sandbox's ID.
func (m *machine) findMounts() (err error) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if line, _ := os.ReadFile(process + "/cmdline"); bytes.HasSuffix(line, []byte("\x00"+m.ID+"\x00")) {
			m.mounts, err = os.Open(process + "/ns/mnt")
			return err
		}
	}
	return errors.New("the main process has gone")
}

// inside does something in the guest's mount namespace, on a thread that then ends.
func (m *machine) inside(do func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(int(m.mounts.Fd()), unix.CLONE_NEWNS))
		if err == nil {
			err = do()
		}
		result <- err
	}()
	return <-result
}

func seal(tree int, path string) error {
	return unix.MountSetattr(tree, path, unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// attach shows a host folder in the guest. It follows links, as sbx does.
func (m *machine) attach(shared mount) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, shared.Host, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return fmt.Errorf("mount %s: %w", shared.Host, err)
	}
	defer unix.Close(tree)
	if shared.ReadOnly {
		err = seal(tree, "")
	}
	return errors.Join(err, m.inside(func() error {
		return errors.Join(os.MkdirAll(shared.Target, 0o755), unix.MoveMount(tree, "", unix.AT_FDCWD, shared.Target, unix.MOVE_MOUNT_F_EMPTY_PATH))
	}))
}

// obey does what the stand-in asks of a running sandbox, or the guest of mount and umount.
func (m *machine) obey(words []string) error {
	starts := func(size int, prefix string) bool {
		return len(words) == size && strings.HasPrefix(strings.Join(words, " ")+" ", prefix+" ")
	}
	switch {
	case starts(1, "stop"):
		m.stop()
		return nil
	case starts(4, "attach"):
		return m.attach(mount{words[1], words[2], words[3] == "true"})
	case !m.Kit.Security.Privileged:
		return unix.EPERM
	}
	return m.inside(func() error {
		switch {
		case starts(3, "umount -l"):
			return unix.Unmount(words[2], unix.MNT_DETACH)
		case starts(5, "mount -o bind"):
			return unix.Mount(words[3], words[4], "", unix.MS_BIND, "")
		case starts(5, "mount -o rbind"):
			return unix.Mount(words[3], words[4], "", unix.MS_BIND|unix.MS_REC, "")
		case starts(4, "mount -o remount,bind,ro"):
			return seal(unix.AT_FDCWD, words[3])
		case starts(7, "mount -t tmpfs -o"):
			return unix.Mount(words[5], words[6], "tmpfs", 0, words[4])
		}
		return fmt.Errorf("the stand-in does not know %q", words)
	})
}

//go:build linux

package rootfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A tree is a mount that is attached nowhere yet. All of a guest's are opened while the host's
// files are in view and attached after they are gone, so no link that a guest left can lead to the host.

// OpenTree clones the host's folder or file at path, with the mounts below it. The path may hold no link.
// With owners, a user namespace, the files show their owners through its mapping.
func OpenTree(path string, readOnly bool, owners *os.File) (*os.File, error) {
	source, err := openNoLinks(path, 0)
	if errors.Is(err, unix.ELOOP) {
		return nil, fmt.Errorf("%s has become a symbolic link, or lies behind one, since it was approved", path)
	}
	if err != nil {
		return nil, err
	}
	defer source.Close()
	attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV}
	if readOnly {
		attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if owners != nil {
		attributes.Attr_set |= unix.MOUNT_ATTR_IDMAP
		attributes.Userns_fd = uint64(owners.Fd())
	}
	tree, err := clone(source, attributes)
	if owners != nil && errors.Is(err, unix.EINVAL) {
		return nil, fmt.Errorf("the file system of %s has no ID-mapped mounts, which keep root's power from a guest; run acq as an ordinary user", path)
	}
	return tree, err
}

func openNoLinks(path string, flags uint64) (*os.File, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC | flags, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func clone(source *os.File, attributes unix.MountAttr) (*os.File, error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	fd, err := unix.OpenTree(int(source.Fd()), "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return nil, &os.PathError{Op: "clone the mount of", Path: source.Name(), Err: err}
	}
	// Private, so that the guest's mounts never spread to the host.
	attributes.Propagation = unix.MS_PRIVATE
	if err := unix.MountSetattr(fd, "", whole, &attributes); err != nil {
		unix.Close(fd)
		return nil, &os.PathError{Op: "restrict the mount of", Path: source.Name(), Err: err}
	}
	return os.NewFile(uintptr(fd), source.Name()), nil
}

// cloneReadOnly clones what path leads to. A device can still be written, but its node cannot be changed.
func cloneReadOnly(path string) (*os.File, error) {
	source, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return clone(source, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID})
}

// An option of a file system; a flag has no value.
type option struct{ name, value string }

// newTree makes a new file system.
func newTree(kind string, attributes int, options ...option) (tree *os.File, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("mounting %s: %w", kind, err)
		}
	}()
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(context)
	for _, option := range options {
		if option.value == "" {
			err = unix.FsconfigSetFlag(context, option.name)
		} else {
			err = unix.FsconfigSetString(context, option.name, option.value)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, err
	}
	fd, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes|unix.MOUNT_ATTR_NOSUID)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), kind), nil
}

// newOverlay keeps nothing in upper that a plain copy of it would lose: userxattr rules out redirects and metadata-only copies.
func newOverlay(lower, upper, work string) (*os.File, error) {
	tree, err := newTree("overlay", unix.MOUNT_ATTR_NODEV,
		option{name: "userxattr"}, option{"index", "off"}, option{"lowerdir", lower}, option{"upperdir", upper}, option{"workdir", work})
	if err != nil {
		return nil, fmt.Errorf("%w: acq's data folder must be on a local file system with extended attributes, such as ext4, xfs or btrfs", err)
	}
	return tree, nil
}

func newTmpfs(mode string, options ...option) (*os.File, error) {
	return newTree("tmpfs", unix.MOUNT_ATTR_NODEV, append(options, option{"mode", mode})...)
}

// attach mounts a tree at target, which it makes if need be, and closes it.
func attach(tree *os.File, target string) error {
	defer tree.Close()
	info, err := tree.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(target, 0o755)
	} else if _, err = os.Lstat(target); err != nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o644))
	}
	if err == nil {
		err = unix.MoveMount(int(tree.Fd()), "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
	}
	if err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	return nil
}

// A Cover is a mount on a path inside a shared folder. Any cover keeps the path from being renamed or removed.
type Cover struct {
	Path     string `json:"path"`
	ReadOnly bool   `json:"read_only,omitempty"`
	// From is the guest folder to show there; empty shows the path itself.
	From string `json:"from,omitempty"`
}

// InPlace reports whether the cover is mounted.
func (c Cover) InPlace() bool {
	var status unix.Statx_t
	var system unix.Statfs_t
	target, err := openNoLinks(c.Path, unix.O_NOFOLLOW)
	if err != nil {
		return false
	}
	defer target.Close()
	return unix.Statx(int(target.Fd()), "", unix.AT_EMPTY_PATH, 0, &status) == nil &&
		status.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 &&
		(!c.ReadOnly || unix.Fstatfs(int(target.Fd()), &system) == nil && system.Flags&unix.ST_RDONLY != 0)
}

// Mount puts the cover in place, unless it is there. It fails with [os.ErrNotExist] if the path is gone.
func (c Cover) Mount() error {
	if c.InPlace() {
		return nil
	}
	target, err := openNoLinks(c.Path, unix.O_NOFOLLOW)
	if err != nil {
		return err
	}
	defer target.Close()
	source := target
	if c.From != "" {
		if source, err = openNoLinks(c.From, 0); err != nil {
			return err
		}
		defer source.Close()
	}
	var attributes unix.MountAttr
	if c.ReadOnly {
		attributes.Attr_set = unix.MOUNT_ATTR_RDONLY
	}
	tree, err := clone(source, attributes)
	if err != nil {
		return err
	}
	defer tree.Close()
	if err := unix.MoveMount(int(tree.Fd()), "", int(target.Fd()), "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH); err != nil {
		return &os.PathError{Op: "mount on", Path: c.Path, Err: err}
	}
	return nil
}

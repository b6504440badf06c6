//go:build linux

package local

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"acq/drivers"
	"acq/drivers/gitguard"
	"acq/drivers/local/guest"
	"acq/drivers/local/rootfs"
	"acq/drivers/supervisor"
)

// sharedFolders is a guest together with the upkeep of its workspaces. It is a [supervisor.Guest].
type sharedFolders struct {
	guest.Client
	message bootMessage
	// mounted is what each workspace was when the guest booted.
	mounted []mountedFolder
	guard   *gitguard.Guard
}

type mountedFolder struct {
	path string
	info os.FileInfo
}

func newSharedFolders(message bootMessage) (*sharedFolders, error) {
	s := &sharedFolders{Client: guestOf(message.Dir, message.Boot), message: message}
	for _, mount := range sharedMounts(message.Settings.Machine.Workspaces) {
		info, err := os.Lstat(mount.Source)
		if err != nil {
			return nil, fmt.Errorf("the workspace %s: %w", mount.Source, errors.Unwrap(err))
		}
		s.mounted = append(s.mounted, mountedFolder{mount.Source, info})
	}
	return s, nil
}

// protect puts every cover in place. No command may run in the guest before it.
func (s *sharedFolders) protect() (err error) {
	if err := s.coverFolders(); err != nil {
		return err
	}
	s.guard, err = gitguard.Start(gitguard.Options{
		Workspaces: s.message.Settings.Machine.Workspaces,
		Keep:       s.message.SetAside,
		Environ:    s.message.Environ,
		Report:     s.message.Dir.Warn,
		Mount: func(wanted []gitguard.Cover) error {
			covers := make([]rootfs.Cover, len(wanted))
			for i, cover := range wanted {
				covers[i] = rootfs.Cover(cover)
			}
			if err := s.Cover(covers); !errors.Is(err, drivers.ErrNotRunning) {
				return err
			}
			return nil
		},
	})
	return err
}

func (s *sharedFolders) covers() []rootfs.Cover {
	covers := slices.Clone(s.message.Pins)
	for _, folder := range s.message.Private {
		covers = append(covers, folder.cover())
	}
	return covers
}

func (s *sharedFolders) coverFolders() error {
	for _, folder := range s.message.Private {
		if err := makeMountPoint(folder); err != nil {
			return fmt.Errorf("the private folder %s: %w", folder.cover().Path, err)
		}
	}
	if covers := s.covers(); len(covers) > 0 {
		return s.Cover(covers)
	}
	return nil
}

func makeMountPoint(folder privateFolder) error {
	root, err := os.OpenRoot(folder.Workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	workspace, err := root.Stat(".")
	if err != nil {
		return err
	}
	var dir string
	for name := range strings.SplitSeq(folder.Relative, "/") {
		dir = path.Join(dir, name)
		if info, err := root.Lstat(dir); err == nil {
			if !info.IsDir() {
				return fmt.Errorf("%s is a file or a link on the host; remove it, or take it out of `private`", dir)
			}
			continue
		}
		if err := errors.Join(root.Mkdir(dir, 0o700), root.Chmod(dir, workspace.Mode().Perm())); err != nil {
			return err
		}
		if owner := workspace.Sys().(*syscall.Stat_t); os.Geteuid() == 0 {
			if err := root.Lchown(dir, int(owner.Uid), int(owner.Gid)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sharedFolders) Inspect(probe drivers.Probe, addresses []string) (found supervisor.Inspection, err error) {
	// The guest can remove a socket's path, but cannot close a listener that the supervisor holds.
	sockets := slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return !path.IsAbs(address) })
	report, gone, err := s.Probe(probe, s.covers(), sockets)
	found.Report = report
	lose := func(detail string, cure drivers.Effect) {
		found.Lost = append(found.Lost, drivers.Loss{Path: "workspace", Detail: detail, Cure: cure})
	}
	for _, name := range gone {
		if slices.Contains(sockets, name) {
			found.Gone = append(found.Gone, name)
		} else {
			lose("the mount on "+name+" is gone", drivers.Live)
		}
	}
	for _, folder := range s.mounted {
		if now, err := os.Lstat(folder.path); err != nil || !os.SameFile(now, folder.info) {
			lose(folder.path+" is no longer the folder that was mounted", drivers.Restart)
		}
	}
	if err := s.guard.Check(); err != nil {
		lose(err.Error(), drivers.Restart)
	}
	return found, err
}

func (s *sharedFolders) Restore() error { return s.coverFolders() }

//go:build linux

package local

import (
	"path"
	"slices"

	"acq/drivers"
	"acq/drivers/gitguard"
	"acq/drivers/local/guest"
	"acq/drivers/local/rootfs"
	"acq/drivers/shares"
	"acq/drivers/supervisor"
)

// sharedFolders is a guest together with the upkeep of its workspaces. It is a [supervisor.Guest].
type sharedFolders struct {
	guest.Client
	message bootMessage
	watch   *shares.Watch
}

func newSharedFolders(message bootMessage) (*sharedFolders, error) {
	watch, err := shares.NewWatch(message.Settings.Machine.Workspaces)
	return &sharedFolders{guestOf(message.Dir, message.Boot), message, watch}, err
}

// protect puts every cover in place.
func (s *sharedFolders) protect() error {
	if err := s.Restore(); err != nil {
		return err
	}
	return s.watch.Guard(s.message.Dir, s.message.Guard, func(wanted []gitguard.Cover) error {
		covers := make([]rootfs.Cover, len(wanted))
		for i, cover := range wanted {
			covers[i] = rootfs.Cover(cover)
		}
		return s.Cover(covers)
	})
}

func (s *sharedFolders) Restore() error {
	if err := shares.MakeMountPoints(s.message.Private); err != nil || len(s.message.Covers) == 0 {
		return err
	}
	return s.Cover(s.message.Covers)
}

func (s *sharedFolders) Inspect(probe drivers.Probe, addresses []string) (supervisor.Inspection, error) {
	// The guest can remove a socket's path, but cannot close a listener that the supervisor holds.
	sockets := slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return !path.IsAbs(address) })
	report, gone, err := s.Probe(probe, s.message.Covers, sockets)
	found := supervisor.Inspection{Report: report, Lost: s.watch.Lost()}
	for _, name := range gone {
		if slices.Contains(sockets, name) {
			found.Gone = append(found.Gone, name)
		} else {
			found.Lost = append(found.Lost, shares.LostMount(name, drivers.Live))
		}
	}
	return found, err
}

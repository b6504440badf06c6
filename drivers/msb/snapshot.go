//go:build linux || darwin

package msb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"acq/drivers"
	"acq/kits/tree"
)

// A snapshot's scratchFolder becomes its wholeFolder in one step, and the other way round before it is deleted.
// That holds a rootFolder and a disksFolder, and nothing else of an instance: its logs may have what a server echoed.
const (
	wholeFolder = "whole"
	disksFolder = "disks"
)

func (d *driver) snapshotDir(snapshot drivers.Snapshot) (string, error) {
	if snapshot.ID == "" || strings.Trim(snapshot.ID, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return "", fmt.Errorf("%q cannot name a snapshot", snapshot.ID)
	}
	if snapshot.Full {
		return "", errors.New(d.version.whyNotFull(drivers.Config{}))
	}
	return d.store.SnapshotDir(snapshot.ID), nil
}

func (d *driver) Snapshot(ctx context.Context, ref drivers.Ref, snapshot drivers.Snapshot) error {
	source, err := d.stopped(ctx, ref)
	if err != nil {
		return err
	}
	saved, readErr := d.store.Read(ref)
	dir, err := d.snapshotDir(snapshot)
	if err = errors.Join(err, readErr); err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return err
	}
	msb, err := d.emptySnapshot(ctx, dir)
	if err != nil {
		return err
	}
	defer msb.release()
	scratch := filepath.Join(dir, scratchFolder)
	if err = d.copyRoot(ctx, msb, source, scratch); err == nil {
		err = d.copyDisks(saved.Owner.Storage, source, filepath.Join(scratch, disksFolder))
	}
	if err == nil {
		err = flush(scratch)
	}
	if err != nil {
		return errors.Join(err, dropScratch(ctx, msb, scratch))
	}
	return errors.Join(os.Rename(scratch, filepath.Join(dir, wholeFolder)), flush(dir, filepath.Dir(dir), d.Dir))
}

// emptySnapshot waits for an msb that may still be writing to a snapshot's folder, clears that, and keeps its lock.
func (d *driver) emptySnapshot(ctx context.Context, dir string) (tool, error) {
	scratch := filepath.Join(dir, scratchFolder)
	msb, err := d.msb.holding(dir)
	if err != nil {
		return msb, err
	}
	if err = dropScratch(ctx, msb, scratch); err == nil {
		if err = os.Rename(filepath.Join(dir, wholeFolder), scratch); err == nil || errors.Is(err, os.ErrNotExist) {
			err = tree.Remove(scratch)
		}
	}
	if err != nil {
		msb.release()
	}
	return msb, err
}

func (d *driver) RemoveSnapshot(ctx context.Context, id string) error {
	dir, err := d.snapshotDir(drivers.Snapshot{ID: id})
	if err != nil {
		return err
	}
	// Only one that was cut off can be on msb's list. Another is removed without msb.
	if _, err := os.Lstat(filepath.Join(dir, scratchFolder)); err == nil {
		if err := d.ready(); err != nil {
			return err
		}
	}
	msb, err := d.emptySnapshot(ctx, dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer msb.release()
	return d.store.RemoveSnapshot(id)
}

// restore fills the owner's storage, and returns the flags for a root. Neither needs the snapshot once the instance exists.
func (d *driver) restore(ctx context.Context, msb tool, name string, config drivers.Config) ([]string, error) {
	dir, err := d.snapshotDir(config.Snapshot)
	if err != nil {
		return nil, err
	}
	flags, err := d.rootFlags(ctx, name, config, filepath.Join(dir, wholeFolder, rootFolder), tree.Copy)
	if err != nil {
		return nil, err
	}
	return flags, d.fillStorage(ctx, msb, config.Owner.Storage, filepath.Join(dir, wholeFolder, disksFolder))
}

//go:build linux

package images

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// tryLock locks a folder until the result is closed. It fails with EWOULDBLOCK, or with [os.ErrNotExist] if
// the last holder removed the folder. So no lock file has to outlive an image.
func tryLock(dir string, how int) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), how|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	locked, _ := folder.Stat()
	if current, _ := os.Stat(dir); !os.SameFile(locked, current) {
		return nil, errors.Join(os.ErrNotExist, folder.Close())
	}
	return folder, nil
}

// lockFolder waits for the lock. If that takes a while, it calls waiting once.
func lockFolder(ctx context.Context, dir string, how int, waiting func()) (*os.File, error) {
	waiting = sync.OnceFunc(waiting)
	for start := time.Now(); ; {
		lock, err := tryLock(dir, how)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return lock, err
		}
		if time.Since(start) > time.Second {
			waiting()
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

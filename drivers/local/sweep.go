//go:build linux

package local

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	"acq/drivers/supervisor"
	"acq/kits/tree"
)

const (
	// replacedDisk, in an instance's folder, is the disk of the one that it replaced. What a sweeper leaves of it goes at the next boot.
	replacedDisk = "replaced"
	// slowCopy tells a disk whose removal would take long too.
	slowCopy = 500 * time.Millisecond
)

// sweepLater has a large disk deleted behind a recreate's back, which takes longer than copying it did.
func (d *driver) sweepLater(name string) {
	heir, found := d.heirs.LoadAndDelete(name)
	if !found {
		return
	}
	disk := heir.(supervisor.Dir).File(replacedDisk)
	if os.Rename(d.store.InstanceDir(name).File("disk"), disk) != nil {
		return
	}
	supervisor.KeepFromChildren()
	sweeper := &exec.Cmd{Path: "/proc/self/exe", Args: []string{sweeperName, disk}, Dir: "/", Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if sweeper.Start() == nil {
		go sweeper.Wait() //nolint:errcheck // It only reaps.
	}
}

func sweep(disk string) int {
	if tree.Remove(disk) != nil {
		return 1
	}
	return 0
}

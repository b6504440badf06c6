package gitguard

import "golang.org/x/sys/unix"

// searchOnly opens a folder without the right to list it.
const searchOnly = unix.O_PATH | unix.O_DIRECTORY

// fileClock reads the clock from which files are stamped. It is the coarse one, which lags.
func fileClock() (int64, error) {
	var now unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now)
	return now.Nano(), err
}

// statAt returns the zero node for what cannot be reached.
func statAt(dir int, name string) node {
	var status unix.Statx_t
	if unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &status) != nil {
		return node{}
	}
	nanoseconds := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	n := node{
		id:   fileID{device: unix.Mkdev(status.Dev_major, status.Dev_minor), inode: status.Ino},
		kind: status.Mode & unix.S_IFMT, permissions: status.Mode &^ unix.S_IFMT,
		born: nanoseconds(status.Ctime), changed: nanoseconds(status.Ctime),
	}
	if status.Mask&unix.STATX_BTIME != 0 {
		n.born = nanoseconds(status.Btime)
		n.id.birth = n.born
	}
	return n
}

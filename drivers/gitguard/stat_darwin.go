package gitguard

import (
	"time"

	"golang.org/x/sys/unix"
)

// searchOnly opens a folder without the right to list it. It is O_SEARCH, which package unix lacks.
const searchOnly = 0x40000000 | unix.O_DIRECTORY

// fileClock reads the clock from which files are stamped.
func fileClock() (int64, error) { return time.Now().UnixNano(), nil }

// statAt returns the zero node for what cannot be reached.
func statAt(dir int, name string) node {
	var status unix.Stat_t
	if unix.Fstatat(dir, name, &status, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return node{}
	}
	// The id has no time of birth: touch can move that back here, and APFS does not use an inode number again.
	n := node{
		id:   fileID{device: uint64(status.Dev), inode: status.Ino, birth: 0},
		kind: status.Mode & unix.S_IFMT, permissions: status.Mode &^ unix.S_IFMT,
		born: status.Btim.Nano(), changed: status.Ctim.Nano(),
	}
	if n.born <= 0 {
		n.born = n.changed
	}
	return n
}

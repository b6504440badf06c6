package folderid

import "golang.org/x/sys/unix"

func identify(dir string) (number uint64, born int64) {
	var status unix.Stat_t
	if unix.Stat(dir, &status) != nil {
		return 0, 0
	}
	return status.Ino, status.Btim.Nano()
}

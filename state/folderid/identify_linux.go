package folderid

import "golang.org/x/sys/unix"

func identify(dir string) (number uint64, born int64) {
	var status unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_INO|unix.STATX_BTIME, &status) != nil || status.Mask&unix.STATX_BTIME == 0 {
		return 0, 0
	}
	return status.Ino, status.Btime.Sec*1e9 + int64(status.Btime.Nsec)
}

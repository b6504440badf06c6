//go:build linux

package confine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// SetIDs says what happens when a guest gives a file a set-user-ID or set-group-ID bit.
type SetIDs int

// A guest whose files belong to the host's root may make none privileged.
const (
	AllowSetIDs SetIDs = iota
	RefuseSetIDs
	// DropSetIDs lets the call succeed without those bits, since a package manager gives up on an error.
	DropSetIDs
)

const setIDBits = unix.S_ISUID | unix.S_ISGID

// withMode is a system call that takes a file mode, and the places of its arguments, counted from 1.
type withMode struct {
	call                   uint32
	dir, name, mode, flags int
	// opens says that it is a kind of open. Otherwise it is a chmod, unless it is unserved.
	opens, unserved bool
}

func modeCalls() []withMode {
	return append([]withMode{
		{call: unix.SYS_FCHMOD, dir: 1, mode: 2},
		{call: unix.SYS_FCHMODAT, dir: 1, name: 2, mode: 3},
		{call: unix.SYS_FCHMODAT2, dir: 1, name: 2, mode: 3, flags: 4},
		{call: unix.SYS_OPENAT, dir: 1, name: 2, flags: 3, mode: 4, opens: true},
		{call: unix.SYS_MKNODAT, mode: 3, unserved: true},
	}, olderModeCalls...)
}

// The kernel's struct seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	notice struct {
		id         uint64
		thread, _  uint32
		call, _    uint32
		_          uint64
		parameters [6]uint64
	}
	answer struct {
		id     uint64
		result int64
		errno  int32
		_      uint32
	}
	gift struct {
		id                  uint64
		_, source, _, flags uint32
	}
)

// A stripper makes a guest's calls for it, without the set-ID bits. It never lets the call itself go on, follows no
// link of /proc but the caller's own, and opens only files that it creates. So it does nothing that the guest's root could not.
type stripper struct{ listener uintptr }

func (s stripper) control(request uintptr, argument unsafe.Pointer) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, s.listener, request, uintptr(argument))
		if errno == 0 {
			return int(result), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

func (s stripper) serve() {
	for {
		var n notice
		if _, err := s.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)); errors.Is(err, unix.ENOENT) {
			continue // The caller has ended.
		} else if err != nil {
			return
		}
		result, err := 0, error(unix.EPERM)
		for _, call := range modeCalls() {
			if call.call == n.call && !call.unserved {
				result, err = s.perform(call, n)
			}
		}
		reply := answer{id: n.id, result: int64(result)}
		if err != nil {
			errno := unix.EPERM
			errors.As(err, &errno)
			reply.errno = -int32(errno)
		}
		_, _ = s.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // It fails if the caller has ended.
	}
}

func (s stripper) perform(call withMode, n notice) (int, error) {
	argument := func(place int, absent int32) int32 {
		if place == 0 {
			return absent
		}
		return int32(n.parameters[place-1])
	}
	mode, flags := uint64(argument(call.mode, 0))&0o1777, uint64(argument(call.flags, 0))
	process := fmt.Sprintf("/proc/%d", n.thread)
	var name string
	if call.name != 0 {
		var err error
		if name, err = readString(process, n.parameters[call.name-1]); err != nil {
			return 0, err
		} else if name == "" && flags&unix.AT_EMPTY_PATH == 0 {
			return 0, unix.ENOENT
		}
	}
	start, how := process+"/cwd", unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	switch dir := argument(call.dir, unix.AT_FDCWD); {
	case path.Dir(name) == "/proc/self/fd": // How glibc changes a file that it has opened.
		start, name = process+strings.TrimPrefix(path.Clean(name), "/proc/self"), ""
	case path.IsAbs(name):
		start, how.Resolve = process+"/root", how.Resolve|unix.RESOLVE_IN_ROOT
	case dir != unix.AT_FDCWD:
		start = fmt.Sprintf("%s/fd/%d", process, dir)
	}
	file, err := unix.Open(start, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(file)
	// Until here, the thread's number could have passed to another.
	if _, err := s.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)); err != nil {
		return 0, err
	}
	switch {
	case call.opens && (flags&unix.O_CREAT == 0 || name == ""):
		return 0, unix.EPERM
	case call.opens:
		how.Flags, how.Mode = flags&(unix.O_ACCMODE|unix.O_APPEND)|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode&^umaskOf(process)
	case flags&unix.AT_SYMLINK_NOFOLLOW != 0:
		how.Flags |= unix.O_NOFOLLOW
	}
	if name != "" {
		if file, err = openBelow(file, name, how); err != nil {
			return 0, err
		}
		defer unix.Close(file)
	}
	if call.opens {
		return s.control(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&gift{id: n.id, source: uint32(file), flags: uint32(flags & unix.O_CLOEXEC)}))
	}
	return 0, unix.Chmod(fmt.Sprintf("/proc/self/fd/%d", file), uint32(mode))
}

// openBelow tries again when a rename elsewhere has made the kernel give up.
func openBelow(dir int, name string, how unix.OpenHow) (file int, err error) {
	for range 100 {
		if file, err = unix.Openat2(dir, name, &how); !errors.Is(err, unix.EAGAIN) {
			break
		}
	}
	return file, err
}

func readString(process string, address uint64) (string, error) {
	memory, err := os.Open(process + "/mem")
	if err != nil {
		return "", unix.EPERM
	}
	defer memory.Close()
	buffer := make([]byte, unix.PathMax)
	size, _ := memory.ReadAt(buffer, int64(address)) // It may lie at the end of a mapping.
	text, _, ended := bytes.Cut(buffer[:size], []byte{0})
	if !ended {
		return "", unix.EFAULT
	}
	return string(text), nil
}

// umaskOf is the strictest one for a process that does not say.
func umaskOf(process string) uint64 {
	status, _ := os.ReadFile(process + "/status")
	mask := uint64(0o077)
	if _, rest, found := strings.Cut(string(status), "\nUmask:\t"); found {
		_, _ = fmt.Sscanf(rest, "%o", &mask)
	}
	return mask
}

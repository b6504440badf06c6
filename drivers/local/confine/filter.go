//go:build linux

// Package confine takes from a guest's processes what namespaces alone leave them.
package confine

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Thread confines the calling thread, and all that it starts, for good. The thread must be locked.
func Thread(setIDs SetIDs) error {
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	if setIDs == DropSetIDs {
		listener, err := install(guestRules(setIDs), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
		if err == nil {
			// It stays open for good, and so no process of the guest can have a listener that answers in its place.
			go stripper{listener}.serve()
			return nil
		}
		setIDs = RefuseSetIDs // A container that acq runs in may have the only listener.
	}
	_, err := install(guestRules(setIDs), 0)
	return err
}

func dropCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			break // Past the last one.
		}
		if err != nil {
			return err
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	// The permitted set goes at exec. Until then it keeps the guest from tracing this thread.
	for i := range sets {
		sets[i].Effective, sets[i].Inheritable = 0, 0
	}
	return unix.Capset(&header, &sets[0])
}

// A rule makes a system call return errno without running, if the condition on one of its arguments holds.
type rule struct {
	call     uint32
	errno    unix.Errno
	argument uint32
	anyBitOf uint32
	oneOf    []uint32
	noneOf   []uint32
	// notifies hands the call to the filter's listener instead.
	notifies bool
}

func always(errno unix.Errno, calls ...uint32) []rule {
	rules := make([]rule, len(calls))
	for i, call := range calls {
		rules[i] = rule{call: call, errno: errno}
	}
	return rules
}

func guestRules(setIDs SetIDs) []rule {
	// A user namespace alone is allowed, since sudo is one. The other kinds are what expose the kernel.
	const namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWPID | unix.CLONE_NEWCGROUP
	rules := slices.Concat(
		[]rule{
			{call: unix.SYS_IOCTL, errno: unix.EPERM, argument: 1, oneOf: []uint32{unix.TIOCSTI, unix.TIOCLINUX}},
			{call: unix.SYS_CLONE, errno: unix.EPERM, anyBitOf: namespaces},
			{call: unix.SYS_UNSHARE, errno: unix.EPERM, anyBitOf: namespaces | unix.CLONE_NEWTIME},
			// Some families, such as vsock, are not bound by a network namespace.
			{call: unix.SYS_SOCKET, errno: unix.EAFNOSUPPORT, noneOf: []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}},
			{call: unix.SYS_SOCKETPAIR, errno: unix.EAFNOSUPPORT, noneOf: []uint32{unix.AF_UNIX}},
		},
		// A filter cannot see the arguments of these. Programs fall back to older calls on ENOSYS.
		always(unix.ENOSYS, unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER),
		always(unix.EPERM,
			unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
			unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_SETNS,
			unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT, unix.SYS_OPEN_BY_HANDLE_AT,
			unix.SYS_SYSLOG, unix.SYS_ACCT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD, unix.SYS_SWAPON, unix.SYS_SWAPOFF,
			unix.SYS_REBOOT, unix.SYS_KEXEC_LOAD, unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE),
	)
	if setIDs == AllowSetIDs {
		return rules
	}
	for _, call := range modeCalls() {
		rules = append(rules, rule{call: call.call, errno: unix.EPERM, argument: uint32(call.mode - 1), anyBitOf: setIDBits, notifies: setIDs == DropSetIDs})
	}
	return slices.Concat(rules,
		always(unix.ENOSYS, unix.SYS_OPENAT2),
		always(unix.EOPNOTSUPP, unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR)) // File capabilities are attributes.
}

// ownerRules make changes of owner and of user succeed and do nothing, since a guest has only one ID.
func ownerRules() []rule {
	return always(0, append(olderOwnerCalls, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_SETGROUPS,
		unix.SYS_SETUID, unix.SYS_SETREUID, unix.SYS_SETRESUID, unix.SYS_SETGID, unix.SYS_SETREGID, unix.SYS_SETRESGID)...)
}

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	offsetCall      = 0
	offsetArch      = 4
	offsetArguments = 16
)

// lastReviewedCall ends the list that the rules were written against. Later calls do not exist for a guest.
const lastReviewedCall = unix.SYS_MSEAL

func fail(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

var allow = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}

func compile(rules []rule) []bpf.Instruction {
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: offsetArch, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: nativeArch, SkipTrue: 1},
		fail(unix.ENOSYS),
		bpf.LoadAbsolute{Off: offsetCall, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpLessOrEqual, Val: lastReviewedCall, SkipTrue: 1},
		fail(unix.ENOSYS),
	}
	for _, rule := range rules {
		body := rule.body()
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: rule.call, SkipFalse: uint8(len(body))})
		program = append(program, body...)
	}
	return append(program, allow)
}

func (r rule) body() []bpf.Instruction {
	test, values, matched, otherwise := bpf.JumpEqual, r.oneOf, fail(r.errno), bpf.Instruction(allow)
	if r.notifies {
		matched = bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
	}
	switch {
	case r.anyBitOf != 0:
		test, values = bpf.JumpBitsSet, []uint32{r.anyBitOf}
	case r.noneOf != nil:
		values, matched, otherwise = r.noneOf, otherwise, matched
	case r.oneOf == nil:
		return []bpf.Instruction{matched}
	}
	body := []bpf.Instruction{bpf.LoadAbsolute{Off: offsetArguments + 8*r.argument, Size: 4}}
	for i, value := range values {
		body = append(body, bpf.JumpIf{Cond: test, Val: value, SkipTrue: uint8(len(values) - i)})
	}
	return append(body, otherwise, matched)
}

func install(rules []rule, flags uintptr) (listener uintptr, err error) {
	code, err := bpf.Assemble(compile(rules))
	if err != nil {
		return 0, err
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: (*unix.SockFilter)(unsafe.Pointer(&code[0]))}
	// SPEC_ALLOW: older kernels otherwise slow every filtered process, for a mitigation that protects it from itself.
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW|flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("installing the seccomp filter: %w", errno)
	}
	return listener, nil
}

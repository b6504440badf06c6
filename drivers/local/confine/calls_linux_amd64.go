package confine

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_X86_64

var (
	olderModeCalls = []withMode{
		{call: unix.SYS_CHMOD, name: 1, mode: 2},
		{call: unix.SYS_OPEN, name: 1, flags: 2, mode: 3, opens: true},
		{call: unix.SYS_CREAT, mode: 2, unserved: true},
		{call: unix.SYS_MKNOD, mode: 2, unserved: true},
	}
	olderOwnerCalls = []uint32{unix.SYS_CHOWN, unix.SYS_LCHOWN}
)

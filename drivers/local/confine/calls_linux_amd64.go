package confine

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_X86_64

var (
	olderModeCalls  = []withMode{{unix.SYS_CHMOD, 1}, {unix.SYS_OPEN, 2}, {unix.SYS_CREAT, 1}, {unix.SYS_MKNOD, 1}}
	olderOwnerCalls = []uint32{unix.SYS_CHOWN, unix.SYS_LCHOWN}
)

package confine

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_AARCH64

var (
	olderModeCalls  []withMode
	olderOwnerCalls []uint32
)

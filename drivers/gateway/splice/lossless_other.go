//go:build !linux

package splice

import "syscall"

// Lossless has nothing to tune here.
func Lossless(syscall.RawConn) error { return nil }

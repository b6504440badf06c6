//go:build !linux

package splice

import "io"

// Copy moves bytes until it has moved limit or src ends, and returns their number.
func Copy(dst, src Conn, limit int64) (int64, error) { return io.Copy(dst, io.LimitReader(src, limit)) }

//go:build linux || darwin

package tree

// Sync makes all that was written in a folder durable.
func Sync(dir string) error { return flush(dir) }

//go:build !linux && !darwin

package tree

// Sync does nothing here, where a folder cannot be synced.
func Sync(string) error { return nil }

//go:build !linux && !darwin

package tree

import (
	"io/fs"
	"os"
)

// Copy copies a folder to a path that does not exist.
func Copy(from, to string) error { return os.CopyFS(to, os.DirFS(from)) }

func sizeOnDisk(info fs.FileInfo) int64 { return info.Size() }

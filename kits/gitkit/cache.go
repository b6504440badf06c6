package gitkit

import (
	"os"
	"path/filepath"
	"strings"

	"acq/kits"
)

// CachePath returns the file that holds a pinned kit, once it has been fetched.
func (s Store) CachePath(source Source, pin Pin) string {
	path := s.archivePath(source, pin)
	if _, err := os.Stat(path); err != nil && !s.Strict {
		return s.pathOf(pin.Commit, pin.Hash) // An earlier acq named it so.
	}
	return path
}

// archivePath covers all that a fetch goes by, so that the cache never gives what the source would refuse.
func (s Store) archivePath(source Source, pin Pin) string {
	return s.pathOf(pin.Commit, pin.Hash, source.Dir, source.URL)
}

func (s Store) pathOf(key ...string) string {
	return filepath.Join(s.dir(), string(kits.DigestOf([]byte(strings.Join(key, " "))))+".zip")
}

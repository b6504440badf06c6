package gitkit

// CachePath returns the file that holds a pinned kit, once it has been fetched.
func (s Store) CachePath(pin Pin) string { return s.archivePath(pin) }

//go:build linux

package rootfs

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"acq/kits"
)

// furnishings are the links and files that acq adds to an image.
type furnishings struct {
	links map[string]string
	files map[string][]byte
}

var guestLinks = map[string]string{
	"/usr/local/bin/sudo": Sudo,
	"/var/run":            "/run",
	"/var/lock":           "/run/lock",
	"/etc/mtab":           "/proc/self/mounts",
	"/etc/ssl/cert.pem":   CABundle,
}

// populate gives the guest's root what it lacks. It runs after the pivot, so every path is the guest's.
func (f *furnishings) populate() error {
	for _, dir := range []string{kits.AgentHome, "/root", "/opt", "/srv", "/tmp", "/var/tmp", "/var/cache", "/run/lock", "/etc/profile.d", "/etc/ssl"} {
		if err := os.MkdirAll(dir, 0o755); err != nil && !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	// A guest that has broken its own files must still boot, so that they can be mended or rescued.
	for _, dir := range []string{"/tmp", "/var/tmp"} {
		_ = unix.Chmod(dir, 0o1777)
	}
	for link, target := range f.links {
		_ = os.Symlink(target, link)
	}
	for name, content := range f.files {
		if err := Provide(name, content); errors.Is(err, unix.ENOSPC) {
			return err
		}
	}
	return nil
}

// provided is the modification time that marks a file as acq's, and not yet changed by the guest.
var provided = time.Unix(946684800, 0)

// Provide writes a file in the guest, unless the guest has made its own version.
func Provide(name string, content []byte) error {
	if info, err := os.Lstat(name); err == nil {
		if !info.Mode().IsRegular() || !info.ModTime().Equal(provided) && info.Size() > 0 {
			return nil
		}
		if info.Size() == int64(len(content)) {
			if current, _ := os.ReadFile(name); bytes.Equal(current, content) {
				return nil
			}
		}
		if err := os.Remove(name); err != nil {
			return err
		}
	} else if err := os.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(name, content, 0o644), os.Chtimes(name, provided, provided))
}

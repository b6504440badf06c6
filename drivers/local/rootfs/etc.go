//go:build linux

package rootfs

import (
	"bytes"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

// Where a guest finds certificates.
const (
	// CABundle holds the host's roots and [Layout.CA].
	CABundle = "/etc/ssl/certs/ca-certificates.crt"
	// CAFile holds only [Layout.CA], where a tool that rebuilds the bundle looks.
	CAFile = "/usr/local/share/ca-certificates/acq-sandbox.crt"
)

// Files of the host's /etc that say nothing about its users, its network or its keys.
var harmlessFiles = []string{
	"ld.so.cache", "ld.so.conf", "os-release", "debian_version", "localtime", "timezone", "locale.alias",
	"protocols", "services", "mime.types", "inputrc", "shells", "ca-certificates.conf", "ssl/openssl.cnf",
}

// Folders of the host's /etc that installed programs need. They are shown read-only.
var harmlessFolders = []string{
	"alternatives", "ld.so.conf.d", "terminfo", "fonts", "perl", "python3*", "java-*", "vim",
	"crypto-policies", "ca-certificates", "pki/ca-trust", "pki/tls/certs", "ssl/certs/java",
}

// Where distributions keep their root certificates.
var hostBundles = []string{CABundle, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

const profile = `case $- in *i*) PS1="$USER@$(cat /etc/hostname):\$PWD\$ " ;; esac
for file in /etc/profile.d/*.sh; do
	[ ! -r "$file" ] || . "$file"
done
unset file
[ -z "$BASH_VERSION" ] || . /etc/bash.bashrc
`

func etcFiles(layout Layout) map[string][]byte {
	files := map[string][]byte{CAFile: layout.CA}
	for name, text := range map[string]string{
		"passwd": "root:x:0:0:root:/root:" + Shell() + "\nagent:x:1000:1000:agent:/home/agent:" + Shell() +
			"\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
		"group":         "root:x:0:\nagent:x:1000:\nnogroup:x:65534:\n",
		"hostname":      layout.Hostname + "\n",
		"hosts":         "127.0.0.1 localhost " + layout.Hostname + "\n::1 localhost\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
		"resolv.conf":   layout.Resolver,
		"profile":       profile,
		"bash.bashrc":   `[ -z "$PS1" ] || PS1='\u@\h:\w\$ '` + "\n",
	} {
		files[path.Join("/etc", name)] = []byte(text)
	}
	for _, name := range harmlessFiles {
		if content, public := readPublic(path.Join("/etc", name)); public {
			files[path.Join("/etc", name)] = content
		}
	}
	for _, name := range hostBundles {
		if content, public := readPublic(name); public {
			files[CABundle] = content
			break
		}
	}
	files[CABundle] = slices.Concat(files[CABundle], []byte("\n"), layout.CA)
	return files
}

// Shell is the best shell in view.
func Shell() string {
	if _, err := os.Stat("/bin/bash"); err == nil {
		return "/bin/bash"
	}
	return "/bin/sh"
}

func readPublic(name string) ([]byte, bool) {
	if info, err := os.Stat(name); err != nil || info.Mode()&0o004 == 0 {
		return nil, false
	}
	content, err := os.ReadFile(name)
	return content, err == nil
}

func openEtcFolders(system *pending) {
	for _, pattern := range harmlessFolders {
		folders, _ := filepath.Glob(path.Join("/etc", pattern))
		for _, folder := range folders {
			if info, err := os.Lstat(folder); err == nil && info.IsDir() && info.Mode()&0o005 == 0o005 {
				system.at(folder)(cloneReadOnly(folder))
			}
		}
	}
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

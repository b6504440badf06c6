//go:build linux

package rootfs

import (
	"os"
	"path"
	"path/filepath"
	"slices"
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
var bundles = []string{CABundle, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

const profile = `case $- in *i*) PS1="$USER@$(cat /etc/hostname):\$PWD\$ " ;; esac
for file in /etc/profile.d/*.sh; do
	[ ! -r "$file" ] || . "$file"
done
unset file
[ -z "$BASH_VERSION" ] || . /etc/bash.bashrc
`

// networkFiles describe the guest's own network, whatever its image.
func networkFiles(layout Layout) map[string][]byte {
	return map[string][]byte{
		CAFile:             layout.CA,
		"/etc/hostname":    []byte(layout.Hostname + "\n"),
		"/etc/hosts":       []byte("127.0.0.1 localhost " + layout.Hostname + "\n::1 localhost\n"),
		"/etc/resolv.conf": []byte(layout.Resolver),
	}
}

func etcFiles(layout Layout) map[string][]byte {
	files := networkFiles(layout)
	for name, text := range map[string]string{
		"passwd": "root:x:0:0:root:/root:" + Shell() + "\nagent:x:1000:1000:agent:/home/agent:" + Shell() +
			"\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
		"group":         "root:x:0:\nagent:x:1000:\nnogroup:x:65534:\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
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
	files[CABundle] = slices.Concat(rootsInView(), []byte("\n"), layout.CA)
	return files
}

// rootsInView returns the host's root certificates before the pivot, and the guest's after it.
func rootsInView() []byte {
	for _, name := range bundles {
		if content, public := readPublic(name); public {
			return content
		}
	}
	return nil
}

// Shell is the best shell in view.
func Shell() string {
	if _, err := os.Stat("/bin/bash"); err == nil {
		return "/bin/bash"
	}
	return "/bin/sh"
}

// readPublic reads a file that anyone may. A guest's may be a pipe, or huge.
func readPublic(name string) ([]byte, bool) {
	if info, err := os.Stat(name); err != nil || info.Mode()&0o004 == 0 || !info.Mode().IsRegular() || info.Size() > 16<<20 {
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

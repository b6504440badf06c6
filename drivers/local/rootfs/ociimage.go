//go:build linux

package rootfs

import (
	"bytes"
	_ "embed"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"acq/kits"
)

// LoginPath is the variable from which a login shell gets back the PATH that an image's /etc/profile replaces.
const LoginPath = "ACQ_PATH"

const (
	loginScript = `[ -z "${` + LoginPath + `-}" ] || PATH=$` + LoginPath + "\n"
	makeWay     = OwnDir + "/make-way"
	aptSettings = `// A sandbox has no ID for _apt to download as.
APT::Sandbox::User "root";
DPkg::Pre-Install-Pkgs { "test ! -x ` + makeWay + ` || ` + makeWay + `"; };
`
)

//go:embed make-way.sh
var makeWayScript []byte

// openOCIImage lays the disk's root folder over an image, and returns what is left to do after the pivot.
func openOCIImage(layout Layout, image *os.File) (populate func() error, err error) {
	lower, root, work := path.Join(diskMount, "lower"), path.Join(diskMount, "root"), path.Join(diskMount, "work")
	if err := errors.Join(attach(image, lower), os.MkdirAll(root, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return nil, err
	}
	own, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer own.Close()
	f := &furnishings{links: maps.Clone(guestLinks), files: networkFiles(layout)}
	f.files["/etc/profile.d/00-acq-path.sh"] = []byte(loginScript)
	// These are left over from the image's build, unless the guest has its own.
	leftOver := slices.DeleteFunc(slices.Collect(maps.Keys(f.files)), func(name string) bool {
		_, err := own.Lstat(name[1:])
		return err == nil
	})
	overlay, err := newOverlay(lower, root, work)
	if err == nil {
		err = attach(overlay, root)
	}
	if err != nil {
		return nil, err
	}
	// Through a link, what is mounted at these would be at a path that the guest can change.
	plain := []string{OwnDir, "/proc", "/sys", "/dev", "/run"}
	// The git guard follows no link on the way to a shared folder either.
	for _, mount := range layout.Mounts {
		for end, char := range mount.Target {
			if char == '/' && end > 0 && mount.Source == mount.Target {
				plain = append(plain, mount.Target[:end])
			}
		}
	}
	for _, dir := range plain {
		if info, err := os.Lstat(path.Join(root, dir)); err == nil && !info.IsDir() {
			if err := os.Remove(path.Join(root, dir)); err != nil {
				return nil, err
			}
		}
	}
	hostRoots := rootsInView()
	return func() error {
		// As in populate, a guest that has broken its own files must still boot.
		trust(layout.CA, hostRoots)
		addAccounts()
		for _, name := range leftOver {
			_ = os.Remove(name)
		}
		f.replaceSudo()
		if _, err := os.Stat("/etc/apt"); err == nil {
			f.files["/etc/apt/apt.conf.d/00acq"] = []byte(aptSettings)
		}
		return errors.Join(os.WriteFile(makeWay, makeWayScript, 0o755), f.populate())
	}, nil
}

// replaceSudo puts the stand-in wherever the image has a real sudo, which cannot work without its set-ID bit.
func (f *furnishings) replaceSudo() {
	_ = os.MkdirAll("/usr/local/bin", 0o755)
	for _, name := range []string{"/usr/local/bin/sudo", "/usr/bin/sudo", "/bin/sudo"} {
		if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() && os.Remove(name) == nil {
			f.links[name] = Sudo
		}
	}
}

// trust adds ca to the image's roots, or to the host's if it has none, in place of the one that an earlier instance had.
func trust(ca, hostRoots []byte) {
	if current, _ := readPublic(CABundle); bytes.Contains(current, ca) {
		return
	}
	roots := rootsInView()
	if len(roots) == 0 {
		roots = hostRoots
	}
	if earlier, _ := readPublic(CAFile); len(earlier) > 0 {
		roots = bytes.Replace(roots, earlier, nil, 1)
	}
	rewrite(CABundle, slices.Concat(roots, []byte("\n"), ca))
}

func addAccounts() {
	// The password is "*", so that /etc/shadow needs no entry.
	addAccount("/etc/passwd", "root:*:0:0:root:/root:"+Shell(), "agent:*:1000:1000:agent:"+kits.AgentHome+":"+Shell())
	addAccount("/etc/group", "root:*:0:", "agent:*:1000:")
}

// addAccount makes agent the first entry with its ID, which gives the ID its name. The image may have another, or an agent with another ID.
func addAccount(file, root, agent string) {
	text, readable := readPublic(file)
	if _, err := os.Stat(file); err == nil && !readable {
		return
	}
	var lines []string
	hasRoot, placed := false, false
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSuffix(line, "\n")
		fields := append(strings.Split(line, ":"), "", "", "", "", "")
		hasRoot = hasRoot || fields[0] == "root"
		if fields[2] == "1000" && !placed {
			placed = true
			if fields[0] == "agent" && (fields[5] == "" || fields[5] == kits.AgentHome) {
				lines = append(lines, line)
			} else {
				lines = append(lines, agent)
			}
		}
		if fields[0] != "agent" {
			lines = append(lines, line)
		}
	}
	if !hasRoot {
		lines = slices.Insert(lines, 0, root)
	}
	if !placed {
		lines = append(lines, agent)
	}
	if wanted := strings.Join(lines, "\n") + "\n"; wanted != string(text) {
		rewrite(file, []byte(wanted))
	}
}

// rewrite replaces a file in one step. To write to the image's own would first copy it and wait for the disk.
func rewrite(name string, content []byte) {
	next := name + ".acq-new"
	_ = os.Remove(next)
	if os.MkdirAll(path.Dir(name), 0o755) != nil || os.WriteFile(next, content, 0o644) != nil || os.Rename(next, name) != nil {
		_ = os.Remove(next)
	}
}

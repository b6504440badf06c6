//go:build linux

package local

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"acq/drivers/images"
	"acq/kits/program"
)

// checkImage says what an image lacks that every guest needs.
func checkImage(name string, image images.Image) error {
	root, err := os.Open(image.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	has := func(file string) bool {
		fd, err := unix.Openat2(int(root.Fd()), file, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
		if err == nil {
			unix.Close(fd)
		}
		// A folder may be closed to the host's user, and a rename anywhere makes the kernel give up.
		return err == nil || err == unix.EACCES || err == unix.EAGAIN
	}
	folders := filepath.SplitList(program.SystemPath + ":" + image.Env["PATH"])
	hasTool := func(tool string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return has(path.Join(folder, tool)) })
	}
	var missing []string
	if !has("/bin/sh") {
		missing = append(missing, "/bin/sh")
	}
	if !hasTool("busybox") { // Its shell may run these with no file for each.
		missing = append(missing, slices.DeleteFunc([]string{"cat", "grep", "mkdir", "mv", "rm", "tail", "tar"}, hasTool)...)
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s lacks what acq needs: %s; choose an image with a shell and the usual tools, or add BusyBox to it", name, strings.Join(missing, ", "))
	}
	if usesCgo() && !has("/lib64/ld-linux-x86-64.so.2") && !has("/lib/ld-linux-aarch64.so.1") {
		return fmt.Errorf("this acq was built with cgo, so it cannot be the sudo of %s, which has no glibc; build it with `make build` or CGO_ENABLED=0", name)
	}
	return nil
}

func usesCgo() bool {
	build, known := debug.ReadBuildInfo()
	return known && slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"})
}

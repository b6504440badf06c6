//go:build linux

package program

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAnArchiveLeavesOutMountsWithAnyTar(t *testing.T) {
	busybox, err := exec.LookPath("busybox")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("it needs busybox")
	}
	dir := t.TempDir()
	const fill = `mkdir -p bin 'kept/a b/mount[1]' kept/.hidden && touch 'kept/a b/mount[1]/no' 'kept/a b/file' kept/.hidden/file && ln -s "$0" bin/tar`
	setUp := exec.Command("sh", "-c", fill, busybox)
	setUp.Dir = dir
	if err := setUp.Run(); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{SystemPath, dir + "/bin:" + SystemPath} {
		argv := Archive([]string{dir + "/absent", dir + "/kept", dir + "/kept/.hidden"}, []string{dir + "/kept/a b/mount[1]"})
		command := exec.Command("sh", append([]string{"-c", `PATH=$0 "$@" | tar -t | grep -v /$ | sort`, path}, argv...)...)
		output, err := command.CombinedOutput()
		if got := strings.NewReplacer("."+dir, "", dir[1:], "").Replace(string(output)); err != nil || got != "/kept/.hidden/file\n/kept/a b/file\n" {
			t.Errorf("with %s: %v\n%s", path, err, got)
		}
	}
}

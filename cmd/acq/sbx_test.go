//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"acq/drivers"
	"acq/drivers/sbx"
	"acq/drivers/sbx/standin"
)

func init() {
	standin.Main()
	sbx.Device = standin.Device()
}

// TestScriptsOnSBX runs against the stand-in.
func TestScriptsOnSBX(t *testing.T) {
	own, err := filepath.Glob(repository + "/testdata/sbx/script/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	runOnSBX(t, own, standin.Install, "")
}

func TestTheStandInIsNoPartOfAcq(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(packages), "acq/drivers/sbx\n") || strings.Contains(string(packages), "standin") {
		t.Errorf("%v\n%s", err, packages)
	}
}

// runOnSBX runs own, and the scenarios that hold for any driver. install gives a script's home an sbx, and returns its folder.
// A line that starts with "[stand-in]" gets onlyStandIn in place of that.
func runOnSBX(t *testing.T, own []string, install func(home string) (string, error), onlyStandIn string) {
	for _, name := range []string{
		"demo", "exec", "copy", "kits", "services", "ports", "recreate", "keep", "kept-agent", "kept-clone", "kept-history", "kept-moved",
		"git-checkout", "git-worktree", "git-host-changes",
	} {
		own = append(own, repository+"/testdata/script/"+name+".txtar")
	}
	// Every guest of sbx's has a `sleep infinity`, which is no kit's.
	adapt := strings.NewReplacer("\n[stand-in] ", "\n"+onlyStandIn, "grep -qsx sleep /proc/[0-9]*/comm", `grep -aqs "^sleep.[0-9]" /proc/[0-9]*/cmdline`)
	// sbx has no snapshots, and an image's folders can all be kept.
	notHere := regexp.MustCompile(`(?m)^(exec .*acq (snapshots?|restore) |exits 1 acq plan .*/usr/local|stderr 'cannot keep )`)
	var files []string
	dir := t.TempDir()
	for _, file := range own {
		text, err := os.ReadFile(file)
		files = append(files, filepath.Join(dir, filepath.Base(file)))
		script := "install-sbx\n" + adapt.Replace(string(text))
		if !strings.Contains(file, "/sbx/") {
			script = notHere.ReplaceAllString(script, "# $0")
		}
		if err = errors.Join(err, os.WriteFile(files[len(files)-1], []byte(script), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	commands := scriptCommands()
	commands["install-sbx"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		home := ts.Getenv("HOME")
		bin, err := install(home)
		ts.Check(err)
		ts.Setenv("PATH", bin+":"+ts.Getenv("PATH"))
		environ := []string{"HOME=" + home, "PATH=" + ts.Getenv("PATH")}
		dir := ts.Getenv("DATA") + "/" + sbx.Name
		ts.Defer(func() {
			if err := removeFromSBX(dir, environ); err != nil {
				t.Error(err)
			}
		})
	}
	runScripts(t, sbx.Name, files, commands)
}

// removeFromSBX goes by the driver's folders, so it leaves alone what else a real sbx has.
func removeFromSBX(dir string, environ []string) error {
	// A script that has failed may have left the stand-in unable to answer.
	_ = os.Remove(drivers.Getenv(environ, "HOME") + "/sbx.fault")
	driver, err := sbx.New(sbx.Options{Dir: dir, CacheDir: dir, Environ: environ})
	instances, _ := os.ReadDir(dir + "/instances")
	for _, instance := range instances {
		err = errors.Join(err, driver.Remove(context.Background(), drivers.Ref{Name: instance.Name()}))
	}
	return err
}

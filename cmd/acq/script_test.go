//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"acq/drivers"
	"acq/drivers/local"
	"acq/drivers/msb"
)

func TestMain(m *testing.M) {
	runHelper()
	testscript.Main(m, map[string]func(){"acq": main})
}

const repository = "../.."

// TestScripts runs each scenario against real sandboxes. A script's files are its project.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob(repository + "/testdata/script/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	runScripts(t, local.Name, files, scriptCommands())
}

func runScripts(t *testing.T, backend string, files []string, commands commandTable) {
	top, err := filepath.Abs(repository)
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Files:               files,
		RequireExplicitExec: true, RequireUniqueNames: true,
		Cmds: commands,
		Condition: func(name string) (bool, error) {
			// "[lacks:PROGRAM] skip" never skips in CI.
			if program, found := strings.CutPrefix(name, "lacks:"); found {
				_, err := exec.LookPath(program)
				return err != nil && os.Getenv("CI") == "", nil
			}
			holds, known := map[string]bool{"root": os.Geteuid() == 0, "local": backend == local.Name, "msb07": strings.Contains(os.Getenv("MSB_HOME"), "/0.7.")}[name]
			if !known {
				return false, errors.New("unknown condition")
			}
			return holds, nil
		},
		Setup: func(env *testscript.Env) error {
			// Outside the project, since a workspace may not hold acq's own folders.
			home, err := os.MkdirTemp("", "acq-home-") //nolint:usetesting // Sockets need a short path.
			if err != nil {
				return err
			}
			for name, value := range map[string]string{
				"HOME": home, "STATE": home + "/.local/state/acq", "DATA": home + "/.local/share/acq", "REPOSITORY": top,
				"ACQ_BACKEND": backend, "MSB_HOME": os.Getenv("MSB_HOME"), "GIT_CONFIG_NOSYSTEM": "1", "DBUS_SESSION_BUS_ADDRESS": "unix:path=" + home + "/no-keyring",
			} {
				env.Setenv(name, value)
			}
			env.Defer(func() {
				if err := errors.Join(removeSandboxes(backend, home), os.RemoveAll(home)); err != nil {
					t.Error(err)
				}
			})
			return os.WriteFile(home+"/.gitconfig", []byte("[user]\n\tname = Test\n\temail = test@example.org\n[init]\n\tdefaultBranch = main\n"), 0o644)
		},
	})
}

// removeSandboxes goes by the driver's folders, since a script may have damaged acq's records.
func removeSandboxes(backend, home string) error {
	dir := home + "/.local/share/acq/" + backend
	driver, err := local.New(local.Options{Dir: dir})
	names, _ := filepath.Glob(dir + "/instances/*")
	if backend == msb.Name {
		driver, err = msb.New(msb.Options{Dir: dir, CacheDir: dir, Environ: os.Environ()})
		calls, _ := os.ReadFile(home + "/msb.calls")
		names = nil
		for _, match := range regexp.MustCompile(`(?m)^create --name (\S+)`).FindAllSubmatch(calls, -1) {
			names = append(names, string(match[1]))
		}
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		err = errors.Join(err, driver.Remove(context.Background(), drivers.Ref{Name: filepath.Base(name)}))
	}
	storages, _ := os.ReadDir(dir + "/storage")
	for _, storage := range storages {
		err = errors.Join(err, driver.RemoveStorage(context.Background(), storage.Name()))
	}
	return err
}

// TestAsAnOrdinaryUser runs the tests whose names start with TestScripts again without root, which takes another path through the driver.
func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests run as an ordinary user already")
	}
	const nobody = 65534
	top, err := os.MkdirTemp("", "acq-user-") //nolint:usetesting // Another user must be able to enter it.
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(top)
	program, err := os.ReadFile("/proc/self/exe")
	if err == nil {
		err = errors.Join(os.Chmod(top, 0o755), os.MkdirAll(top+"/cmd/acq", 0o755), os.WriteFile(top+"/acq.test", program, 0o755))
	}
	for _, dir := range []string{"testdata", "examples"} {
		err = errors.Join(err, os.CopyFS(filepath.Join(top, dir), os.DirFS(filepath.Join(repository, dir))))
	}
	if err != nil {
		t.Fatal(err)
	}
	again := exec.CommandContext(t.Context(), top+"/acq.test", "-test.run", "^TestScripts")
	again.Dir = top + "/cmd/acq"
	again.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GOTMPDIR=") })
	again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

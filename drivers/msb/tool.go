//go:build linux || darwin

package msb

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"acq/drivers"
	"acq/drivers/clitool"
)

const bootTimeout = 5 * time.Minute

// A tool is one msb binary, and the little of the environment that it gets: a microVM's process inherits all of that.
type tool struct {
	clitool.Tool
	lock *os.File
}

var errMissing = errors.New("msb is not installed")

func findTool(options Options) (tool, error) {
	t := tool{Tool: clitool.Tool{Env: []string{"MSB_BACKEND=local", "NO_COLOR=1"}, Trace: options.Trace}}
	for _, entry := range options.Environ {
		name, _, _ := strings.Cut(entry, "=")
		if drivers.SteersNetwork(entry) || slices.Contains([]string{
			"PATH", "HOME", "USER", "TMPDIR", "MSB_HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS",
		}, name) {
			t.Env = append(t.Env, entry)
		}
	}
	if t.Path = clitool.Find("msb", append(filepath.SplitList(drivers.Getenv(t.Env, "PATH")), filepath.Join(t.catalog(), "bin"))); t.Path == "" {
		return t, errMissing
	}
	return t, nil
}

// catalog is msb's home.
func (t tool) catalog() string {
	return filepath.Clean(cmp.Or(drivers.Getenv(t.Env, "MSB_HOME"), filepath.Join(drivers.Getenv(t.Env, "HOME"), ".microsandbox")))
}

func (t tool) sandboxDir(name string) string { return filepath.Join(t.catalog(), "sandboxes", name) }

func (t tool) volumeDir(name string) string { return filepath.Join(t.catalog(), "volumes", name) }

// holding waits for a folder's lock. The tool that it returns also holds that for as long as each call runs,
// since msb goes on when acq is killed. A microVM that a call starts does not.
func (t tool) holding(dir string) (tool, error) {
	lock, err := clitool.AwaitCreate(filepath.Join(dir, "creating"))
	return tool{t.Holding(lock), lock}, err
}

func (t tool) release() {
	_ = syscall.Flock(int(t.lock.Fd()), syscall.LOCK_UN) // A child that is being started may have a copy.
	t.lock.Close()
}

// run returns msb's standard output. secrets are NAME=VALUE, for its environment.
func (t tool) run(ctx context.Context, timeout time.Duration, secrets []string, args ...string) ([]byte, error) {
	return t.Run(ctx, timeout, clitool.Secrets{Env: secrets}, args...)
}

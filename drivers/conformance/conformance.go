// Package conformance is the one test suite that every driver passes.
package conformance

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"acq/drivers"
	"acq/kits"
	"acq/spec"
)

// Run tests a driver. Each case gets one from open, and an instance of its own.
func Run(t *testing.T, open func(*testing.T) drivers.Driver) {
	for name, test := range map[string]func(*guest){
		"create is idempotent":                  createIsIdempotent,
		"stop and start keep the disk":          stopAndStartKeepTheDisk,
		"another identity is left alone":        anotherIdentityIsLeftAlone,
		"instances are listed with their owner": instancesAreListed,
		"volumes outlive instances":             volumesOutliveInstances,
		"workspaces keep their modes":           workspacesKeepTheirModes,
		"a source that became a link":           linkedSourceIsRefused,
		"a rebuild keeps the disk":              rebuildKeepsTheDisk,
		"a clone is shown in place":             aCloneIsShownInPlace,
		"a snapshot outlives its source":        aSnapshotOutlivesItsSource,
		"kept paths are copied":                 keptPathsAreCopied,
		"ports change live":                     portsChangeLive,
		"the probe sees files":                  probeSeesFiles,
		"exec passes streams and status":        execPassesStreamsAndStatus,
		"exec moves bytes exactly":              execMovesBytesExactly,
		"exec has both users":                   execHasBothUsers,
		"exec passes signals":                   execPassesSignals,
		"exec gives a terminal":                 execGivesATerminal,
		"exec ends when its output fails":       execEndsWhenItsOutputFails,
		"exec ends with its context":            execEndsWithItsContext,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := &guest{T: t, driver: open(t)}
			capabilities, err := g.driver.Capabilities(t.Context())
			g.must(err)
			g.capabilities = capabilities
			g.config = drivers.Config{
				Owner:   drivers.Owner{Project: g.folder(), Sandbox: "test", Storage: randomName()},
				Machine: spec.Machine{Image: capabilities.DefaultImage, Network: spec.Network{Tier: spec.Strict}},
			}
			t.Cleanup(func() { g.must(g.driver.RemoveStorage(context.Background(), g.config.Owner.Storage)) })
			test(g)
		})
	}
}

// A guest is the instance under test.
type guest struct {
	*testing.T
	driver       drivers.Driver
	capabilities drivers.Capabilities
	config       drivers.Config
	ref          drivers.Ref
}

func randomName() string { return "acq-test-" + strings.ToLower(rand.Text()[:8]) }

func (g *guest) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g *guest) folder() string {
	dir, err := filepath.EvalSymlinks(g.TempDir())
	g.must(err)
	return dir
}

func (g *guest) create() {
	g.Helper()
	name := randomName()
	g.Cleanup(func() { g.must(g.driver.Remove(context.Background(), drivers.Ref{Name: name})) })
	var err error
	g.ref, err = g.driver.Create(g.Context(), name, g.config)
	g.must(err)
}

func (g *guest) observe(ref drivers.Ref, probe drivers.Probe) drivers.Observation {
	return g.driver.Observe(g.Context(), []drivers.Query{{Ref: ref, Probe: probe}})[0]
}

func (g *guest) expectStatus(ref drivers.Ref, want drivers.Status) {
	g.Helper()
	if seen := g.observe(ref, drivers.Probe{}); seen.Status != want {
		g.Fatalf("%s is %s (%s), want %s", ref.Name, seen.Status, seen.Reason, want)
	}
}

// exec runs a script as the agent, unless command names a user, and returns "STATUS OUTPUT".
func (g *guest) exec(script string, command drivers.Command) string {
	g.Helper()
	var output bytes.Buffer
	if command.Argv == nil {
		command.Argv = []string{"/bin/sh", "-c", script}
	}
	if command.User == "" {
		command.User = kits.Agent
	}
	if command.Stdout == nil {
		command.Stdout = &output
	}
	status, err := g.driver.Exec(g.Context(), g.ref, command)
	g.must(err)
	return strings.TrimSpace(fmt.Sprint(status, " ", output.String()))
}

func (g *guest) expect(script, want string) {
	g.Helper()
	g.same(script, g.exec(script, drivers.Command{}), want)
}

func (g *guest) same(what, got, want string) {
	g.Helper()
	if got != want {
		g.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func (g *guest) freePort() uint16 {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.must(err)
	defer listener.Close()
	return uint16(listener.Addr().(*net.TCPAddr).Port)
}

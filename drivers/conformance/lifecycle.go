package conformance

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"

	"acq/drivers"
	"acq/kits"
	"acq/spec"
)

func createIsIdempotent(g *guest) {
	g.expectStatus(drivers.Ref{Name: randomName()}, drivers.Absent)
	g.create()
	g.expect("echo kept >~/file", "0")
	first := g.ref
	var err error
	g.ref, err = g.driver.Create(g.Context(), first.Name, g.config)
	g.must(err)
	g.same("identity", g.ref.Identity, first.Identity)
	g.expect("cat ~/file", "0 kept")
	if seen := g.observe(drivers.Ref{Name: first.Name}, drivers.Probe{}); seen.Ref != g.ref || first.Identity == "" {
		g.Errorf("an intent is observed as %+v, want %+v", seen.Ref, g.ref)
	}
	for range 2 {
		g.must(g.driver.Remove(g.Context(), g.ref))
		g.expectStatus(g.ref, drivers.Absent)
	}
}

func stopAndStartKeepTheDisk(g *guest) {
	g.create()
	g.expect("echo kept >~/file", "0")
	before := g.ref
	notRunning := func() {
		g.Helper()
		if _, err := g.driver.Exec(g.Context(), before, drivers.Command{Argv: []string{"true"}, User: kits.Agent}); !errors.Is(err, drivers.ErrNotRunning) {
			g.Errorf("exec in a boot that has ended: %v", err)
		}
	}
	for range 2 {
		g.must(g.driver.Stop(g.Context(), g.ref))
		notRunning()
		g.expectStatus(g.ref, drivers.Stopped)
	}
	var err error
	g.ref, err = g.driver.Start(g.Context(), g.ref, g.config)
	g.must(err)
	g.expectStatus(g.ref, drivers.Running)
	g.expect("cat ~/file", "0 kept")
	notRunning()
}

func anotherIdentityIsLeftAlone(g *guest) {
	g.create()
	other := drivers.Ref{Name: g.ref.Name, Identity: "another"}
	g.expectStatus(other, drivers.Foreign)
	_, startErr := g.driver.Start(g.Context(), other, g.config)
	errs := []error{startErr, g.driver.Update(g.Context(), other, g.config), g.driver.Stop(g.Context(), other), g.driver.Remove(g.Context(), other)}
	if slices.Contains(errs, nil) {
		g.Errorf("start, update, stop and remove of a foreign instance gave %v", errs)
	}
	g.expect("echo alive", "0 alive")
}

func instancesAreListed(g *guest) {
	g.create()
	for _, known := range []bool{false, true} {
		listings, err := g.driver.List(g.Context(), g.config.Owner.Project, map[string]bool{g.ref.Name: known})
		g.must(err)
		listed := slices.ContainsFunc(listings, func(l drivers.Listing) bool { return l.Owner == g.config.Owner && l.Ref.Identity == g.ref.Identity })
		if listed == known {
			g.Errorf("known: %t, and the listing is %+v", known, listings)
		}
	}
}

func volumesOutliveInstances(g *guest) {
	g.config.Machine.Volumes = []kits.Volume{{Path: "/data"}, {Path: "/scratch", Tmpfs: true, Size: 1 << 20}}
	g.create()
	g.expect(`echo kept >/data/file && echo lost >/scratch/file && cd /data && mkdir -p "$(printf 'caf\351/b/c')" && chmod 0 caf*/b caf*`, "0")
	g.expect("head -c 2000000 /dev/zero >/scratch/big", "1")
	g.must(g.driver.Remove(g.Context(), g.ref))
	g.create()
	g.expect("cat /data/file; ls /scratch", "0 kept")
	g.must(g.driver.Remove(g.Context(), g.ref))
	g.must(g.driver.RemoveStorage(g.Context(), g.config.Owner.Storage))
	g.create()
	g.expect("ls /data", "0")
}

func workspacesKeepTheirModes(g *guest) {
	shared := g.config.Owner.Project
	sealed, more := filepath.Join(shared, "docs", "sealed"), " && ! mv docs moved"
	if g.capabilities.Refuses[drivers.FeatureNestedReadOnly] != "" {
		sealed, more = filepath.Join(g.folder(), "a b"), ""
	}
	g.must(errors.Join(os.MkdirAll(sealed, 0o755), os.WriteFile(filepath.Join(sealed, "file"), []byte("read"), 0o644)))
	g.config.Machine.Workspaces = []spec.Workspace{{Path: shared, Mode: spec.ReadWrite, Private: []string{"deps"}}, {Path: sealed, Mode: spec.ReadOnly}}
	g.create()
	for _, user := range []kits.User{kits.Agent, kits.Root} {
		script := "echo $USER >>new && echo own >deps/file && ln -sf new link && " + `cat "$SEALED" && ! touch "$SEALED"` + more
		g.same(string(user), g.exec(script, drivers.Command{Dir: shared, User: user, Env: map[string]string{"SEALED": sealed + "/file"}}), "0 read")
	}
	written, err := os.ReadFile(filepath.Join(shared, "new"))
	g.must(err)
	g.same("the shared file", string(written), "agent\nroot\n")
	info, err := os.Stat(filepath.Join(shared, "new"))
	g.must(err)
	target, _ := os.Readlink(filepath.Join(shared, "link"))
	g.same("its mode, and a link to it", fmt.Sprint(info.Mode(), " ", target), "-rw-r--r-- new")
	g.must(errors.Join(os.WriteFile(filepath.Join(shared, "next"), []byte("replaced"), 0o644), os.Rename(filepath.Join(shared, "next"), filepath.Join(shared, "new"))))
	g.same("a file that the host has just replaced", g.exec("cat new", drivers.Command{Dir: shared}), "0 replaced")
	if _, err := os.Stat(filepath.Join(shared, "deps", "file")); err == nil {
		g.Error("a private folder's file is on the host")
	}
}

func linkedSourceIsRefused(g *guest) {
	source := filepath.Join(g.config.Owner.Project, "source")
	g.must(os.Mkdir(source, 0o755))
	g.config.Machine.Workspaces = []spec.Workspace{{Path: source, Mode: spec.ReadWrite}}
	g.create()
	g.must(errors.Join(g.driver.Stop(g.Context(), g.ref), os.Remove(source), os.Symlink(g.folder(), source)))
	if _, err := g.driver.Start(g.Context(), g.ref, g.config); err == nil {
		g.Error("it started with a source that is a link")
	}
	g.expectStatus(g.ref, drivers.Stopped)
}

func rebuildKeepsTheDisk(g *guest) {
	g.create()
	g.expect("echo kept >~/file", "0")
	g.must(g.driver.Stop(g.Context(), g.ref))
	g.config.Machine.Volumes = []kits.Volume{{Path: "/new"}}
	// Each driver is held to the effect that it claims.
	switch g.capabilities.Effect(drivers.FieldVolume) {
	case drivers.Rebuild:
		old := g.ref
		g.config.From = old
		g.create()
		g.must(g.driver.Remove(g.Context(), old))
	case drivers.Recreate:
		if _, err := g.driver.Start(g.Context(), g.ref, g.config); err == nil {
			g.Error("it started without the new volume")
		}
		return
	default:
		var err error
		g.ref, err = g.driver.Start(g.Context(), g.ref, g.config)
		g.must(err)
	}
	g.expect("touch /new/file && cat ~/file", "0 kept")
}

// portsChangeLive needs no server in the image: the guest's end of a host_port is what it publishes.
func portsChangeLive(g *guest) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	g.must(err)
	defer server.Close()
	go func() {
		for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
			question, _ := io.ReadAll(conn)
			fmt.Fprintf(conn, "heard %s", question)
			conn.Close()
		}
	}()
	g.config.Machine.HostPorts = []spec.HostPort{{Name: "back", Host: uint16(server.Addr().(*net.TCPAddr).Port), Guest: 7000}}
	g.create()
	published := g.freePort()
	g.config.Machine.Ports = []kits.Port{{Name: "web", Guest: 7000, Host: published}}
	g.must(g.driver.Update(g.Context(), g.ref, g.config))
	address := fmt.Sprintf("127.0.0.1:%d", published)
	conn, err := net.Dial("tcp", address)
	g.must(err)
	defer conn.Close()
	fmt.Fprint(conn, "this")
	g.must(errors.Join(conn.SetDeadline(time.Now().Add(20*time.Second)), conn.(*net.TCPConn).CloseWrite()))
	answer, err := io.ReadAll(conn)
	g.must(err)
	g.same("the answer after a half-close", string(answer), "heard this")

	g.config.Machine.Ports = nil
	g.must(g.driver.Update(g.Context(), g.ref, g.config))
	if conn, err := net.Dial("tcp", address); err == nil {
		conn.Close()
		g.Error("a port that was taken away still answers")
	}
}

func probeSeesFiles(g *guest) {
	if _, gated := g.driver.(drivers.Gated); gated != g.capabilities.Sees(drivers.SeesConnections) || !g.capabilities.Sees(drivers.SeesGuest) {
		g.Errorf("it claims to observe %q", g.capabilities.Observes)
	}
	g.create()
	g.expect("cd && printf text >file && chmod 640 file && mkfifo pipe && ln -s file link", "0")
	probe := drivers.Probe{Files: []string{"/home/agent/file", "/home/agent/gone", "/home/agent/link", "/home/agent/pipe"}, Services: []string{"never.1"}}
	want := drivers.GuestReport{DeadServices: []string{"never.1"}, Files: map[string]drivers.FileState{
		"/home/agent/file": {Digest: kits.DigestOf([]byte("text")), Mode: 0o640}, "/home/agent/link": {}, "/home/agent/pipe": {},
	}}
	if diff := cmp.Diff(want, g.observe(g.ref, probe).Guest); diff != "" {
		g.Error(diff)
	}
}

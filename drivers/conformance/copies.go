package conformance

import (
	"context"
	"os"
	"path/filepath"

	"acq/drivers"
	"acq/kits"
	"acq/spec"
)

// awkwardFiles makes, in the current folder, what a careless copy would change. describeFiles prints it.
const (
	awkwardFiles = `mkdir -p shut/in && echo text >shut/in/file && ln shut/in/file twin && ln -s /nowhere link && mkfifo pipe &&
		echo x | dd of=holes bs=1 seek=100000000 2>/dev/null && chmod 400 twin && touch -t 200102030405 twin && chmod 500 shut`
	describeFiles = `echo $(stat -c '%a %h' twin shut/in/file) $(stat -c %a shut) $(date -r twin +%Y) $(readlink link) $(stat -c %F pipe) $(cat twin) \
		$(stat -c %s holes) $(($(stat -c %b holes) < 1000))`
	filesDescribed = "0 400 2 400 2 500 2001 /nowhere fifo text 100000002 1"
)

func aCloneIsShownInPlace(g *guest) {
	workspace := spec.Workspace{Path: g.config.Owner.Project, Mode: spec.Cloned, Clone: g.folder()}
	g.must(os.WriteFile(filepath.Join(workspace.Path, ".env"), nil, 0o644))
	g.config.Machine.Workspaces = []spec.Workspace{workspace}
	g.create()
	g.same("the guest's view", g.exec("echo work >new && ls -A", drivers.Command{Dir: workspace.Path}), "0 new")
	written, err := os.ReadFile(filepath.Join(workspace.Clone, "new"))
	g.must(err)
	g.same("the clone's file", string(written), "work\n")
	if _, err := os.Lstat(filepath.Join(workspace.Path, "new")); err == nil {
		g.Error("the guest wrote to the workspace itself")
	}
}

func aSnapshotOutlivesItsSource(g *guest) {
	snapshotter, takes := g.driver.(drivers.Snapshotter)
	if refused := g.capabilities.Snapshots.Refused != ""; refused || !takes {
		if !refused {
			g.Error("the driver takes no snapshots, and does not say why")
		}
		return
	}
	g.config.Machine.Volumes = []kits.Volume{{Path: "/data", Size: 256 << 20}}
	g.create()
	g.expect("for dir in ~ /data; do cd $dir && "+awkwardFiles+" || exit; done", "0")
	snapshot := drivers.Snapshot{ID: randomName()[len("acq-test-"):]}
	remove := func() { g.must(snapshotter.RemoveSnapshot(context.Background(), snapshot.ID)) }
	g.Cleanup(remove)
	g.must(g.driver.Stop(g.Context(), g.ref))
	g.must(snapshotter.Snapshot(g.Context(), g.ref, snapshot))
	g.config.Snapshot = snapshot
	for _, last := range []bool{false, true} {
		g.must(g.driver.Remove(g.Context(), g.ref))
		g.must(g.driver.RemoveStorage(g.Context(), g.config.Owner.Storage))
		g.config.Owner.Storage = randomName()
		g.create()
		if last {
			remove()
		}
		for _, dir := range []string{kits.AgentHome, "/data"} {
			g.same(dir, g.exec(describeFiles+" && rm link", drivers.Command{Dir: dir}), filesDescribed)
		}
	}
}

func keptPathsAreCopied(g *guest) {
	if !g.capabilities.CopiesKept {
		return
	}
	g.create()
	g.expect("mkdir -p ~/a/kept && touch ~/a/lost && cd ~/a/kept && "+awkwardFiles, "0")
	g.must(g.driver.Stop(g.Context(), g.ref))
	g.config.From, g.config.Keep = g.ref, []string{"/home/agent/a/kept", "/home/agent/a/kept/shut", "/home/agent/absent"}
	g.create()
	g.expect("cd ~/a/kept && touch ../new && ! ls ../lost && "+describeFiles, filesDescribed)
}

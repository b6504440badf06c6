//go:build linux

package main

import (
	"fmt"
	"strings"

	"acq/testdata/bench/rig"
)

// kit times a kit of 5,000 files of 2 kB, in 100 folders.
func (b *bench) kit() error {
	var spec strings.Builder
	spec.WriteString("schemaVersion: hybrid/v1\nkind: mixin\nname: many\ndisplayName: Many\ndescription: Many files.\nfiles:\n")
	var setUp []rig.Task
	for i := range 5000 {
		name := fmt.Sprintf("%d/%d", i/50, i)
		fmt.Fprintf(&spec, "  - {path: /home/agent/many/%s, mode: \"0644\", source: files/%[1]s}\n", name)
		setUp = append(setUp, b.Write("kit/many/files/"+name, strings.Repeat(fmt.Sprintf("%04d\n", i), 400)))
	}
	lap := func(before, timed string) rig.Lap { return b.lap("kit", before, timed) }
	copying := lap(`"$@" exec bench rm -rf /tmp/files; sync`, `"$@" cp many/files bench:/tmp`)
	return rig.InTurn(
		rig.InTurn(setUp...), b.Write("kit/many/spec.yaml", spec.String()),
		b.Write("kit/sandbox.hcl", "kit \"many\" {\nsource = \"./many\"\n}\nsandbox \"box\" {\ndriver = \"local\"\nkits = [kit.many]\n}\n"),
		b.compare("A KIT OF 5,000 FILES", 3,
			race{"apply, creating", "podman cp", lap(destroy+"; sync", apply), copying, 1},
			race{"empty plan", "sha256sum of both copies", lap("", plan), lap("", "find many/files many/files -type f -exec sha256sum {} +"), 3},
			race{"heal of one file", "podman cp", lap("acq exec box -- rm /home/agent/many/7/350; sync", apply), copying, 1},
			race{"heal of all", "podman cp", lap("acq exec box -- rm -r /home/agent/many; sync", apply), copying, 1},
			race{"exec true", "podman exec", lap("", "acq exec box -- true"), lap("", `"$@" exec bench true`), 0.5},
		),
		b.Shell("kit", destroy),
	)()
}

// workspace times a repository of 100,000 files of 600 bytes, in 10,000 folders.
func (b *bench) workspace() error {
	var history strings.Builder
	history.WriteString("commit refs/heads/main\ncommitter Bench <bench@example.org> 1700000000 +0000\ndata 0\n")
	for i := range 100_000 {
		fmt.Fprintf(&history, "M 644 inline %d/%d/%d\ndata 600\n%s\n", i/1000, i/10%100, i, strings.Repeat(fmt.Sprintf("%05d\n", i), 100))
	}
	both := func(name, script string, atMost float64) race {
		return race{"rw: " + name, "with no files", b.lap("large", "sync", script), b.lap("empty", "sync", script), atMost}
	}
	lap := func(timed string) rig.Lap { return b.lap("large", "sync", timed) }
	const shared, cloned = "workspace {\npath = \".\"\n}", "workspace {\npath = \".\"\nmode = \"clone\"\n}"
	return rig.InTurn(
		b.Write("history", history.String()), b.declare("large", shared), b.declare("empty", shared),
		b.Shell(".", "git init -q empty; cd large; git init -q -b main; git fast-import --quiet <../history; git reset -q --hard"),
		b.compare("A WORKSPACE OF 100,000 FILES", 5,
			both("apply, creating", apply, 2),
			race{"rw: empty plan", "with no files", b.lap("large", "sleep 0.5", plan), b.lap("empty", "", plan), 2},
			both("destroy", destroy, 2),
		),
		b.declare("large", cloned),
		b.compare("", 1,
			race{"clone: apply, creating", "git clone; sync", lap(apply), lap("git clone -q . ../peer; sync"), 2},
			race{"clone: empty plan", "git status", lap(plan), lap("git -C ../peer status"), 1},
			race{"clone: destroy", "hashing all; rm -r", lap(destroy), lap("git -C ../peer ls-files | git -C ../peer hash-object --stdin-paths; rm -rf ../peer"), 1.5},
		),
	)()
}

//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"acq/kits/program"
	"acq/testdata/bench/rig"
)

// streams times 1 GB on its way into and out of a sandbox, and checks that all of it arrives.
func (b *bench) streams() error {
	const whole = ` = 1073741824`
	lap := func(before, timed string) rig.Lap { return b.lap("streams", before, timed) }
	const sink = `busybox dd of=/dev/null bs=1M iflag=fullblock <file 2>&1 | grep -x '1024+0 records in'`
	const copied = "; test $(wc -c <copy)" + whole
	return rig.InTurn(
		b.declare("streams", ""), b.Shell("streams", "head -c 1G /dev/urandom >file; "+apply),
		b.compare("1 GB THROUGH", 3,
			race{"exec, in", "podman exec -i", lap("", "acq exec box -- "+sink), lap("", `"$@" exec -i bench `+sink), 1},
			race{"cp, in", "podman cp", lap("acq exec box -- rm -f /tmp/file; sync", "acq cp file box:/tmp"), lap(`"$@" exec bench rm -f /tmp/file; sync`, `"$@" cp file bench:/tmp`), 1},
			race{"exec, out", "podman exec", lap("sync", "test $(acq exec box -- busybox cat /tmp/file | wc -c)"+whole), lap("", `test $("$@" exec bench cat /tmp/file | wc -c)`+whole), 1},
			race{"cp, out", "podman cp", lap("rm -f copy; sync", "acq cp box:/tmp/file copy"+copied), lap("rm copy; sync", `"$@" cp bench:/tmp/file copy`+copied), 1},
		),
		b.Shell("streams", `rm file copy; "$@" exec bench rm /tmp/file; `+destroy),
	)()
}

// build times `go build` of acq, with an empty cache and no network, in a writable workspace and on the host.
func (b *bench) build() error {
	source, err := os.Getwd()
	if err != nil {
		return err
	}
	found, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output()
	if err != nil {
		return err
	}
	root, modules, _ := strings.Cut(strings.TrimSpace(string(found)), "\n")
	workspaces := "workspace {\npath = \".\"\n}"
	if !strings.HasPrefix(root, "/usr/") {
		workspaces += fmt.Sprintf("\nworkspace {\npath = %q\nmode = \"ro\"\n}", root)
	}
	// $0 is the source folder. A copy of it holds its modules too, so that it needs nothing more.
	const copySource = `git -C "$0" ls-files -z | tar -cf - -C "$0" --null -T - | tar -xf -; git init -q; GOPROXY=off GOMODCACHE=$1 go mod vendor`
	lap := func(where string) rig.Lap {
		offline := where + " env CGO_ENABLED=0 GOPROXY=off " + program.Quote(root+"/bin/go")
		return b.lap("build", offline+" clean -cache; rm -f built; sync", offline+" build -buildvcs=false -o built ./cmd/acq")
	}
	return rig.InTurn(
		b.declare("build", workspaces), b.Command("build", "sh", "-ec", copySource, source, modules), b.Shell("build", "acq trust; "+apply),
		b.compare("A BUILD", 1, race{"go build of acq", "on the host", lap("acq exec box --"), lap(""), 1.05}),
		b.Shell("build", destroy),
	)()
}

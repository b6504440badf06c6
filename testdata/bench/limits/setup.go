//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"acq/drivers/images/imagetest"
)

// An input is a project, and the command to measure in it.
type input struct {
	// files are by their path in the project. DIR in sandbox.hcl stands for its folder, and IMAGE for an image of layer.
	files map[string]string
	// prepare is a shell script that is run first.
	prepare string
	// layer and tarball are served by the image registry and the npm registry.
	layer, tarball []byte
	command        string
}

type outcome struct {
	status       int
	output       string
	cpu, elapsed time.Duration
	megabytes    float64
}

// A bench is a temporary folder, an image registry and an npm registry.
type bench struct {
	acq, dir string
	images   *imagetest.Registry
	npm      *httptest.Server
	tarball  atomic.Pointer[[]byte]
}

func setUp(acq string) (b *bench, err error) {
	b = &bench{}
	b.npm = httptest.NewServer(b)
	if b.dir, err = os.MkdirTemp("", "acq-bench"); err != nil {
		return b, err
	}
	if b.acq, err = filepath.Abs(acq); err == nil {
		b.images, err = imagetest.Start(filepath.Join(b.dir, "registry"), "")
	}
	return b, err
}

func (b *bench) tearDown() {
	if b.npm.Close(); b.images != nil {
		b.images.Close()
	}
	_ = os.RemoveAll(b.dir) // It is in the temporary folder.
}

// ServeHTTP has the one tarball as every package.
func (b *bench) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tarball := *b.tarball.Load()
	if strings.HasSuffix(r.URL.Path, ".tgz") {
		_, _ = w.Write(tarball) // acq reports a download that fails.
		return
	}
	sum := sha512.Sum512(tarball)
	fmt.Fprintf(w, `{"version": "1.0.0", "dist": {"integrity": "sha512-%s"}}`, base64.StdEncoding.EncodeToString(sum[:]))
}

func (b *bench) try(build func() input) (got outcome, err error) {
	in := build()
	dir := filepath.Join(b.dir, "try", "project")
	defer os.RemoveAll(filepath.Dir(dir))
	const image = "bomb:1"
	if b.tarball.Store(&in.tarball); in.layer != nil {
		err = b.images.Push(image, imagetest.Image(nil, in.layer))
	}
	in.files["sandbox.hcl"] = strings.NewReplacer("DIR", dir, "IMAGE", b.images.Host+"/"+image).Replace(in.files["sandbox.hcl"])
	for name, text := range in.files {
		path := filepath.Join(dir, name)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	if prepared := b.run(dir, "sh", "-ec", in.prepare); err != nil || prepared.status != 0 {
		return got, errors.Join(err, errors.New(prepared.output))
	}
	if strings.HasPrefix(in.command, "apply") {
		defer b.run(dir, b.acq, "destroy", "--auto-approve")
	}
	return b.run(dir, append([]string{b.acq}, strings.Fields(in.command)...)...), nil
}

func (b *bench) accept(build func() input) (outcome, error) {
	got, err := b.try(build)
	if err == nil && got.status != 0 {
		err = fmt.Errorf("it was refused: %.500s", got.output)
	}
	return got, err
}

// run counts what the command's children use, too.
func (b *bench) run(dir string, argv ...string) outcome {
	// A child's peak memory starts at its parent's, so that is made small and its peak is reset.
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // Without it, the figures are too high.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir, command.WaitDelay = dir, time.Second
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(dir, "../home"), "ACQ=" + b.acq, "NPM_CONFIG_REGISTRY=" + b.npm.URL,
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.org", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.org",
	}
	start := time.Now()
	output, err := command.CombinedOutput()
	state := command.ProcessState
	if state == nil {
		return outcome{status: -1, output: err.Error()}
	}
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
	return outcome{state.ExitCode(), string(output), state.UserTime() + state.SystemTime(), time.Since(start), peak}
}

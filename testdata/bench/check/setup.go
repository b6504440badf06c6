//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

const (
	repositories = 4
	kitsEach     = 6
	// latency is added to each of the three requests of a fetch.
	latency = 300 * time.Millisecond
)

const kit = `schemaVersion: hybrid/v1
kind: mixin
name: tool
displayName: Tool
description: Installs a tool.
caps:
  network:
    allow: [tool.example.org]
files:
  - path: /home/agent/.toolrc
    mode: "0644"
    content: settings
`

// usual follows two git kits. It has the default tier, and so that tier's hosts in its lockfile.
const usual = `kit "own" {
  source = "./kit"
}
secret "github" {}
sandbox "box" {
  for_each = toset(["dev", "review", "docs"])
  image    = "registry.example.org/agent@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
  allow    = ["docs.example.org", "*.example.com"]
  kits     = [kit.r0k0, kit.r0k1, kit.own]
  secrets  = [secret.github]
  workspace {
    path = "."
  }
  port "web" {
    guest = 8080
  }
}
`

const resources = `resource "terraform_data" "box" {
  for_each = toset(["dev", "review", "docs"])
  input    = each.key
}
`

// A bench is a temporary folder, and a git server for the repositories in it.
type bench struct {
	acq, dir string
	server   *httptest.Server
	slow     atomic.Bool
	fetches  atomic.Int32
}

func setUp(acq string) (b *bench, err error) {
	b = &bench{}
	b.server = httptest.NewTLSServer(b)
	if b.dir, err = os.MkdirTemp("", "acq-bench"); err != nil {
		return b, err
	}
	b.acq, err = filepath.Abs(acq)
	file := func(name, text string) {
		path := filepath.Join(b.dir, name)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	const commit = "git init -q -b main; git add .; git -c user.name=a -c user.email=a@example.org commit -qm First; git tag v1"
	var blocks []string
	for r := range repositories {
		for k := range kitsEach {
			file(fmt.Sprintf("r%d/k%d/spec.yaml", r, k), kit)
			blocks = append(blocks, fmt.Sprintf("kit \"r%dk%d\" {\n  source = \"git+%s/r%[1]d/.git#ref=%[4]s&dir=k%[2]d\"\n}\n", r, k, b.server.URL, []string{"main", "v1"}[k%2]))
		}
		err = cmp.Or(err, b.run(fmt.Sprintf("r%d", r), "sh", "-ec", commit))
	}
	file("many/sandbox.hcl", strings.Join(blocks, ""))
	file("one/sandbox.hcl", strings.Join(blocks[:kitsEach], ""))
	file("usual/sandbox.hcl", blocks[0]+blocks[1]+usual)
	file("usual/kit/spec.yaml", kit)
	file("tofu/main.tf", resources)
	return b, errors.Join(err, b.run("usual", b.acq, "lock"), b.run("usual", "sh", "-ec", commit), b.run("tofu", "tofu", "init"))
}

func (b *bench) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/info/refs") {
		b.fetches.Add(1)
	}
	if b.slow.Load() {
		time.Sleep(latency)
	}
	git, _ := exec.LookPath("git") // The repositories were made with it.
	(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + b.dir, "GIT_HTTP_EXPORT_ALL=1"}}).ServeHTTP(w, r)
}

func (b *bench) tearDown() {
	b.server.Close()
	_ = os.RemoveAll(b.dir) // It is in the temporary folder.
}

func (b *bench) run(dir string, argv ...string) error {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = filepath.Join(b.dir, dir)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(b.dir, "home"), "GIT_SSL_NO_VERIFY=1"}
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%v in %s: %w\n%s", argv, dir, err, output)
	}
	return err
}

//go:build linux && agents

package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"acq/drivers/local"
	"acq/kits"
	"acq/spec"
	"acq/spec/npm"
	"acq/spec/project"
)

// downloadsVariable names the folder with the cache and a lockfile for each agent. It is set once the test is off the network.
const downloadsVariable = "ACQ_TEST_DOWNLOADS"

// TestRealAgents downloads the newest of each agent, and then runs them in a network namespace where only the test's model answers.
func TestRealAgents(t *testing.T) {
	if os.Getenv(downloadsVariable) == "" {
		offline(t, downloadAgents(t))
		return
	}
	if output, err := exec.CommandContext(t.Context(), "ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	files, err := filepath.Glob(repository + "/testdata/agents/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	commands := scriptCommands()
	commands["model"], commands["project"], commands["terminal"], commands["see"], commands["type"] = serveModel, agentProject, openTerminal, see, typeKeys
	runScripts(t, local.Name, files, commands)
}

func downloadAgents(t *testing.T) string {
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "acq-test-agents")
	if err = cmp.Or(err, os.MkdirAll(dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	for _, agent := range spec.Agents() {
		if agent.NPM == nil {
			continue
		}
		folder := t.TempDir()
		if err := os.WriteFile(folder+"/"+project.FileName, fmt.Appendf(nil, "sandbox \"dev\" {\n agent = %q\n}\n", agent.Name), 0o644); err != nil {
			t.Fatal(err)
		}
		loaded, err := project.Load(t.Context(), project.Options{Dir: folder, Version: version, Environ: os.Environ(), CacheDir: dir})
		if err != nil {
			t.Fatal(err)
		}
		platform := map[string]kits.Platform{"amd64": kits.X64, "arm64": kits.ARM64}[runtime.GOARCH]
		archive, err := npm.Open(t.Context(), os.Environ(), loaded.Sandboxes[0].Setup.Package(), platform, func(text string) { t.Log(text) })
		if err = cmp.Or(err, loaded.WriteLock()); err != nil {
			t.Fatal(err)
		}
		archive.Close()
		lock, err := os.ReadFile(folder + "/" + project.LockFileName)
		if err = cmp.Or(err, os.WriteFile(dir+"/"+agent.Name+".lock.hcl", lock, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func offline(t *testing.T, downloads string) {
	again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run", "^TestRealAgents$/"+afterSlash(flag.Lookup("test.run").Value.String()), fmt.Sprint("-test.v=", testing.Verbose()),
		"-test.parallel", flag.Lookup("test.parallel").Value.String())
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), downloadsVariable+"="+downloads), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		again.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}, GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		}
	}
	if err := again.Run(); err != nil {
		t.Fatal(err)
	}
}

func afterSlash(pattern string) string {
	_, rest, _ := strings.Cut(pattern, "/")
	return rest
}

// project AGENT SECRET applies a sandbox, dev, whose kit has a context, and whose secret is stored as "real-key".
func agentProject(ts *testscript.TestScript, _ bool, args []string) {
	downloads := os.Getenv(downloadsVariable)
	ts.Setenv("ACQ_CACHE_DIR", downloads)
	ts.Check(os.MkdirAll(ts.MkAbs("kit"), 0o755))
	for name, text := range map[string]string{
		project.LockFileName: ts.ReadFile(downloads + "/" + args[0] + ".lock.hcl"),
		project.FileName: fmt.Sprintf(`kit "team" { source = "./kit" }
secret %q {}
secret "trusted" {
  env   = "UNUSED" # The guest trusts the test's certificates only for a secret's hosts.
  hosts = ["platform.claude.com"]
}
sandbox "dev" {
  agent   = %q
  tier    = "strict"
  kits    = [kit.team]
  secrets = [secret.%[1]s, secret.trusted]
  workspace {}
}
`, args[1], args[0]),
		"kit/spec.yaml": "{schemaVersion: hybrid/v1, kind: mixin, name: team, displayName: T, description: T, agentContext: 'Say \"team-context\".'}\n",
	} {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o644))
	}
	ts.Check(ts.Exec("sh", "-c", `git init -q && echo real-key | acq secret set -g "$0" && echo unused | acq secret set -g trusted && acq trust && acq apply --auto-approve --locked`, args[1]))
}

func tmux(ts *testscript.TestScript, args ...string) (string, error) {
	output, err := exec.Command("tmux", append([]string{"-S", ts.Getenv("HOME") + "/tmux"}, args...)...).Output() //nolint:noctx // It also runs after the script.
	return string(output), err
}

// terminal COMMAND… runs a command in a new terminal, which the next commands look at.
func openTerminal(ts *testscript.TestScript, _ bool, args []string) {
	ts.Defer(func() { _, _ = tmux(ts, "kill-server") })
	ts.Check(ts.Exec("tmux", append([]string{"-u", "-S", ts.Getenv("HOME") + "/tmux", "new-session", "-d", "-x", "160", "-y", "50", "sh", "-c", `"$@"; echo ended with $?; exec cat`, "sh"}, args...)...))
}

// see PATTERN waits until the terminal shows it, and has settled enough to take keys.
func see(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		screen, err := tmux(ts, "capture-pane", "-p")
		ts.Check(err)
		if pattern.MatchString(screen) {
			time.Sleep(time.Second)
			return
		} else if time.Now().After(deadline) || strings.Contains(screen, "ended with") {
			ts.Fatalf("the terminal shows:\n%s", screen)
		}
	}
}

// type KEY… types slowly, since agents take quick keys for a paste.
func typeKeys(ts *testscript.TestScript, _ bool, args []string) {
	for _, key := range args {
		_, err := tmux(ts, "send-keys", key)
		ts.Check(err)
		time.Sleep(700 * time.Millisecond)
	}
}

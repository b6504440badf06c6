//go:build linux

package standin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"go.yaml.in/yaml/v4"

	"acq/drivers"
	"acq/kits"
	"acq/kits/tree"
)

// kit is the part of the second kit format that the stand-in takes. Any other key is an error.
type kit struct {
	SchemaVersion string `yaml:"schemaVersion"`
	Kind, Name    string
	Security      struct{ Privileged bool }
	Sandbox       struct {
		Image      string
		Entrypoint []string
	}
	Environment struct{ Variables map[string]string }
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("^(" + pattern + ")$").MatchString(text)
}

func readKit(dir string) (k kit, err error) {
	data, err := os.ReadFile(filepath.Join(dir, "spec.yaml"))
	if err != nil {
		return k, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&k); err != nil {
		return k, err
	}
	if k.SchemaVersion != "2" || k.Kind != "sandbox" || !matches("[a-z0-9-]{1,64}", k.Name) || !matches(`[^/]+[.:][^/]+/.+`, k.Sandbox.Image) {
		return k, fmt.Errorf("invalid kit: %+v", k)
	}
	return k, nil
}

func create(c call) (err error) {
	id := make([]byte, 16)
	_, _ = rand.Read(id)
	b := &sandbox{Name: c.text("name"), ID: fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])}
	for flag, pattern := range map[string]string{
		"name": `[a-zA-Z0-9][a-zA-Z0-9.-]{0,61}[a-zA-Z0-9]`, "cpus": `\d*`, "memory": `(\d+[mg])?`,
		"pull": "|always|missing|never", "skills": "|off|readonly|readwrite", "static-mcp": "|none",
	} {
		if !matches(pattern, c.text(flag)) {
			return fmt.Errorf("invalid --%s %q", flag, c.text(flag))
		}
	}
	if size, err := strconv.Atoi(strings.TrimSuffix(c.text("memory"), "m")); err == nil && size < 512 {
		return errors.New("the minimum of --memory is 512 MiB")
	}
	if b.Kit, err = readKit(c.args[0]); err != nil {
		return err
	}
	if len(c.args) > 1 {
		b.Workspace = c.args[1]
		if _, err := os.Stat(b.Workspace); err != nil {
			return err
		}
	}
	for fault("slow-pull") {
		time.Sleep(20 * time.Millisecond)
	}
	if c.text("skills") != "off" {
		b.Mounts = []mount{{path("skills"), "/home/agent/.agents/skills", true}}
	}
	err = change(func(s *state) error {
		if _, err := s.find(b.Name); err == nil {
			return fmt.Errorf("sandbox '%s' already exists", b.Name)
		}
		if !s.Initialized {
			return errNoPolicy
		}
		s.Sandboxes = append(s.Sandboxes, b)
		return errors.Join(os.MkdirAll(path("skills"), 0o700), os.MkdirAll(b.file(""), 0o700), s.addRules("deny", b.Name, c.list("deny-network")))
	})
	if err != nil {
		return err
	}
	return b.join()
}

func (b *sandbox) file(name string) string { return path("sandboxes", b.ID, name) }

// join starts a stopped sandbox, and gives it the caller's ssh-agent.
func (b *sandbox) join() error {
	s, err := load()
	if agent := cmp.Or(s.Settings["ssh.agentSocketPath"], os.Getenv("SSH_AUTH_SOCK")); err == nil {
		lock := flock.New(b.file("joining"))
		err = lock.Lock()
		defer lock.Close()
		disabled, running := s.Settings["ssh.agentForwardingEnabled"] == "false", b.running()
		if agent != "" || disabled || !running {
			_ = os.Remove(b.file("agent"))
		}
		if agent != "" && !disabled {
			err = errors.Join(err, os.Symlink(agent, b.file("agent")))
		}
		if err == nil && !running {
			err = b.boot()
			fmt.Println("Sandbox", b.Name, "has started")
		}
	}
	return err
}

type row struct {
	Name       string   `json:"name"`
	ID         string   `json:"id,omitempty"`
	Agent      string   `json:"agent"`
	Status     string   `json:"status,omitempty"`
	State      string   `json:"state,omitempty"`
	Workspaces []string `json:"workspaces,omitempty"`
	Mounts     []mount  `json:"runtime_mounts,omitempty"`
}

func (b *sandbox) row() row {
	r := row{Name: b.Name, ID: b.ID, Agent: b.Kit.Name, Status: "stopped", Workspaces: strings.Fields(b.Workspace), Mounts: b.Mounts}
	switch {
	case fault("unresponsive"):
		r.Status = "unresponsive"
	case b.running():
		r.Status = "running"
	}
	return r
}

func listSandboxes(c call) error {
	s, err := load()
	if err = errors.Join(err, c.needs("json")); err != nil {
		return err
	}
	rows := []row{}
	for _, b := range s.Sandboxes {
		rows = append(rows, b.row())
	}
	return show(rows)
}

func inspect(c call) error {
	b, err := lookUp(c.args[0])
	if err = errors.Join(err, c.needs("json")); err != nil {
		return err
	}
	r := b.row()
	if r.State, r.Status = r.Status, ""; !since("0.53.0") {
		r.ID = ""
	}
	return show(r)
}

func execute(c call) error {
	status, err := runInGuest(c)
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		status = 125
	}
	return exitStatus(status)
}

func runInGuest(c call) (int, error) {
	b, err := lookUp(c.args[0])
	if err != nil {
		return 0, err
	}
	client := flock.New(b.file("clients"))
	defer client.Close()
	if err := errors.Join(client.RLock(), b.join()); err != nil {
		return 0, err
	}
	command := drivers.Command{
		Argv: c.args[1:], User: kits.User(cmp.Or(c.text("user"), "agent")), Dir: cmp.Or(c.text("workdir"), b.Workspace),
		Stdout: os.Stdout, Stderr: os.Stderr, Env: b.environment(),
	}
	if c.has("interactive") {
		command.Stdin = os.Stdin
	}
	guest, ref, err := b.guest()
	if err != nil {
		return 0, err
	}
	return guest.Exec(context.Background(), ref, command)
}

func parseMount(text string) (mount, error) {
	parts := strings.Split(text, ":")
	m := mount{Host: parts[0], Target: parts[min(1, len(parts)-1)], ReadOnly: len(parts) == 3 && parts[2] == "ro"}
	if !filepath.IsAbs(m.Host) || !filepath.IsAbs(m.Target) || len(parts) > 2 && !matches("ro|rw", strings.Join(parts[2:], ":")) {
		return m, fmt.Errorf("invalid mount %q", text)
	}
	return m, nil
}

func addMount(c call) error {
	m, err := parseMount(c.args[1])
	return change(func(s *state) error {
		b, findErr := s.find(c.args[0])
		switch err = errors.Join(err, findErr); {
		case err != nil:
			return err
		case !b.running():
			return errors.New("the sandbox is not running")
		case slices.Contains(b.Mounts, m):
			return nil
		case slices.ContainsFunc(b.Mounts, func(other mount) bool { return other.Target == m.Target }):
			return fmt.Errorf("%s is already mounted", m.Target)
		}
		b.Mounts = append(b.Mounts, m)
		return b.ask("attach", m.Host, m.Target, strconv.FormatBool(m.ReadOnly))
	})
}

func removeMount(c call) error {
	m, err := parseMount(c.args[1])
	return change(func(s *state) error {
		b, findErr := s.find(c.args[0])
		if err = errors.Join(err, findErr); err != nil {
			return err
		}
		i := slices.IndexFunc(b.Mounts, func(other mount) bool { return other.Host == m.Host && other.Target == m.Target })
		if i < 0 {
			return fmt.Errorf("%s is neither mounted nor saved", m.Target)
		}
		if b.Mounts = slices.Delete(b.Mounts, i, i+1); b.running() {
			return b.ask("umount", "-l", m.Target)
		}
		return nil
	})
}

func stop(c call) error {
	b, err := lookUp(c.args[0])
	if err != nil {
		return err
	}
	return b.halt()
}

func remove(c call) error {
	b, err := lookUp(c.args[0])
	if err = errors.Join(err, c.needs("force")); err != nil {
		return err
	}
	return errors.Join(b.halt(), tree.Remove(b.file("")), change(func(s *state) error {
		s.Sandboxes = slices.DeleteFunc(s.Sandboxes, func(other *sandbox) bool { return other.ID == b.ID })
		s.Secrets = slices.DeleteFunc(s.Secrets, func(held secret) bool { return held.Scope == b.Name })
		s.Rules = slices.DeleteFunc(s.Rules, func(r rule) bool { return r.Scope == scopeOf(b.Name) })
		return nil
	}))
}

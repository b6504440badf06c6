package flagspec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"acq/kits"
	"acq/spec"
	"acq/spec/hostpath"
	"acq/spec/project"
	"acq/state/record"
)

func TestName(t *testing.T) {
	for folder, want := range map[string]string{
		"/src/My App (2)": "codex-my-app-2", "/src/.dot_files": "codex-dot-files", "/src/日本": "codex-workspace",
		"/src/" + strings.Repeat("a", 56) + "-b": "codex-" + strings.Repeat("a", 56),
	} {
		if got := Name("codex", folder); got != want || !IsNameIn(got, folder) {
			t.Errorf("%s: got %q, want %q", folder, got, want)
		}
	}
}

func TestPathsAndNamesStayText(t *testing.T) {
	dir := hostpath.Real(t.TempDir())
	flags := &record.Flags{Agent: spec.Shell, Secrets: []spec.Secret{{Name: "1password", Env: "KEY", Hosts: spec.BalancedHosts()[:1]}}}
	var want []spec.Workspace
	for _, name := range []string{`${path.project}`, `%{if true}"x`, `~`, `a\b`, "catalog:paseo"} {
		path := filepath.Join(dir, name)
		if err := os.Mkdir(path, 0o755); err != nil {
			t.Skip(err)
		}
		flags.Workspaces, want = append(flags.Workspaces, record.Workspace{Path: Relative(dir, path)}), append(want, spec.Workspace{Path: path, Mode: spec.ReadWrite})
	}
	file, err := project.Load(t.Context(), project.Options{Dir: dir, Files: map[string][]byte{project.FileName: Text("box", flags)}})
	if err != nil {
		t.Fatal(err)
	}
	machine := file.Sandboxes[0].Machine
	if diff := cmp.Diff(want, machine.Workspaces); diff != "" || machine.Secrets[0].Name != "1password" {
		t.Errorf("%s\n%v", diff, machine.Secrets)
	}
	if err := Check(dir, &record.Flags{Workspaces: []record.Workspace{{Path: "./cafe\u0301"}}}); err == nil {
		t.Error("a path that HCL would respell was accepted")
	}
}

func TestKitsKeepTheirNames(t *testing.T) {
	got := labels([]string{"catalog:paseo", "git+https://example.org/team/My.Kit.git#ref=v1&dir=.", "./kits/paseo", "/srv/2fa", "."})
	if diff := cmp.Diff([]string{"paseo", "my-kit", "paseo-2", "2fa", "kit"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestPublish(t *testing.T) {
	got, err := Publish([]kits.Port{{Name: "80", Guest: 80, Host: 1}}, []string{"127.0.0.1:8080:80/tcp", "443", ""})
	if diff := cmp.Diff([]kits.Port{{Name: "80", Guest: 80, Host: 8080}, {Name: "443", Guest: 443}}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
	for _, mapping := range []string{"0:80", "80:", "70000:80", "1:2:3", "0.0.0.0:80:80", "53:53/udp", "web"} {
		if _, err := Publish(nil, []string{mapping}); err == nil {
			t.Errorf("%s was accepted", mapping)
		}
	}
}

package project_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"acq/spec"
	"acq/spec/project"
)

// A fixture is a project in a folder of its own, beside a home and a cache.
type fixture struct {
	testing.TB
	project.Options
	root string
}

func newFixture(t testing.TB, source string) *fixture {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	home := filepath.Join(root, "home")
	f := &fixture{TB: t, root: root, Options: project.Options{
		Dir: filepath.Join(root, "project"), Version: "0.1.0", Home: home, CacheDir: filepath.Join(home, "cache"),
		Reserved: []string{filepath.Join(home, "cache"), filepath.Join(home, "state", "acq")},
		Environ: []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1",
			"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.org", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.org",
		},
	}}
	f.write("../home/notes/plans.txt", "")
	f.write(project.FileName, source)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// path and the other helpers take paths relative to the project.
func (f *fixture) path(name string) string { return filepath.Join(f.Dir, name) }

func (f *fixture) write(name, content string) {
	f.Helper()
	f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	f.must(os.WriteFile(f.path(name), []byte(content), 0o644))
}

func (f *fixture) lockText() string {
	f.Helper()
	content, err := os.ReadFile(f.path(project.LockFileName))
	f.must(err)
	return string(content)
}

func (f *fixture) git(dir string, args ...string) string {
	f.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = f.path(dir), f.Environ
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// commit records all that is in dir, and returns the commit.
func (f *fixture) commit(dir string) string {
	f.Helper()
	f.git(dir, "init", "-q", "-b", "main")
	f.git(dir, "add", "-A")
	f.git(dir, "commit", "-q", "--allow-empty", "-m", "change")
	return f.git(dir, "rev-parse", "HEAD")
}

func (f *fixture) load() *project.Project {
	f.Helper()
	loaded, err := project.Load(f.Context(), f.Options)
	f.must(err)
	return loaded
}

func (f *fixture) only() spec.Sandbox {
	f.Helper()
	sandboxes := f.load().Sandboxes
	if len(sandboxes) != 1 {
		f.Fatalf("got %d sandboxes, want 1", len(sandboxes))
	}
	return sandboxes[0]
}

// refuses checks that loading fails with diagnostics that hold each text.
func (f *fixture) refuses(texts ...string) {
	f.Helper()
	report := f.diagnostics().Error()
	for _, text := range texts {
		if !strings.Contains(report, text) {
			f.Errorf("the error lacks %q:\n%s", text, report)
		}
	}
}

func (f *fixture) diagnostics() *project.Diagnostics {
	f.Helper()
	_, err := project.Load(f.Context(), f.Options)
	diagnostics, ok := errors.AsType[*project.Diagnostics](err)
	if !ok {
		f.Fatalf("got %v, want diagnostics", err)
	}
	return diagnostics
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func names(p *project.Project) []string {
	var all []string
	for _, sandbox := range p.Sandboxes {
		all = append(all, sandbox.Name)
	}
	return all
}

// kitSpec returns a valid spec.yaml with more fields.
func kitSpec(name, more string) string {
	return "schemaVersion: hybrid/v1\nkind: mixin\nname: " + name + "\ndisplayName: A kit\ndescription: For a test\n" + more
}

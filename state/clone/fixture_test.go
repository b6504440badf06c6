//go:build unix

package clone

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"acq/spec/hostpath"
)

// A fixture is a user with a checkout, its origin, and a clone that is yet to be made.
type fixture struct {
	*testing.T
	Clone
	top string
}

// standIn does for "acq exec NAME -- git -C DIR …" what a sandbox would, where the clone is at the workspace's path.
const standIn = `acq() { dir=$TREE${6#"$WORKSPACE"}; shift 6; git -C "$dir" "$@"; }
commit() { echo "$1" >"$1"; git add -- "$1"; git commit -qm "$1"; }
`

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	top := hostpath.Real(t.TempDir())
	// The names hold what a shell, a config file and a list of paths each treat specially.
	state := filepath.Join(top, `state's "a:b" #1`)
	f := &fixture{t, Clone{Workspace: filepath.Join(top, "my work"), Tree: filepath.Join(state, "tree"), View: filepath.Join(state, "view")}, top}
	f.Environ = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + top, "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C"}
	f.sh(top, `printf '[user]\nname=Ann\nemail=ann@example.org\n[protocol "file"]\nallow=always\n[init]\ndefaultBranch=main\n[gc]\nauto=0\n[maintenance]\nauto=false\n' >.gitconfig
		git init -q --template= --bare origin.git; git init -q "$WORKSPACE"; cd "$WORKSPACE"
		mkdir dir; echo 1 >dir/file; ln -s a link; echo ignored >.gitignore; git add .; commit a
		git remote add origin "$HOME/origin.git"; git push -qu origin main`)
	return f
}

func (f *fixture) try(dir, script string) (string, error) {
	cmd := exec.CommandContext(f.Context(), "sh", "-ec", standIn+script)
	cmd.Dir, cmd.Env = dir, append([]string{"TREE=" + f.Tree, "VIEW=" + f.View, "WORKSPACE=" + f.Workspace}, f.Environ...)
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (f *fixture) sh(dir, script string) string {
	f.Helper()
	output, err := f.try(dir, script)
	if err != nil {
		f.Fatalf("%s\n%v: %s", script, err, output)
	}
	return output
}

func (f *fixture) host(script string) string  { f.Helper(); return f.sh(f.Workspace, script) }
func (f *fixture) guest(script string) string { f.Helper(); return f.sh(f.Tree, script) }

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(got, want string) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("-want +got:\n%s", diff)
	}
}

func (f *fixture) connect(sandbox string) string {
	f.Helper()
	remote, err := f.Connect(f.Context(), sandbox)
	f.must(err)
	return remote
}

func (f *fixture) start() {
	f.Helper()
	f.must(f.Make(f.Context()))
	f.connect("dev")
}

// unfetched also checks that the search changes nothing.
func (f *fixture) unfetched() []string {
	f.Helper()
	before := fingerprint(f.Tree)
	work, err := f.Unfetched(f.Context())
	f.must(err)
	f.equal(fingerprint(f.Tree), before)
	described := work.Describe("dev")
	if work.Empty() != (len(described) == 0) {
		f.Errorf("Empty is %v with %q", work.Empty(), described)
	}
	return described
}

// wantWork compares what each line says before its rescue.
func (f *fixture) wantWork(want ...string) {
	f.Helper()
	var got []string
	for _, line := range f.unfetched() {
		summary, _, _ := strings.Cut(line, "; ")
		got = append(got, summary)
	}
	f.equal(strings.Join(got, "\n"), strings.Join(want, "\n"))
}

// rescue runs the printed commands in dir.
func (f *fixture) rescue(dir string) {
	f.Helper()
	for _, line := range f.unfetched() {
		_, commands, _ := strings.Cut(line, ", run: ")
		if commands == "" {
			_, commands, _ = strings.Cut(line, "; run: ")
		}
		f.sh(dir, "{ "+commands+"; } || exit")
	}
}

func (f *fixture) needs(program string) {
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
		f.Skip("needs " + program)
	}
}

func fingerprint(dir string) string {
	digest := sha256.New()
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil {
			fmt.Fprintln(digest, path, info.Mode(), info.Size(), info.ModTime())
		}
		return nil
	})
	return fmt.Sprintf("%x", digest.Sum(nil))
}

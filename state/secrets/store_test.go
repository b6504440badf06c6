package secrets

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"

	"acq/kits/netrule"
	"acq/spec"
)

const token = "tok-4f1c9e-value"

var dev = Scope{"/project", "dev"}

// A fixture is one user's folders. Each store that it opens stands for another process.
type fixture struct {
	*testing.T
	dir string
}

func newFixture(t *testing.T) fixture { return fixture{t, t.TempDir()} }

func (f fixture) open(environ ...string) *Store {
	return Open(Options{StateDir: filepath.Join(f.dir, "state"), ConfigDir: filepath.Join(f.dir, "config"), Environ: environ})
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) set(s *Store, scope Scope, name, value string) Entry {
	f.Helper()
	entry, err := s.Set(f.Context(), scope, name, Binding{}, spec.NewSecretValue(value))
	f.must(err)
	return entry
}

// read returns "" for a secret that is not set.
func (f fixture) read(s *Store, scope Scope, name string) (string, error) {
	entry, found, err := s.Lookup(scope, name)
	if !found {
		return "", err
	}
	value, err := s.Value(f.Context(), entry)
	return value.Reveal(), err
}

func (f fixture) expect(s *Store, scope Scope, name, want string) {
	f.Helper()
	if got, err := f.read(s, scope, name); err != nil || got != want {
		f.Errorf("%s in %v is %q, %v; want %q", name, scope, got, err, want)
	}
}

func (f fixture) fails(err error, want string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
		f.Errorf("got %v; want an error with %q and without the value", err, want)
	}
}

func (f fixture) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(f.dir, pattern))
	f.must(err)
	return paths
}

func (f fixture) holdsNoValue() {
	f.Helper()
	for _, path := range append(f.files("state/secrets/*"), f.files("config/*")...) {
		data, err := os.ReadFile(path)
		f.must(err)
		info, err := os.Stat(path)
		f.must(err)
		if strings.Contains(string(data), token) || info.Mode().Perm() != 0o600 {
			f.Errorf("%s has mode %v, or holds the value", path, info.Mode())
		}
	}
}

func TestPrecedence(t *testing.T) {
	f := newFixture(t)
	s := f.open()
	f.expect(s, dev, "my-api", "")
	f.set(f.open(), Scope{}, "my-api", "global")
	f.expect(s, dev, "my-api", "global")
	f.set(f.open(), dev, "my-api", token)
	f.expect(s, dev, "my-api", token)
	f.expect(s, Scope{"/other", "dev"}, "my-api", "global")
	f.expect(f.open("ACQ_SECRET_MY_API=given\n"), dev, "my-api", "given")
	f.expect(f.open("ACQ_SECRET_MY_API="), dev, "my-api", token)
	f.holdsNoValue()

	list, err := f.open("ACQ_SECRET_CI=x").List()
	f.must(err)
	var got []string
	for _, entry := range list {
		got = append(got, entry.Scope.Sandbox+" "+entry.Name+" "+entry.Source)
	}
	if diff := cmp.Diff([]string{" ci environment", " my-api file", "dev my-api file"}, got); diff != "" {
		t.Error(diff)
	}
	for _, want := range []bool{true, false} {
		if found, err := s.Remove(t.Context(), dev, "my-api"); err != nil || found != want {
			t.Errorf("Remove gave %v, %v", found, err)
		}
	}
	f.expect(s, dev, "my-api", "global")
}

func TestReadingWritesNothing(t *testing.T) {
	f := newFixture(t)
	s := f.open("ACQ_SECRET_A=" + token)
	f.expect(s, dev, "a", token)
	f.expect(s, dev, "b", "")
	f.must(s.Move(t.Context(), dev, Scope{"/project", "main"}))
	if files := f.files("*"); len(files) > 0 {
		t.Errorf("made %v", files)
	}
}

func TestRevisionFollowsTheValue(t *testing.T) {
	f := newFixture(t)
	for source, revision := range map[string]func(value string) string{
		File: func(value string) string { return f.set(f.open(), dev, "a", value).Revision },
		Environment: func(value string) string {
			entry, _, err := f.open("ACQ_SECRET_A="+value).Lookup(dev, "a")
			f.must(err)
			return entry.Revision
		},
	} {
		if first, same, other := revision("one"), revision("one"), revision("two"); first != same || first == other {
			t.Errorf("%s: revisions %s, %s, %s", source, first, same, other)
		}
	}
	if files := f.files("state/secrets/*.age"); len(files) != 1 {
		t.Errorf("old values remain: %v", files)
	}
}

func TestRotationKeepsTheHosts(t *testing.T) {
	f := newFixture(t)
	s := f.open()
	binding := Binding{"GHE_TOKEN", []netrule.Rule{"git.example.org:443"}}
	old, err := s.Set(t.Context(), dev, "github", binding, spec.NewSecretValue("old"))
	f.must(err)
	if diff := cmp.Diff(binding, f.set(s, dev, "github", "new").Binding); diff != "" {
		t.Error(diff)
	}
	if value, err := s.Value(t.Context(), old); err != nil || value.Reveal() != "new" {
		t.Errorf("an entry from before the rotation gave %q, %v", value.Reveal(), err)
	}
	_, err = s.Set(t.Context(), dev, "github", Binding{Hosts: []netrule.Rule{"other.example.org:443"}}, spec.NewSecretValue(token))
	f.must(err)
	_, err = s.Value(t.Context(), old)
	f.fails(err, "no longer there")
}

func TestMove(t *testing.T) {
	f := newFixture(t)
	s, renamed := f.open(), Scope{"/project", "main"}
	f.set(s, dev, "a", "moved")
	f.set(s, renamed, "a", "replaced")
	f.set(s, renamed, "b", "stays")
	for range 2 {
		f.must(s.Move(t.Context(), dev, renamed))
		f.expect(s, dev, "a", "")
		f.expect(s, renamed, "a", "moved")
		f.expect(s, renamed, "b", "stays")
	}
	if files := f.files("state/secrets/*.age"); len(files) != 2 {
		t.Errorf("values: %v", files)
	}
}

func TestConcurrentWriters(t *testing.T) {
	f := newFixture(t)
	reader := f.open()
	var writers sync.WaitGroup
	for i := range 12 {
		writers.Go(func() {
			name := fmt.Sprint("n", i)
			if _, err := f.open().Set(t.Context(), dev, name, Binding{}, spec.NewSecretValue(name)); err != nil {
				t.Error(err)
			}
			f.expect(reader, dev, name, name)
		})
	}
	writers.Wait()
	if list, err := reader.List(); err != nil || len(list) != 12 {
		t.Errorf("%d entries, %v", len(list), err)
	}
}

func TestValueOfAnInterruptedWriteIsDeletedLater(t *testing.T) {
	f := newFixture(t)
	s := f.open()
	f.must(s.edit(t.Context(), func(current *index) error {
		_, err := s.file(t.Context(), current, spec.NewSecretValue(token))
		return err
	}))
	f.expect(s, dev, "a", "")
	f.set(s, dev, "a", "one")
	if files := f.files("state/secrets/*.age"); len(files) != 1 {
		t.Errorf("values: %v", files)
	}
}

func TestKeys(t *testing.T) {
	f := newFixture(t)
	identity, err := age.GenerateX25519Identity()
	f.must(err)
	withKey := f.open("ACQ_AGE_KEY=# from age-keygen\n" + identity.String() + "\n")
	f.set(withKey, dev, "a", token)
	f.expect(withKey, dev, "a", token)
	_, err = f.read(f.open(), dev, "a")
	f.fails(err, "its key is missing")
	f.set(f.open(), dev, "b", token)
	_, err = f.read(f.open(), dev, "a")
	f.fails(err, "another key")
	_, err = f.read(f.open("ACQ_AGE_KEY="+token), dev, "a")
	f.fails(err, "ACQ_AGE_KEY does not hold one age key")
	f.must(os.Chmod(filepath.Join(f.dir, "config/age.key"), 0o644))
	_, err = f.read(f.open(), dev, "b")
	f.fails(err, "mode 600")
}

func TestDamageIsNeverReadAsNotSet(t *testing.T) {
	f := newFixture(t)
	f.set(f.open(), dev, "a", token)
	f.must(os.WriteFile(f.files("state/secrets/*.age")[0], []byte(token+"\n"), 0o600))
	_, err := f.read(f.open(), dev, "a")
	f.fails(err, "damaged")
	f.set(f.open(), dev, "a", token)
	f.expect(f.open(), dev, "a", token)

	for content, want := range map[string]string{
		"":                     "damaged",
		`{"format_version":2}`: "upgrade acq",
		`{"format_version":1,"entries":[{"name":"a","source":"file","revision":"../x"}]}`: "damaged",
		`{"format_version":1,"unused":[{"source":"cloud","revision":"x"}]}`:               "damaged",
	} {
		f.must(os.WriteFile(f.open().indexPath(), []byte(content), 0o600))
		_, err := f.read(f.open(), dev, "a")
		f.fails(err, want)
		_, err = f.open().Set(t.Context(), dev, "b", Binding{}, spec.NewSecretValue(token))
		f.fails(err, want)
	}
}

func TestInput(t *testing.T) {
	f := newFixture(t)
	for _, typed := range []string{token, token + "\n", "\ufeff" + token + "\r\n", " \x1b[200~" + token + "\n\x1b[201~\n"} {
		if value, err := ParseValue([]byte(typed)); err != nil || value.Reveal() != token {
			t.Errorf("%q gave %q, %v", typed, value.Reveal(), err)
		}
	}
	for typed, want := range map[string]string{
		"\n": "empty", token + "\nmore": "one line", token + "\x00": "control", token + "\u200b": "invisible",
		"\xff\xfe" + token: "UTF-8", strings.Repeat(token, MaxValue): "longer",
	} {
		_, err := ParseValue([]byte(typed))
		f.fails(err, want)
	}
	for _, name := range []string{"", "-g", "a/b", "a b", token + "=", strings.Repeat("a", 65)} {
		f.fails(CheckName(name), "name")
	}
	_, err := f.read(f.open("ACQ_SECRET_A="+token+"\nmore"), dev, "a")
	f.fails(err, "ACQ_SECRET_A")
	_, err = f.open().Set(t.Context(), dev, "a", Binding{Env: "PATH"}, spec.NewSecretValue(token))
	f.fails(err, "reserved")
}

func TestImportable(t *testing.T) {
	var got []string
	for _, c := range Importable([]string{"OPENAI_API_KEY=o", "GITHUB_TOKEN=", "GH_TOKEN=g", "OTHER_TOKEN=x"}) {
		got = append(got, c.Name+" "+c.Variable+" "+c.Value.Reveal())
	}
	if diff := cmp.Diff([]string{"github GH_TOKEN g", "openai OPENAI_API_KEY o"}, got); diff != "" {
		t.Error(diff)
	}
}

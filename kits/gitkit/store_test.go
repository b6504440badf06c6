package gitkit_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/mod/sumdb/dirhash"

	"acq/kits"
	"acq/kits/gitkit"
)

type origin struct {
	*testing.T
	dir   string
	store *gitkit.Store
}

func newOrigin(t *testing.T, files fstest.MapFS) origin {
	o := origin{T: t, dir: filepath.Join(t.TempDir(), "my kits"), store: &gitkit.Store{CacheDir: t.TempDir(), Environ: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1", "GIT_SSL_NO_VERIFY=1",
	}}}
	o.must(os.CopyFS(o.dir, files))
	o.git("", "init", "-b", "main")
	o.git("", "add", "-A")
	o.git("", "commit", "-m", "first")
	return o
}

func (o origin) must(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o origin) git(stdin string, args ...string) string {
	o.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.org"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin = o.dir, o.store.Environ, strings.NewReader(stdin)
	output, err := cmd.Output()
	o.must(err)
	return strings.TrimSpace(string(output))
}

func (o origin) resolve(url, parameters string) (fs.FS, gitkit.Pin, error) {
	source, err := gitkit.ParseSource("git+" + url + "#" + parameters)
	o.must(err)
	request := gitkit.Request{Source: source}
	o.store.Get(o.Context(), &request)
	return request.Files, request.Pin, request.Err
}

func oneKit() fstest.MapFS {
	return fstest.MapFS{
		"k/spec.yaml": {Data: []byte("a\n")}, "k/files/run": {Data: []byte("$Id$\n")},
		"k/.gitattributes": {Data: []byte("* text eol=crlf ident\nfiles/run export-ignore\n")},
	}
}

func TestHashCoversTheCommittedBytes(t *testing.T) {
	o := newOrigin(t, oneKit())
	o.git("", "tag", "-a", "-m", "one", "v1")
	commit := o.git("", "rev-parse", "HEAD")
	hash, err := dirhash.HashDir(filepath.Join(o.dir, "k"), "", dirhash.Hash1)
	o.must(err)
	// These are set when acq runs from one of git's hooks.
	o.store.Environ = append(o.store.Environ, "GIT_DIR=/absent", "GIT_OBJECT_DIRECTORY=/absent", "GIT_WORK_TREE=/absent")
	for _, ref := range []string{"main", "v1", commit} {
		if _, pin, err := o.resolve("file://"+o.dir, "dir=k&ref="+ref); pin != (gitkit.Pin{Commit: commit, Hash: hash}) {
			t.Errorf("%s: got %v, %v; want %s and %s", ref, pin, err, commit, hash)
		}
	}
}

func TestTheCacheOfAnEarlierAcqServesAllButAStrictStore(t *testing.T) {
	o := newOrigin(t, oneKit())
	_, pin, err := o.resolve("file://"+o.dir, "dir=k&ref=main")
	o.must(err)
	source, err := gitkit.ParseSource("git+file://" + o.dir + "#dir=k&ref=main")
	o.must(err)
	earlier := filepath.Join(o.store.CacheDir, "kits", string(kits.DigestOf([]byte(pin.Commit+" "+pin.Hash)))+".zip")
	o.must(os.Rename(o.store.CachePath(source, pin), earlier))
	for _, o.store.Strict = range []bool{false, true} {
		if _, cached := o.store.Cached(source, pin); cached == o.store.Strict || (o.store.CachePath(source, pin) == earlier) != cached {
			t.Errorf("with Strict %v, cached is %v", o.store.Strict, cached)
		}
	}
}

func TestAFileOfAnInnerRepositoryIsTrackedOnlyWithIt(t *testing.T) {
	o := newOrigin(t, oneKit())
	inner := filepath.Join(o.dir, "inner")
	o.must(os.Rename(newOrigin(t, oneKit()).dir, inner))
	tracks := func(name string) bool {
		tracked, err := (&gitkit.Worktree{Top: o.dir, Environ: o.store.Environ}).Tracks(t.Context(), filepath.Join(inner, name))
		o.must(err)
		return tracked
	}
	before := tracks("k/spec.yaml")
	if o.git("", "add", "inner"); before || !tracks("k/spec.yaml") || tracks("k/other") {
		t.Errorf("got %v before git add, and then %v and %v", before, tracks("k/spec.yaml"), tracks("k/other"))
	}
}

func TestLinksStayLinks(t *testing.T) {
	o := newOrigin(t, fstest.MapFS{"files/out": {Data: []byte("/etc/passwd"), Mode: fs.ModeSymlink}})
	files, _, err := o.resolve("file://"+o.dir, "ref=main")
	o.must(err)
	info, err := fs.Lstat(files, "files/out")
	o.must(err)
	if content, _ := fs.ReadFile(files, "files/out"); info.Mode().Type() != fs.ModeSymlink || string(content) != "/etc/passwd" {
		t.Errorf("got %v with %q", info.Mode(), content)
	}
}

func TestRefusals(t *testing.T) {
	o := newOrigin(t, oneKit())
	blob := o.git("x", "hash-object", "-w", "--stdin")
	branch := func(name, entries string) {
		o.git("", "branch", name, o.git("", "commit-tree", "-m", name, o.git(entries, "mktree")))
	}
	branch("up", "040000 tree "+o.git("100644 blob "+blob+"\tx\n", "mktree")+"\t..\n")
	branch("submodule", "160000 commit "+o.git("", "rev-parse", "HEAD")+"\tsub\n")
	var many strings.Builder
	for i := range kits.MaxFiles + 1 {
		fmt.Fprintf(&many, "100644 blob %s\tf%d\n", blob, i)
	}
	branch("many", many.String())
	for parameters, want := range map[string]string{
		"ref=absent": "check the address and the ref", "ref=main&dir=absent": `no folder "absent"`, "ref=main&dir=k/spec.yaml": "no folder",
		"ref=up": "not a name that a kit's file can have", "ref=submodule": "is a submodule", "ref=many": "20,000 files",
	} {
		if _, _, err := o.resolve("file://"+o.dir, parameters); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", parameters, err, want)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(o.store.CacheDir, "*", "*")); len(left) > 0 {
		t.Errorf("left behind %v", left)
	}
}

func TestHTTPSUsesCredentialHelpersAndNeverPrompts(t *testing.T) {
	o := newOrigin(t, oneKit())
	backend := &cgi.Handler{Path: o.git("", "--exec-path") + "/git-http-backend", Env: []string{"GIT_PROJECT_ROOT=" + o.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "word" {
			backend.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()

	askpass := filepath.Join(t.TempDir(), "askpass")
	o.must(os.WriteFile(askpass, []byte("#!/bin/sh\necho word\n"), 0o755))
	o.store.Environ = append(o.store.Environ, "GIT_ASKPASS="+askpass, "SSH_ASKPASS="+askpass, "GIT_TERMINAL_PROMPT=1")
	if _, _, err := o.resolve(server.URL+"/.git", "ref=main&dir=k"); !strings.Contains(fmt.Sprint(err), "prompts disabled") {
		t.Errorf("without a helper, got %v", err)
	}

	o.git("", "config", "--global", "credential.helper", "!echo username=a; echo password=word; :")
	_, _, err := o.resolve(server.URL+"/.git", "ref=main&dir=k")
	o.must(err)
}

func TestCancellingEndsAStalledFetch(t *testing.T) {
	o := newOrigin(t, oneKit())
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	request := gitkit.Request{Source: gitkit.Source{URL: server.URL, Ref: "main", Dir: "."}}
	if o.store.Get(ctx, &request); !errors.Is(request.Err, context.Canceled) {
		t.Errorf("got %v", request.Err)
	}
}

func TestARepositoryIsFetchedOnce(t *testing.T) {
	o := newOrigin(t, oneKit())
	o.git("", "tag", "v1")
	first := o.git("", "rev-parse", "HEAD")
	o.git("", "commit", "--allow-empty", "-m", "second")
	second := o.git("", "rev-parse", "HEAD")
	trace := filepath.Join(t.TempDir(), "trace")
	o.store.Environ = append(o.store.Environ, "GIT_TRACE="+trace)
	request := func(ref, dir string) *gitkit.Request {
		return &gitkit.Request{Source: gitkit.Source{URL: "file://" + o.dir, Ref: ref, Dir: dir}}
	}
	commits := map[*gitkit.Request]string{request("v1", "k"): first, request("main", "k"): second, request("main", "k/files"): second, request(first, "."): first}
	o.store.Get(t.Context(), slices.Collect(maps.Keys(commits))...)
	for r, want := range commits {
		if r.Pin.Commit != want || r.Err != nil {
			t.Errorf("%s: got %v, %v", r.Source, r.Pin, r.Err)
		}
	}
	calls, err := os.ReadFile(trace)
	if o.must(err); strings.Count(string(calls), "built-in: git fetch") != 1 {
		t.Errorf("git ran:\n%s", calls)
	}

	good, gone := request("main", "k"), request("main", "k")
	gone.Pin = gitkit.Pin{Commit: strings.Repeat("1", 40), Hash: "h1:"}
	if o.store.Get(t.Context(), good, gone); good.Err != nil || !strings.Contains(fmt.Sprint(gone.Err), "111111111111 can no longer be fetched") {
		t.Errorf("got %v and %v", good.Err, gone.Err)
	}
}

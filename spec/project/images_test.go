package project_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	memory "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	oci "github.com/google/go-containerregistry/pkg/v1/remote"

	"acq/spec/hostpath"
	"acq/spec/lockfile"
	"acq/spec/project"
	"acq/spec/registry"
)

// A hosted project has one sandbox, whose image is in a registry.
type hosted struct {
	remote
	server   *httptest.Server
	image    string
	requests atomic.Int32
}

func newHosted(t *testing.T) *hosted {
	h, images := &hosted{}, memory.New(memory.Logger(log.New(io.Discard, "", 0)))
	h.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.requests.Add(1)
		images.ServeHTTP(w, r)
	}))
	t.Cleanup(h.server.Close)
	h.image = h.server.Listener.Addr().String() + "/team/agent:2"
	h.fixture = newFixture(t, inSandbox(fmt.Sprintf("tier = \"strict\"\nimage = %q", h.image)))
	return h
}

// push moves the tag to a new multi-platform index, and returns its digest.
func (h *hosted) push() string {
	index, err := random.Index(8, 1, 2)
	h.must(err)
	reference, err := registry.Reference(h.image)
	h.must(err)
	h.must(oci.WriteIndex(reference, index))
	digest, err := index.Digest()
	h.must(err)
	return digest.String()
}

func TestAnImageIsPinnedUntilUpgraded(t *testing.T) {
	h := newHosted(t)
	first := h.push()
	h.Locked = true
	h.refuses("no entry for image")
	h.Locked = false
	same(t, h.lock().Sandboxes[0].Machine.ImageRef(), h.image+"@"+first)

	second := h.push()
	h.requests.Store(0)
	same(t, h.only().Machine.ImageDigest, first)
	same(t, h.requests.Load(), 0)
	move := lockfile.Change{Sign: lockfile.Moved, Entry: lockfile.Image.Entry(h.image), Detail: first[:19] + " -> " + second[:19]}
	outdated, err := project.Outdated(t.Context(), h.Options, hostpath.Tree{Root: h.Dir, Files: os.DirFS(h.Dir)})
	h.must(err)
	same(t, outdated, []lockfile.Change{move})

	h.Upgrade = true
	for _, name := range []string{h.image, h.only().Name} {
		h.UpgradeOnly = []string{name}
		same(t, h.load().LockChanges, []string{move.String()})
	}

	h.server.Close()
	h.HasImage = func(context.Context, string) bool { return true }
	h.refuses("stays as it is")

	h.Upgrade, h.UpgradeOnly, h.Prune = false, nil, true
	h.write(project.FileName, inSandbox(`image = "host"`))
	same(t, h.lock().LockChanges[0], fmt.Sprintf("- image %q", h.image))
	same(t, strings.Contains(h.lockText(), "format_version = 1\n"), true)
}

func TestAnImageThatOnlyABackendHasIsUnpinned(t *testing.T) {
	h := newHosted(t)
	h.refuses("no such image", "docker login")
	h.HasImage = func(_ context.Context, image string) bool { return image == h.image }
	same(t, h.lock().LockChanges, []string{fmt.Sprintf("+ image %q (unpinned)", h.image)})

	h.requests.Store(0)
	h.HasImage, h.Locked = nil, true
	sandbox := h.only()
	same(t, sandbox.Machine.ImageRef(), h.image)
	same(t, strings.Contains(strings.Join(sandbox.Notes, ""), "is unpinned"), true)
	reviewed := h.review(inSandbox(fmt.Sprintf("image = %q", h.image)))
	same(t, reviewed.Warnings[0].Summary, "Image is unpinned")
	same(t, h.requests.Load(), 0)

	h.Locked, h.Upgrade = false, true
	same(t, h.only().Machine.ImageDigest, "")
	digest := h.push()
	same(t, h.only().Machine.ImageDigest, digest)
}

func TestSomeImagesNeedNoRegistry(t *testing.T) {
	h := newHosted(t)
	h.must(project.Validate(t.Context(), h.Options))
	h.Progress = func(text string) { t.Error(text) }
	h.HasImage = func(context.Context, string) bool { return true }
	for image, changes := range map[string]int{"host": 0, h.image + "@sha256:" + strings.Repeat("a", 64): 0, "localhost/built:1": 1} {
		h.write(project.FileName, inSandbox(fmt.Sprintf("tier = \"strict\"\nimage = %q", image)))
		same(t, len(h.load().LockChanges), changes)
	}
	same(t, h.requests.Load(), 0)
}

func TestTheImageOfTheLocalFileIsPinnedInState(t *testing.T) {
	h := newHosted(t)
	first := h.push()
	h.must(os.Rename(h.path(project.FileName), h.path(project.LocalFileName)))
	h.write(project.FileName, inSandbox(`tier = "strict"`))
	same(t, h.lock().LockChanges, nil)
	h.push()
	same(t, h.only().Machine.ImageDigest, first)
}

// Each server answers only once all have been asked.
func TestSourcesAreAskedAtTheSameTime(t *testing.T) {
	const each = 2
	var asked sync.WaitGroup
	asked.Add(2 * each)
	all := make(chan struct{})
	go func() { asked.Wait(); close(all) }()
	handler := func() http.HandlerFunc {
		arrive := sync.OnceFunc(asked.Done)
		return func(w http.ResponseWriter, r *http.Request) {
			arrive()
			select {
			case <-all:
			case <-time.After(20 * time.Second):
				t.Error("one source waits for another")
			}
			http.NotFound(w, r)
		}
	}
	var source strings.Builder
	for i := range each {
		git, images := httptest.NewTLSServer(handler()), httptest.NewServer(handler())
		defer git.Close()
		defer images.Close()
		fmt.Fprintf(&source, "kit \"k%d\" { source = \"git+%s/kits#ref=main\" }\nsandbox \"s%[1]d\" { image = \"%[3]s/agent\" }\n", i, git.URL, images.Listener.Addr())
	}
	f := newFixture(t, source.String())
	f.Environ = append(f.Environ, "GIT_SSL_NO_VERIFY=1")
	same(t, f.diagnostics().Len(), 2*each)
}

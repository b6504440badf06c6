//go:build linux

package local

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/errgroup"

	"acq/drivers"
	"acq/drivers/conformance"
	"acq/drivers/images/imagetest"
	"acq/kits"
	"acq/spec"
)

// A puller is a driver beside a registry of its own, which has a BusyBox image.
type puller struct {
	*testing.T
	*driver
	registry *imagetest.Registry
	image    string
}

func newPuller(t *testing.T) puller {
	for _, program := range []string{"docker-registry", "busybox"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
			t.Skip(err)
		}
	}
	dir, err := os.MkdirTemp("", "acq-") //nolint:usetesting // A socket needs a short path.
	p := puller{T: t, driver: open(t).(*driver)}
	p.must(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	p.registry, err = imagetest.Start(dir, "")
	p.must(err)
	t.Cleanup(p.registry.Close)
	p.image = p.push("tools:1", versioned("first"))
	return p
}

func versioned(version string) v1.Image {
	return imagetest.Image(nil, imagetest.BusyBox(), imagetest.Tar("version 644 "+version))
}

func (p puller) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p puller) push(tag string, image remote.Taggable) string {
	p.must(p.registry.Push(tag, image))
	return p.registry.Host + "/" + tag
}

// onLayers lets tamper at the answers that hold the BusyBox layer.
func (p puller) onLayers(tamper func(*http.Response)) {
	filter := func(response *http.Response) {
		if response.ContentLength > 100_000 {
			tamper(response)
		}
	}
	p.registry.Tamper.Store(&filter)
}

func (p puller) unused(want int, spare ...string) []drivers.StoredImage {
	p.Helper()
	unused, err := p.UnusedImages(p.Context(), spare)
	if len(unused) != want || err != nil {
		p.Fatalf("got %v, %v; want %d unused images", unused, err, want)
	}
	return unused
}

// onImage has another default image.
type onImage struct {
	*driver
	image string
}

func (o onImage) Capabilities(ctx context.Context) (drivers.Capabilities, error) {
	capabilities, err := o.driver.Capabilities(ctx)
	capabilities.DefaultImage = o.image
	return capabilities, err
}

func TestConformanceOnAnImage(t *testing.T) {
	image := newPuller(t).image
	conformance.Run(t, func(t *testing.T) drivers.Driver { return onImage{open(t).(*driver), image} })
}

func TestPullsAtOnceDownloadOnce(t *testing.T) {
	p := newPuller(t)
	var downloads atomic.Int32
	p.onLayers(func(*http.Response) { downloads.Add(1) })
	var pulls errgroup.Group
	for range 8 {
		pulls.Go(func() error { return p.Pull(t.Context(), p.image, quietly) })
	}
	if p.must(pulls.Wait()); downloads.Load() != 1 {
		t.Errorf("downloaded it %d times", downloads.Load())
	}
}

func TestAFailedPullLeavesNothing(t *testing.T) {
	p := newPuller(t)
	ctx, cancel := context.WithCancel(t.Context())
	for _, fault := range []struct {
		want   string
		change func([]byte) []byte
	}{
		{"checksum", func(body []byte) []byte { body[5000]++; return body }},
		{"download failed", func(body []byte) []byte { return body[:len(body)-1024] }},
		{"canceled", func(body []byte) []byte { p.unused(0); cancel(); return body }},
	} {
		p.onLayers(func(response *http.Response) {
			body, _ := io.ReadAll(response.Body)
			response.Body = io.NopCloser(bytes.NewReader(fault.change(body)))
		})
		if err := p.Pull(ctx, p.image, quietly); err == nil || !strings.Contains(err.Error(), fault.want) || p.HasImage(ctx, p.image) {
			t.Errorf("got %v, want %s", err, fault.want)
		}
		p.unused(0)
	}
}

func TestWhatAKilledPullLeftIsListedAndReplaced(t *testing.T) {
	p := newPuller(t)
	p.must(p.Pull(t.Context(), p.image, quietly))
	p.must(os.Remove(filepath.Join(p.Dir, "images", p.unused(1)[0].ID, "image.json")))
	if left := p.unused(1, p.image)[0]; !strings.Contains(left.Name, "interrupted") || p.HasImage(t.Context(), p.image) {
		t.Errorf("got %v", left)
	}
	p.must(p.Pull(t.Context(), p.image, quietly))
	p.unused(0, p.image)
}

func TestAnotherPlatformIsNamed(t *testing.T) {
	p := newPuller(t)
	err := p.Pull(t.Context(), p.push("other:1", imagetest.Index(map[string]v1.Image{"s390x": versioned("other")})), quietly)
	if err == nil || !strings.Contains(err.Error(), `"linux/s390x", and this machine needs linux/`+runtime.GOARCH) {
		t.Errorf("got %v", err)
	}
}

func TestAnInstanceKeepsItsImage(t *testing.T) {
	p, ctx := newPuller(t), t.Context()
	config := drivers.Config{Owner: drivers.Owner{Sandbox: "box", Storage: "storage"}, Machine: spec.Machine{Image: p.image}}
	p.must(p.Pull(ctx, p.image, quietly))
	listed := p.unused(1)[0]
	ref, err := p.Create(ctx, "box", config)
	t.Cleanup(func() { p.must(p.Remove(context.Background(), ref)) })
	p.must(err)
	p.unused(0)
	if p.must(p.RemoveImage(ctx, listed.ID)); !p.HasImage(ctx, p.image) {
		t.Fatal("removed an image that had come into use")
	}

	// Even when the tag has moved and the store is lost.
	p.push("tools:1", versioned("second"))
	p.must(p.Stop(ctx, ref))
	p.must(os.RemoveAll(filepath.Join(p.Dir, "images")))
	p.must(p.Pull(ctx, p.image, quietly))
	ref, err = p.Start(ctx, ref, config)
	p.must(err)
	var version strings.Builder
	_, err = p.Exec(ctx, ref, drivers.Command{Argv: []string{"cat", "/version"}, User: kits.Agent, Stdout: &version})
	if p.must(err); version.String() != "first" {
		t.Errorf("it runs the %s image", &version)
	}

	p.unused(1)
	p.must(os.WriteFile(p.store.InstanceDir("box").File("instance.json"), []byte("damaged"), 0o600))
	p.unused(0)
	snapshot := filepath.Join(p.store.SnapshotDir("kept"), "disk")
	p.must(copyDisk(p.store.InstanceDir("box").File("disk"), snapshot, []string{"image"}))
	p.must(p.Remove(ctx, ref))
	p.must(p.RemoveImage(ctx, p.unused(1)[0].ID))
	p.must(p.store.RemoveSnapshot("kept"))
	p.must(p.RemoveImage(ctx, p.unused(1)[0].ID))
	p.unused(0)
}

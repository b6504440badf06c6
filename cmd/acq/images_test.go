//go:build linux

package main

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/rogpeppe/go-internal/testscript"

	"acq/drivers/gateway/authority"
	"acq/drivers/images/imagetest"
	"acq/drivers/local"
)

// TestScriptsOnImages runs sandboxes from the images of a real registry.
func TestScriptsOnImages(t *testing.T) {
	files, err := filepath.Glob(repository + "/testdata/images/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	commands := scriptCommands()
	// registry [PASSWORD] starts one at $REGISTRY, and "registry stop" ends it.
	commands["registry"] = func(ts *testscript.TestScript, _ bool, args []string) {
		if running, found := imageRegistries.Load(ts); found {
			running.(*imagetest.Registry).Close()
			return
		}
		started, err := imagetest.Start(ts.Getenv("HOME")+"/registry", strings.Join(args, ""))
		ts.Check(err)
		ts.Defer(started.Close)
		imageRegistries.Store(ts, started)
		ts.Setenv("REGISTRY", started.Host)
		ts.Setenv("ACQ_VAR_registry", started.Host)
	}
	commands["push"], commands["serve-folder"] = pushLayers, serveFolder
	runScripts(t, local.Name, files, commands)
}

var imageRegistries sync.Map

// push TAG LAYER… pushes an image. A layer is busybox, debian, or a file with a line for each entry of [imagetest.Tar].
func pushLayers(ts *testscript.TestScript, _ bool, args []string) {
	var layers [][]byte
	for _, name := range args[1:] {
		switch name {
		case "busybox":
			layers = append(layers, imagetest.Gzip(imagetest.BusyBox()))
		case "debian":
			archive, err := exec.Command(ts.Getenv("REPOSITORY")+"/testdata/images/debian.sh", "curl", "git", "node", "npm").Output()
			ts.Check(err)
			layers = append(layers, archive)
		default:
			entries := strings.Split(strings.TrimSpace(ts.ReadFile(name)), "\n")
			for i, entry := range entries {
				entries[i] = strings.ReplaceAll(entry, `\n`, "\n")
			}
			layers = append(layers, imagetest.Zstd(imagetest.Tar(entries...)))
		}
	}
	image := imagetest.Image([]string{"PATH=/opt/tool/bin:/usr/bin:/bin", "FROM_IMAGE=image", "CODEX_HOME=/opt/codex", "SHADOWED=image", "HOME=/elsewhere"}, layers...)
	registry, _ := imageRegistries.Load(ts)
	ts.Check(registry.(*imagetest.Registry).Push(args[0], imagetest.Index(map[string]v1.Image{runtime.GOARCH: image, "s390x": imagetest.Image(nil)})))
}

// serve-folder VARIABLE DIR serves files over TLS that the host trusts, and keeps the port.
func serveFolder(ts *testscript.TestScript, _ bool, args []string) {
	root, err := authority.Open(ts.Getenv("HOME"))
	ts.Check(err)
	server := httptest.NewUnstartedServer(http.FileServer(http.Dir(ts.MkAbs(args[1]))))
	server.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return root.Certificate(hello.ServerName) }}
	server.StartTLS()
	ts.Defer(server.Close)
	ts.Setenv(args[0], strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port))
	ts.Setenv("SSL_CERT_FILE", ts.Getenv("HOME")+"/roots.pem")
	ts.Check(os.WriteFile(ts.Getenv("SSL_CERT_FILE"), root.PEM(), 0o644))
}

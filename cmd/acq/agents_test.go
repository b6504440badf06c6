//go:build linux

package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/testscript"

	"acq/drivers/local"
	"acq/spec"
)

// TestScriptsWithAgents installs small stand-ins for the agents, from a registry that each script serves.
func TestScriptsWithAgents(t *testing.T) {
	files, err := filepath.Glob(repository + "/testdata/script/agents/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	commands := scriptCommands()
	commands["registry"] = serveNPM
	runScripts(t, local.Name, files, commands)
}

// registry serves, as the user's npm registry, every agent at the version in $HOME/latest. Each prints its name, version and arguments.
// Requests are added to $HOME/requests. While $HOME/tampered exists, a tarball is not the one whose hash is given.
func serveNPM(ts *testscript.TestScript, _ bool, _ []string) {
	home := ts.Getenv("HOME")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests, err := os.OpenFile(home+"/requests", os.O_WRONLY|os.O_APPEND, 0); err == nil {
			fmt.Fprintln(requests, r.URL.Path)
			requests.Close()
		}
		name, version := path.Split(r.URL.Path)
		name, isTarball := strings.CutSuffix(strings.Trim(name, "/"), "/-")
		if isTarball {
			version = strings.TrimSuffix(strings.TrimPrefix(version, path.Base(name)+"-"), ".tgz")
			tampered, _ := os.ReadFile(home + "/tampered")
			_, _ = w.Write(standIn(name, version+string(tampered)))
			return
		}
		if latest, _ := os.ReadFile(home + "/latest"); version == "latest" {
			version = strings.TrimSpace(string(latest))
		}
		sum := sha512.Sum512(standIn(name, version))
		fmt.Fprintf(w, `{"version": %q, "dist": {"integrity": "sha512-%s"}}`, version, base64.StdEncoding.EncodeToString(sum[:]))
	}))
	ts.Defer(server.Close)
	for name, text := range map[string]string{"latest": "1.0.0", "requests": "", ".npmrc": "registry=" + server.URL} {
		ts.Check(os.WriteFile(home+"/"+name, []byte(text), 0o644))
	}
}

func standIn(name, version string) []byte {
	files := fstest.MapFS{}
	for _, agent := range spec.Agents() {
		if agent.NPM != nil && strings.Contains(name, agent.Name) {
			version, _, _ := strings.Cut(version, "-linux")
			files["package/bin/"+agent.NPM.Program] = &fstest.MapFile{Data: fmt.Appendf(nil, "#!/bin/sh\necho %s %s \"$@\"\n", agent.Name, version), Mode: 0o644}
		}
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	if err := errors.Join(archive.AddFS(files), archive.Close(), zipped.Close()); err != nil {
		panic(err)
	}
	return packed.Bytes()
}

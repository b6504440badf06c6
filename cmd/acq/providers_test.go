//go:build linux

package main

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"acq/drivers/gateway/authority"
	"acq/drivers/local"
)

func TestScriptsOfProviders(t *testing.T) {
	files, err := filepath.Glob(repository + "/testdata/script/providers/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	commands := scriptCommands()
	commands["provider"] = serveProvider
	runScripts(t, local.Name, files, commands)
}

// provider VARIABLE DIR starts a server whose CA is kept in DIR, and keeps its port. It answers a key such as "key-401" with that status.
func serveProvider(ts *testscript.TestScript, _ bool, args []string) {
	root, err := authority.Open(args[1])
	ts.Check(err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer key-"))
		if err != nil || r.URL.Path != "/v1/models" {
			status = http.StatusTeapot
		}
		w.WriteHeader(status)
	}))
	server.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return root.Certificate(hello.ServerName) }}
	server.StartTLS()
	ts.Defer(server.Close)
	ts.Setenv(args[0], strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port))
}

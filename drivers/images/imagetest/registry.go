//go:build linux

// Package imagetest makes images and serves them from a real registry, for tests and benchmarks.
package imagetest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/crypto/bcrypt"
)

// User is the login of a registry with a password.
const User = "tester"

// A Registry is docker-registry, behind a port of loopback.
type Registry struct {
	Host string
	// Tamper, if set, sees each answer first.
	Tamper atomic.Pointer[func(*http.Response)]

	password string
	front    *httptest.Server
	process  *exec.Cmd
}

// Start runs a registry that keeps its files in dir, whose path must be short. The password may be "".
func Start(dir, password string) (*Registry, error) {
	socket := filepath.Join(dir, "socket")
	config := fmt.Sprintf("version: 0.1\nlog: {level: error}\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {net: unix, addr: %q, relativeurls: true}\n", dir, socket)
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if password != "" {
		config += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", dir+"/passwords")
	}
	r := &Registry{password: password, process: exec.Command("docker-registry", "serve", dir+"/config.yml")}
	r.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err = errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/passwords", fmt.Appendf(nil, "%s:%s\n", User, hash), 0o600),
		os.WriteFile(dir+"/config.yml", []byte(config), 0o600), r.process.Start())
	if err != nil {
		return nil, err
	}
	r.front = httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme, request.Out.URL.Host = "http", "registry"
		},
		Transport: &http.Transport{DialContext: func(context.Context, string, string) (conn net.Conn, err error) {
			for start := time.Now(); ; time.Sleep(10 * time.Millisecond) { // It may still be starting.
				if conn, err = net.Dial("unix", socket); err == nil || time.Since(start) > time.Minute {
					return conn, err
				}
			}
		}},
		ModifyResponse: func(response *http.Response) error {
			if tamper := r.Tamper.Load(); tamper != nil { //nolint:bodyclose // The proxy does.
				(*tamper)(response)
			}
			return nil
		},
	})
	r.Host = r.front.Listener.Addr().String()
	return r, nil
}

// Close ends the registry. It may be repeated.
func (r *Registry) Close() {
	r.front.CloseClientConnections()
	r.front.Close()
	_ = r.process.Process.Kill()
	_ = r.process.Wait()
}

// Push stores an image or an index under "REPOSITORY:TAG".
func (r *Registry) Push(tag string, image remote.Taggable) error {
	reference, err := name.ParseReference(r.Host + "/" + tag)
	if err != nil {
		return err
	}
	return remote.Push(reference, image, remote.WithAuth(&authn.Basic{Username: User, Password: r.password}))
}

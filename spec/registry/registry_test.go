package registry

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	password = "hunter2"
	digest   = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
)

// serve starts a registry that wants the password. For the tag "echo" it fails, and repeats what it was sent.
func serve(t *testing.T) (host string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, given, _ := r.BasicAuth(); {
		case given != password:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "echo"):
			http.Error(w, "bad request with "+given+" in "+r.Header.Get("Authorization"), http.StatusBadRequest)
		default:
			w.Header().Set("Content-Type", "application/vnd.oci.image.index.v1+json")
			w.Header().Set("Content-Length", "2")
			w.Header().Set("Docker-Content-Digest", digest)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func folderWith(t *testing.T, name, content string) string {
	dir := t.TempDir()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestLogins(t *testing.T) {
	host, token := serve(t), base64.StdEncoding.EncodeToString([]byte("me:"+password))
	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, token)
	helper := func(name, script string) string {
		t.Setenv("PATH", folderWith(t, "docker-credential-"+name, "#!/bin/sh\n"+script)+string(filepath.ListSeparator)+os.Getenv("PATH"))
		return "DOCKER_CONFIG=" + folderWith(t, "config.json", fmt.Sprintf(`{"credHelpers": {%q: %q}}`, host, name))
	}
	home := "HOME=" + folderWith(t, ".docker/config.json", login)
	for _, c := range []struct{ variable, tag, want string }{
		{home, "1", digest},
		{"DOCKER_CONFIG=" + folderWith(t, "config.json", login), "1", digest},
		{"XDG_RUNTIME_DIR=" + folderWith(t, "containers/auth.json", login), "1", digest},
		{helper("good", `echo '{"Username": "me", "Secret": "`+password+`"}'`), "1", digest},
		{helper("bad", "echo "+password+"; exit 1"), "1", "credential helper"},
		{"DOCKER_CONFIG=" + folderWith(t, "config.json", `{"auths": "`+password), "1", "not a valid file"},
		{"HOME=", "1", "wants a login"},
		{home, "echo", "bad request with (secret) in Basic (secret)"},
	} {
		found, err := Digest(t.Context(), []string{c.variable}, host+"/agent:"+c.tag)
		if got := fmt.Sprint(found, err); !strings.Contains(got, c.want) || strings.Contains(got, password) || strings.Contains(got, token) {
			t.Errorf("with %s: got %s, want %q", c.variable, got, c.want)
		}
	}
}

type answer struct{}

func (answer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for host, allowed := range map[string]bool{
		"localhost:5000": true, "127.0.0.2": true, "[::1]:5000": true,
		"10.0.0.1:5000": false, "192.168.1.1": false, "registry.local": false, "localhost.example.org": false, "a.localhost": false,
	} {
		response, err := guarded{answer{}}.RoundTrip(httptest.NewRequest(http.MethodGet, "http://"+host+"/v2/", nil))
		if err == nil {
			response.Body.Close()
		}
		if (err == nil) != allowed {
			t.Errorf("%s: got %v", host, err)
		}
	}
}

func TestTheProxyIsUsed(t *testing.T) {
	asked := make(chan string, 16)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	_, err := Digest(t.Context(), []string{"HTTPS_PROXY=http://me:" + password + "@" + proxy.Listener.Addr().String()}, "registry.invalid/agent")
	if len(asked) == 0 || <-asked != "CONNECT registry.invalid:443" || err == nil || strings.Contains(err.Error(), password) {
		t.Errorf("got %v", err)
	}
}

func TestBadReferences(t *testing.T) {
	for _, image := range []string{"me:" + password + "@example.org/agent", "https://example.org/agent", "example.org/Agent", "agent@sha256:12"} {
		if _, err := Reference(image); err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("%s: got %v", image, err)
		}
	}
}

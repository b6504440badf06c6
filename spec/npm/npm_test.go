package npm_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"acq/kits"
	"acq/spec"
	"acq/spec/npm"
)

var agent = &spec.NPM{Name: "@maker/tool", Builds: map[kits.Platform]string{kits.X64: "@maker/tool@*-x64"}}

func integrity(content []byte) string {
	sum := sha512.Sum512(content)
	return "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
}

func manifest(version string) string {
	return fmt.Sprintf(`{"version": %q, "dist": {"integrity": "sha1-AAAA %s"}}`, version, integrity(nil))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func user(t *testing.T, npmrc string, environ ...string) []string {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, ".npmrc"), []byte(npmrc), 0o600); err != nil {
		t.Fatal(err)
	}
	return append(environ, "HOME="+home)
}

func TestTheUsersSettingsChooseTheRegistryAndTheLogin(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.URL.EscapedPath() + " " + r.Header.Get("Authorization"); !strings.HasSuffix(r.URL.Path, "-x64") {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, manifest(got)) // The error for this version quotes it.
		}
	})
	expand := strings.NewReplacer("URL", url, "//HOST", strings.TrimPrefix(url, "http:")).Replace
	for _, c := range []struct{ npmrc, variable, want string }{
		{"registry=URL", "", `/@maker%2ftool/latest "`},
		{"; note\r\nregistry = \"URL/a/\" \r\n", "", `/a/@maker%2ftool/latest "`},
		{"registry=URL/a\n@maker:registry=URL/b # ours", "", "/b/@maker"},
		{"registry=URL/a", "NPM_CONFIG_REGISTRY=URL/c", "/c/@maker"},
		{"registry=URL/a/b\n//HOST/:_authToken=far\n//HOST/a/:_authToken=${TOKEN}", "TOKEN=near", "Bearer near"},
		{"registry=URL/a\n//HOST/other/:_authToken=x\n//elsewhere.example/:_authToken=x", "", `latest "`},
		{"registry=URL\n//HOST/:_auth=dTpw", "", "Basic dTpw"},
		{"registry=URL\n//HOST/:username=u\n//HOST/:_password=cA==", "", "Basic dTpw"},
		{"registry=http:" + strings.Replace(strings.TrimPrefix(url, "http:"), "//", "//u:p@", 1), "", "Basic dTpw"},
		{"registry=not a url", "", "is not a URL"},
		{"registry=http://plain.invalid", "", "needs HTTPS"},
	} {
		_, _, err := npm.Latest(t.Context(), user(t, expand(c.npmrc), expand(c.variable)), agent)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.npmrc, err, c.want)
		}
	}
}

func TestAMirrorWithItsOwnCAAndOnlyWholeListings(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/@maker/tool" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": %s, "1.2.3-x64": %s}}`, manifest("1.2.3"), manifest("1.2.3-x64"))
	}))
	defer server.Close()
	roots := filepath.Join(t.TempDir(), "roots.pem")
	if err := os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	version, hashes, err := npm.Latest(t.Context(), user(t, "registry="+server.URL+"\ncafile="+roots), agent)
	if err != nil || version != "1.2.3" || hashes[kits.X64] != integrity(nil) {
		t.Errorf("got %q, %v, %v", version, hashes, err)
	}
}

func TestNPMsProxyIsUsed(t *testing.T) {
	asked := make(chan string, 1)
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host
		w.WriteHeader(http.StatusForbidden)
	})
	if _, _, err := npm.Latest(t.Context(), user(t, "registry=https://mirror.invalid\nhttps-proxy="+proxy), agent); err == nil || len(asked) == 0 {
		t.Fatalf("got %v, and the proxy was not asked", err)
	}
	if got := <-asked; got != "CONNECT mirror.invalid:443" {
		t.Errorf("the proxy got %q", got)
	}
}

// repack publishes a tarball of these entries, and lists what a guest is sent.
func repack(t *testing.T, entries ...tar.Header) (sent []string, err error) {
	var packed, stream bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, entry := range entries {
		err = errors.Join(err, archive.WriteHeader(&entry))
	}
	if err := errors.Join(err, archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(packed.Bytes()) })
	wanted := &kits.Package{Agent: "tool", Version: "1.0.0", Program: "tool", Cache: filepath.Join(t.TempDir(), "agents"), Builds: map[kits.Platform]kits.Tarball{
		kits.X64: {Name: "tool", Version: "1.0.0", Integrity: integrity(packed.Bytes())},
	}}
	opened, err := npm.Open(t.Context(), user(t, "registry="+url), wanted, kits.X64Musl, func(string) {})
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	if err := opened.Repack(tar.NewWriter(&stream), "to"); err != nil {
		return nil, err
	}
	for reader := tar.NewReader(&stream); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return sent, nil
		} else if err != nil {
			t.Fatal(err)
		}
		sent = append(sent, strings.TrimSpace(fmt.Sprintf("%s %o %s", header.Name, header.Mode, header.Linkname)))
	}
}

func TestOnlyPlainFilesBelowThePackageAreSent(t *testing.T) {
	sent, err := repack(t,
		tar.Header{Name: "package/vendor/deep/tool", Mode: 0o600}, tar.Header{Name: "package/bin/tool", Mode: 0o644},
		tar.Header{Name: "package/helper", Mode: 0o4777}, tar.Header{Name: "package/data", Mode: 0o666},
		tar.Header{Name: "package/out", Typeflag: tar.TypeSymlink, Linkname: "/etc"})
	want := []string{"to/vendor/deep/tool 755", "to/bin/tool 755", "to/helper 755", "to/data 644", "to/.program 777 bin/tool"}
	if diff := cmp.Diff(want, sent); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if _, err := repack(t, slices.Repeat([]tar.Header{{Name: "package/a/", Typeflag: tar.TypeDir}}, 100_001)...); !strings.Contains(fmt.Sprint(err), "100,000 files") {
		t.Errorf("entries that are left out gave %v", err)
	}
	for name, want := range map[string]string{"package/../run": "does not unpack", "package//run": "does not unpack", "package/other": "has no file named tool"} {
		if _, err := repack(t, tar.Header{Name: name}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

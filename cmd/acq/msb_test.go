//go:build msb

package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/net/dns/dnsmessage"

	"acq/drivers/msb"
)

// TestOnMSB needs the host of testdata/msb/host.sh. It runs msb's own scenarios, and those that hold for any driver.
func TestOnMSB(t *testing.T) {
	files, err := filepath.Glob(repository + "/testdata/msb/script/*.txtar")
	kept, keptErr := filepath.Glob(repository + "/testdata/script/kept-*.txtar")
	if err = errors.Join(err, keptErr); err != nil {
		t.Fatal(err)
	}
	files = append(files, kept...)
	for _, name := range []string{"demo", "exec", "copy", "kits", "services", "recreate", "git-checkout", "git-host-changes"} {
		files = append(files, repository+"/testdata/script/"+name+".txtar")
	}
	resolver, err := net.ListenPacket("udp", "127.0.0.1:53")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resolver.Close() })
	go resolve(resolver, netip.MustParseAddr("10.99.0.1"))
	commands := scriptCommands()
	commands["ipv6"], commands["tunnel"], commands["publish"] = giveIPv6, joinTunnel, publishImage
	runScripts(t, msb.Name, files, commands)
}

// unroutedIPv6 is set aside for benchmarks. msb takes it for public, which its resolver does for no IPv4 address that is set aside.
const unroutedIPv6 = "2001:2::1"

// ip changes the throwaway host's network until the script ends.
func ip(ts *testscript.TestScript, object string, args ...string) {
	ts.Check(ts.Exec("ip", append([]string{object, "add"}, args...)...))
	ts.Defer(func() { ts.Check(exec.Command("ip", append([]string{object, "del"}, args...)...).Run()) }) //nolint:noctx // The script has ended.
}

// ipv6 gives the host unroutedIPv6, and the route without which msb gives a guest no IPv6. It leads back to the host.
func giveIPv6(ts *testscript.TestScript, _ bool, _ []string) {
	ip(ts, "address", unroutedIPv6, "dev", "lo")
	ip(ts, "route", "::/0", "dev", "lo")
}

// tunnel makes the host's only resolver one in 100.64.0.0/10, which gives its own address for a name.
func joinTunnel(ts *testscript.TestScript, _ bool, _ []string) {
	const address, settings = "100.64.0.53", "/etc/resolv.conf"
	ip(ts, "address", address, "dev", "lo")
	resolver, err := net.ListenPacket("udp", address+":53")
	ts.Check(err)
	go resolve(resolver, netip.MustParseAddr(address))
	before := ts.ReadFile(settings)
	ts.Defer(func() { ts.Check(errors.Join(resolver.Close(), os.WriteFile(settings, []byte(before), 0o644))) })
	ts.Check(os.WriteFile(settings, []byte("nameserver "+address+"\n"), 0o644))
}

// resolve is the host's resolver, which writes each name that it is asked for to /tmp/queries. It gives one of the host's own addresses:
// for *.public.test one that only msb's rules take as public, for *.six.test unroutedIPv6, and otherwise usual.
func resolve(conn net.PacketConn, usual netip.Addr) {
	packet := make([]byte, 1500)
	for size, from, err := conn.ReadFrom(packet); err == nil; size, from, err = conn.ReadFrom(packet) {
		var message dnsmessage.Message
		if message.Unpack(packet[:size]) != nil || len(message.Questions) != 1 {
			continue
		}
		question := message.Questions[0]
		if queries, err := os.OpenFile("/tmp/queries", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err == nil {
			fmt.Fprintln(queries, question.Name)
			queries.Close()
		}
		var body dnsmessage.ResourceBody = &dnsmessage.AResource{A: usual.As4()}
		kind := dnsmessage.TypeA
		switch name := question.Name.String(); {
		case strings.HasSuffix(name, ".public.test."):
			body = &dnsmessage.AResource{A: [4]byte{203, 0, 113, 1}}
		case strings.HasSuffix(name, ".six.test."):
			kind, body = dnsmessage.TypeAAAA, &dnsmessage.AAAAResource{AAAA: netip.MustParseAddr(unroutedIPv6).As16()}
		}
		message.Response, message.RecursionAvailable, message.Additionals = true, true, nil
		if question.Type == kind {
			message.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: 300}, Body: body}}
		}
		if answer, err := message.Pack(); err == nil {
			_, _ = conn.WriteTo(answer, from) // The asker tries again.
		}
	}
}

// publish ARCHIVE TEXT serves, as $REGISTRY/agent:1, an index whose image is ARCHIVE's with TEXT in /which.
// It keeps the index's digest in $DIGEST. Each request is written to $HOME/registry.seen, and fails while $HOME/registry.down exists.
func publishImage(ts *testscript.TestScript, _ bool, args []string) {
	if ts.Getenv("REGISTRY") == "" {
		serveRegistry(ts)
	}
	base, err := tarball.ImageFromPath(ts.MkAbs(args[0]), nil)
	ts.Check(err)
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	ts.Check(errors.Join(archive.AddFS(fstest.MapFS{"which": {Data: []byte(args[1]), Mode: 0o644}}), archive.Close()))
	image, err := mutate.AppendLayers(base, static.NewLayer(files.Bytes(), types.OCIUncompressedLayer))
	ts.Check(err)
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}}})
	tag, err := name.NewTag(ts.Getenv("REGISTRY") + "/agent:1")
	ts.Check(err)
	ts.Check(remote.WriteIndex(tag, index))
	digest, err := index.Digest()
	ts.Check(err)
	ts.Setenv("DIGEST", digest.String())
}

func serveRegistry(ts *testscript.TestScript) {
	home, images := ts.Getenv("HOME"), registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, up := os.Stat(home + "/registry.down")
		if os.WriteFile(home+"/registry.seen", []byte(r.URL.Path), 0o644) != nil || up == nil {
			w.WriteHeader(http.StatusGone)
			return
		}
		images.ServeHTTP(w, r)
	}))
	settings := ts.Getenv("MSB_HOME") + "/config.json"
	ts.Defer(func() { server.Close(); os.Remove(settings) })
	ts.Setenv("REGISTRY", server.Listener.Addr().String())
	ts.Check(os.WriteFile(settings, fmt.Appendf(nil, `{"registries":{"hosts":{%q:{"insecure":true}}}}`, server.Listener.Addr()), 0o644))
}

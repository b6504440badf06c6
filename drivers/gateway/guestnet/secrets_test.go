//go:build linux

package guestnet_test

import (
	"bufio"
	"compress/gzip"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"acq/drivers/gateway"
	"acq/drivers/gateway/authority"
	"acq/drivers/gateway/netlog"
	"acq/drivers/gateway/policy"
	"acq/kits/netrule"
	"acq/spec"
)

const (
	realKey  = "sk-real-0123456789"
	accepted = "accepted"
)

var placeholder = policy.Placeholder("api")

func withSecret(p gateway.Policy, value string, hosts ...string) gateway.Policy {
	secret := gateway.Secret{Secret: spec.Secret{Name: "api"}, Value: spec.NewSecretValue(value)}
	for _, host := range hosts {
		secret.Hosts = append(secret.Hosts, must(netrule.Parse(host)))
	}
	p.Network.Allow, p.Secrets = append(p.Network.Allow, allowing(hosts...).Network.Allow...), append(p.Secrets, secret)
	return p
}

func checkKey(key string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			http.Error(w, "rejected", http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, accepted)
	}
}

// newAPI returns a sandbox with a secret for a server, and the server's address.
func newAPI(t *testing.T, handler http.HandlerFunc) (*sandbox, string) {
	s := newSandbox(t)
	address := serveHTTPS(t, s.root, handler).of("api.test")
	s.gateway.SetPolicy(withSecret(allowing(), realKey, address))
	return s, address
}

func request(method, url string, body io.Reader) *http.Request {
	r := must(http.NewRequest(method, url, body))
	r.Header.Set("Authorization", "Bearer "+placeholder)
	return r
}

// A reply is a response that has been read.
type reply struct {
	status          int
	header, trailer http.Header
	body            string
}

func fetch(t *testing.T, client *http.Client, r *http.Request) reply {
	t.Helper()
	response, err := client.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, response.Trailer, string(body)}
}

func get(t *testing.T, client *http.Client, address string) reply {
	t.Helper()
	return fetch(t, client, request(http.MethodGet, "https://"+address, nil))
}

func eachVersion(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("HTTP1", func(t *testing.T) { test(t, false) })
	t.Run("HTTP2", func(t *testing.T) { test(t, true) })
}

func TestClientsTrustTheGateway(t *testing.T) {
	const goClient = `package main
import ("io"; "net/http"; "os")
func main() {
	r, _ := http.NewRequest("GET", os.Args[1], nil)
	r.Header.Set("Authorization", os.Args[2])
	response, err := http.DefaultClient.Do(r)
	if err != nil { panic(err) }
	io.Copy(os.Stdout, response.Body)
}`
	source := filepath.Join(t.TempDir(), "client.go")
	check(os.WriteFile(source, []byte(goClient), 0o600))
	for name, argv := range map[string][]string{
		"curl": {"sh", "-c", `curl -sS -H "Authorization: $1" "$0"`},
		"node": {"node", "-e", `fetch(process.argv[1], {headers: {authorization: process.argv[2]}}).then(r => r.text()).then(t => process.stdout.write(t))`},
		"python": {"python3", "-c", `
import ssl, sys, urllib.request as u
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(u.urlopen(u.Request(sys.argv[1], headers={"Authorization": sys.argv[2]}), context=context).read().decode(), end="")`},
		"go": {"go", "run", source},
	} {
		t.Run(name, func(t *testing.T) {
			s, address := newAPI(t, checkKey(realKey))
			s.env = append(s.env, "NODE_NO_WARNINGS=1", "GOTOOLCHAIN=local", "GOCACHE="+goCache())
			equal(t, "reply", s.run(append(argv, "https://"+address, "Bearer "+placeholder)...), accepted)
		})
	}
}

func goCache() string {
	if dir := os.Getenv("GOCACHE"); dir != "" {
		return dir
	}
	return filepath.Join(must(os.UserCacheDir()), "go-build")
}

func TestSecretForAnAddressOrAWildcard(t *testing.T) {
	s := newSandbox(t)
	p := serveHTTPS(t, s.root, checkKey(realKey))
	s.gateway.SetPolicy(withSecret(allowing(), realKey, p.of(publicAddr), p.of("*.api.test")))
	for _, host := range []string{publicAddr, "eu.api.test"} {
		equal(t, host, get(t, s.client(true), p.of(host)).body, accepted)
	}
}

func TestSecretGoesOnlyToItsHost(t *testing.T) {
	s := newSandbox(t)
	seen := make(chan string, 10)
	record := func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header.Get("Authorization") }
	https, otherPort, plain := serveHTTPS(t, s.root, record), serveHTTPS(t, s.root, record), serveHTTP(t, record)
	p := withSecret(allowing(https.of("github.test"), otherPort.of("ghe.test")), realKey, https.of("ghe.test"), plain.of("ghe.test"))
	p.Secrets = append(p.Secrets, gateway.Secret{
		Secret: spec.Secret{Name: "another", Hosts: []netrule.Rule{netrule.Rule(https.of("another.test"))}}, Value: spec.NewSecretValue("another-value"),
	})
	p.Network.Allow = append(p.Network.Allow, spec.Allowed{Rule: p.Secrets[1].Hosts[0]})
	s.gateway.SetPolicy(p)

	curl := func(args ...string) string {
		return s.run(append([]string{"curl", "-sS", "-H", "Authorization: " + placeholder, "-o", "/dev/null", "-w", "%{http_code}"}, args...)...)
	}
	for name, args := range map[string][]string{
		"another allowed host":              {"https://" + https.of("github.test")},
		"another secret's host":             {"https://" + https.of("another.test")},
		"another port":                      {"https://" + otherPort.of("ghe.test")},
		"no TLS":                            {"http://" + plain.of("ghe.test")},
		"its Host inside TLS to another":    {"-H", "Host: ghe.test", "https://" + https.of("github.test")},
		"its TLS name at another's address": {"--connect-to", "::github.test:", "https://" + https.of("ghe.test")},
		"another TLS name at its address":   {"--connect-to", "::ghe.test:", "https://" + https.of("github.test")},
	} {
		equal(t, name, curl(args...), "200")
		equal(t, name, <-seen, placeholder)
	}
	for _, version := range []string{"--http1.1", "--http2"} {
		equal(t, "another Host inside TLS to it", curl(version, "-H", "Host: github.test", "https://"+https.of("ghe.test")), "421")
	}
	curl("https://" + https.of("ghe.test"))
	equal(t, "its own host", <-seen, realKey)
	equal(t, "other requests", len(seen), 0)
}

func TestEchoShowsThePlaceholder(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		value := r.Header.Get("Authorization")
		w.Header().Set("Echo", value)
		w.WriteHeader(http.StatusEarlyHints)
		switch r.URL.Path {
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			compressed := gzip.NewWriter(w)
			defer compressed.Close()
			send(compressed, value)
		case "/pieces":
			w.Header().Set("Trailer", "Last-Echo")
			for _, piece := range []string{value[:14], value[14:]} {
				send(w, piece)
				w.(http.Flusher).Flush()
				time.Sleep(20 * time.Millisecond)
			}
			w.Header().Set("Last-Echo", value)
		default:
			send(w, value)
		}
	}
	eachVersion(t, func(t *testing.T, http2 bool) {
		s, address := newAPI(t, echo)
		for _, sent := range []string{"Bearer " + placeholder, "Basic " + base64.StdEncoding.EncodeToString([]byte("x:"+placeholder))} {
			for _, path := range []string{"/", "/gzip", "/pieces"} {
				var early string
				trace := &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
					early = header.Get("Echo")
					return nil
				}}
				r := request(http.MethodGet, "https://"+address+path, nil).WithContext(httptrace.WithClientTrace(t.Context(), trace))
				r.Header.Set("Authorization", sent)
				got := fetch(t, s.client(http2), r)
				if path == "/gzip" {
					got.body = read(must(gzip.NewReader(strings.NewReader(got.body))), 1000)
				}
				equal(t, path+" body", got.body, sent)
				equal(t, path+" header", got.header.Get("Echo"), sent)
				equal(t, path+" early header", early, sent)
				if path == "/pieces" {
					equal(t, "trailer", got.trailer.Get("Last-Echo"), sent)
				}
			}
		}
	})
}

func TestRotationReachesOpenConnections(t *testing.T) {
	eachVersion(t, func(t *testing.T, http2 bool) {
		s := newSandbox(t)
		seen := make(chan string, 1)
		address := serveHTTPS(t, s.root, func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header.Get("Authorization") }).of("api.test")
		client := s.client(http2)
		sends := func(p gateway.Policy, want string) (reused bool) {
			s.gateway.SetPolicy(p)
			time.Sleep(50 * time.Millisecond) // For the client to notice a connection that was ended.
			trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused = info.Reused }}
			fetch(t, client, request(http.MethodGet, "https://"+address, nil).WithContext(httptrace.WithClientTrace(t.Context(), trace)))
			equal(t, "the server saw", <-seen, "Bearer "+want)
			return reused
		}
		sends(allowing(address), placeholder)
		sends(withSecret(allowing(), "first-value", address), "first-value")
		equal(t, "same connection when rotated", sends(withSecret(allowing(), "second-value", address), "second-value"), true)
		equal(t, "same connection when removed", sends(allowing(address), placeholder), true)
		equal(t, "same connection when stored again", sends(withSecret(allowing(), "third-value", address), "third-value"), true)
	})
}

func TestFailuresAreToldApart(t *testing.T) {
	s := newSandbox(t)
	closed, closedPort := listen(t)
	closed.Close()
	rejecting := serveHTTPS(t, s.root, checkKey("another key"))
	forged := serveHTTPS(t, must(authority.Open(t.TempDir())), func(http.ResponseWriter, *http.Request) { t.Error("an unverified server got a request") })
	garbled := serveHTTPS(t, s.root, func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		check(err)
		send(conn, r.Header.Get("Authorization")+"\r\n\r\n")
		conn.Close()
	})
	s.gateway.SetPolicy(withSecret(allowing(), realKey,
		"missing.test", "broken.test", closedPort.of("down.test"), rejecting.of("picky.test"), forged.of("forged.test"), garbled.of("garbled.test")))

	for address, c := range map[string]struct {
		output string
		event  netlog.Event
	}{
		"denied.test:443":          {"Could not resolve", netlog.Event{}},
		"missing.test:443":         {"Could not resolve", netlog.Event{Allowed: true, Failure: netlog.FailedDNS, Reason: "no such host"}},
		"broken.test:443":          {"Could not resolve", netlog.Event{Allowed: true, Failure: netlog.FailedDNS, Reason: "misbehaving"}},
		closedPort.of("down.test"): {"connection refused", netlog.Event{Allowed: true, Failure: netlog.FailedConnect}},
		forged.of("forged.test"):   {"unknown authority", netlog.Event{Allowed: true, Failure: netlog.FailedTLS}},
		garbled.of("garbled.test"): {placeholder, netlog.Event{Allowed: true, Failure: netlog.FailedHTTP}},
		rejecting.of("picky.test"): {"rejected", netlog.Event{Allowed: true, Failure: netlog.RejectedKey, Reason: "secret api"}},
	} {
		// Upgrade keeps the request on HTTP/1, where a server can garble its reply.
		output, _ := s.try("curl", "-sS", "--http1.1", "-H", "Connection: Upgrade", "-H", "Upgrade: test", "-H", "Authorization: Bearer "+placeholder, "https://"+address)
		if !strings.Contains(output, c.output) {
			t.Errorf("%s: got %q, want %q in it", address, output, c.output)
		}
		c.event.Host, _, _ = net.SplitHostPort(address)
		s.wantEvent(c.event)
	}
	if _, err := s.try("curl", "--cacert", "root.pem", "--capath", ".", "https://"+rejecting.of("picky.test")); err == nil {
		t.Error("a client that lacks the CA accepted the gateway")
	}
	s.wantEvent(netlog.Event{Host: "picky.test", Allowed: true, Failure: netlog.FailedTLS, Reason: "the sandbox's CA"})
	equal(t, "the key is logged", strings.Contains(fmt.Sprint(s.events()), realKey), false)
}

func TestSecretHostThatIsSlowOrNotTLS(t *testing.T) {
	s := newSandbox(t)
	ssh, https := serveBanner(t), serveHTTPS(t, s.root, checkKey(realKey))
	s.gateway.SetPolicy(withSecret(allowing(), realKey, ssh.of("api.test"), https.of("api.test")))
	equal(t, "a server that speaks first", s.reaches(ssh.of("api.test")), true)

	conn := tls.Client(s.connect(https.of("api.test")), &tls.Config{ServerName: "api.test", RootCAs: s.trusted})
	time.Sleep(500 * time.Millisecond)
	check(request(http.MethodGet, "https://api.test", nil).Write(conn))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(err)
	defer response.Body.Close()
	equal(t, "a client that greets late", read(response.Body, 100), accepted)
}

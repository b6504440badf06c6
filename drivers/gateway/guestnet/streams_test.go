//go:build linux

package guestnet_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// keyed answers only requests that carry the real key.
func keyed(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != realKey && r.Header.Get("Authorization") != "Bearer "+realKey {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler(w, r)
	}
}

var pause = flag.Duration("pause", time.Second, "how long an event stream stays silent")

func TestEventsArriveAtOnce(t *testing.T) {
	eachVersion(t, func(t *testing.T, http2 bool) {
		t.Parallel()
		events := make(chan string)
		defer close(events)
		s, address := newAPI(t, keyed(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			w.(http.Flusher).Flush()
			for event := range events {
				send(w, event)
				w.(http.Flusher).Flush()
			}
		}))
		client := s.client(http2)
		client.Timeout += *pause
		response, err := client.Do(request(http.MethodGet, "https://"+address, nil))
		check(err)
		defer response.Body.Close()
		time.Sleep(*pause)
		for _, event := range []string{"data: one\n\n", "data: ends as the key starts: " + realKey[:1], "\n\n"} {
			events <- event
			equal(t, "event", read(response.Body, len(event)), event)
		}

		s.gateway.SetPolicy(allowing())
		if _, err := response.Body.Read(make([]byte, 1)); err == nil || err == io.EOF || strings.Contains(err.Error(), "Timeout") {
			t.Errorf("a stream that is no longer allowed ended with %v", err)
		}
	})
}

func TestWebSocketFramesPassBothWays(t *testing.T) {
	s, address := newAPI(t, keyed(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		check(err)
		defer conn.Close()
		send(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n\x81\x12"+realKey)
		_, _ = io.Copy(conn, buffered)
	}))
	conn := tls.Client(s.connect(address), &tls.Config{ServerName: "api.test", RootCAs: s.trusted})
	r := request(http.MethodGet, "https://"+address, nil)
	r.Header.Set("Connection", "Upgrade")
	r.Header.Set("Upgrade", "websocket")
	check(r.Write(conn))
	frames := bufio.NewReader(conn)
	response, err := http.ReadResponse(frames, r)
	check(err)
	defer response.Body.Close()
	equal(t, "status", response.StatusCode, http.StatusSwitchingProtocols)
	equal(t, "a frame that echoes the key", read(frames, 2+len(realKey)), "\x81\x12"+placeholder[:len(realKey)])
	for _, frame := range []string{"\x81\x82\x00\x00\x00\x00hi", "\x89\x80\x01\x02\x03\x04"} {
		send(conn, frame)
		equal(t, "frame", read(frames, len(frame)), frame)
	}
}

func TestGRPCStreamsAndTrailers(t *testing.T) {
	s, address := newAPI(t, keyed(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Seen", r.Proto+" "+r.Header.Get("Te"))
		for w.(http.Flusher).Flush(); ; w.(http.Flusher).Flush() {
			if _, err := io.CopyN(w, r.Body, 7); err != nil {
				break
			}
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		w.Header().Set(http.TrailerPrefix+"Seen-Last", r.Trailer.Get("Sum"))
	}))
	body, messages := io.Pipe()
	r := request(http.MethodPost, "https://"+address+"/Service/Chat", body)
	r.Header.Set("Te", "trailers")
	r.Trailer = http.Header{"Sum": {"42"}}
	response, err := s.client(true).Do(r)
	check(err)
	defer response.Body.Close()
	equal(t, "the server saw", response.Header.Get("Seen"), "HTTP/2.0 trailers")
	for _, message := range []string{"\x00\x00\x00\x00\x02hi", "\x00\x00\x00\x00\x02ho"} {
		send(messages, message)
		equal(t, "message", read(response.Body, len(message)), message)
	}
	messages.Close()
	equal(t, "the rest", read(response.Body, 1), "")
	equal(t, "status", response.Trailer.Get("Grpc-Status"), "0")
	equal(t, "the request's trailer", response.Trailer.Get("Seen-Last"), "42")
}

func TestBodiesAreByteExact(t *testing.T) {
	large := make([]byte, 8<<20)
	must(rand.Read(large))
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	send(writer, strings.Repeat(rand.Text()+placeholder, 20_000))
	writer.Close()
	eachVersion(t, func(t *testing.T, http2 bool) {
		s, address := newAPI(t, keyed(func(w http.ResponseWriter, r *http.Request) {
			body := must(io.ReadAll(r.Body))
			w.Header()["Content-Encoding"] = r.Header["Content-Encoding"]
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			must(w.Write(body))
		}))
		for name, body := range map[string][]byte{"large": large, "gzip": compressed.Bytes(), "placeholder": []byte(placeholder), "empty": nil} {
			r := request(http.MethodPost, "https://"+address, bytes.NewReader(body))
			if name == "gzip" {
				r.Header.Set("Content-Encoding", "gzip")
			}
			got := fetch(t, s.client(http2), r)
			equal(t, name, sha256.Sum256([]byte(got.body)), sha256.Sum256(body))
			equal(t, name+" length", got.header.Get("Content-Length"), fmt.Sprint(len(body)))
		}
	})
}

func TestRequestArrivesAsWritten(t *testing.T) {
	s, address := newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI, " ", r.Header)
	})
	for _, version := range []string{"--http1.1", "--http2"} {
		for _, target := range []string{"/@scope%2fname", "/a/../b//c%2F%7e|^", "//a%2fb", "/q?a=1;b=%zz&key=" + placeholder, "/empty?"} {
			output := s.run("curl", "-sSg", version, "--path-as-is", "-H", "User-Agent:", "-H", "Accept:", "-H", "X-Forwarded-For: a", "https://"+address+target)
			equal(t, version, output, target+" map[X-Forwarded-For:[a]]")
		}
	}
}

func TestGitClonesAndPushes(t *testing.T) {
	repositories := t.TempDir()
	git, _ := exec.LookPath("git")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repositories, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=agent"}}
	s, address := newAPI(t, keyed(func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body)) // CGI has no chunks.
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	}))
	s.run("git", "init", "-q", "--bare", "-b", "main", repositories+"/project.git")
	s.run("sh", "-ec", `
		git clone -q "$0" first
		head -c 3000000 /dev/urandom >first/large
		git -C first add large
		git -C first -c user.name=a -c user.email=a@test commit -qm large
		git -C first push -q origin HEAD:main
		git clone -q "$0" second
		cmp first/large second/large`, "https://x-access-token:"+placeholder+"@"+address+"/project.git")
}

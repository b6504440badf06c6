package greeting

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http2/hpack"
)

var errDenied = errors.New("denied")

type recording struct {
	bytes.Buffer
	client io.Reader
}

func (r *recording) Pass(limit int64) (int64, error) {
	return r.ReadFrom(io.LimitReader(r.client, limit))
}

// forward approves only the host "ok".
func forward(client io.Reader) (passed string, err error) {
	server := &recording{client: client}
	err = NewStream(client).Forward(server, func(host string) error {
		if host != "ok" {
			return errDenied
		}
		return nil
	})
	return server.String(), err
}

// capture is a connection on which one side writes, and then reads the end.
type capture struct {
	net.Conn
	io.ReadWriter
}

func (c capture) Read(p []byte) (int, error)  { return c.ReadWriter.Read(p) }
func (c capture) Write(p []byte) (int, error) { return c.ReadWriter.Write(p) }

func duplex(r io.Reader, w io.Writer) capture {
	return capture{ReadWriter: struct {
		io.Reader
		io.Writer
	}{r, w}}
}

func hello(name string) string {
	var sent bytes.Buffer
	config := &tls.Config{ServerName: name, InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519}}
	_ = tls.Client(duplex(strings.NewReader(""), &sent), config).Handshake()
	return sent.String()
}

// inRecords splits a greeting over many TLS records.
func inRecords(record string) (split string) {
	for piece := range slices.Chunk([]byte(record[recordHeader:]), 3) {
		split += record[:3] + string([]byte{0, byte(len(piece))}) + string(piece)
	}
	return split
}

func frames(authorities ...string) string {
	text := []byte(http2Preface + "\x00\x00\x00\x04\x00\x00\x00\x00\x00")
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, authority := range authorities {
		block.Reset()
		_ = encoder.WriteField(hpack.HeaderField{Name: ":authority", Value: authority})
		// Padded, with a priority, and split over a continuation.
		text = append(text, 0, 0, 8, frameHeaders, flagPadded|flagPriority, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, block.Bytes()[0], 0)
		text = append(append(text, 0, 0, byte(block.Len()-1), frameContinuation, flagEndHeaders, 0, 0, 0, 1), block.Bytes()[1:]...)
	}
	return string(text)
}

const (
	okRequest    = "GET / HTTP/1.1\r\nHost: ok\r\n\r\n"
	otherRequest = "GET / HTTP/1.1\r\nHost: other\r\n\r\n"
	post         = "POST / HTTP/1.1\r\nHost: ok:80\r\n"
	chunked      = post + "Transfer-Encoding: chunked\r\n\r\n"
	upgrade      = "GET / HTTP/1.1\r\nHost: ok\r\nUpgrade: any\r\n\r\n"
)

func streams() map[error][]string {
	return map[error][]string{
		nil: {
			"", "SSH-2.0-client\r\n\x00\x01", "EHLO other\r\n", "GET key\r\n", "\x16\x03\x00\x00\x2a\x00\x00\x00",
			hello("ok") + "\x17\x03\x03", inRecords(hello("ok")), hello(""),
			okRequest + "\r\n" + okRequest, "GET / HTTP/1.0\n\n", "GET http://ok/ HTTP/1.1\r\nHost: ok\r\n\r\n",
			post + "Content-Length: 31\r\n\r\n" + otherRequest + okRequest,
			chunked + "1f;ext\r\n" + otherRequest + "\r\n0\r\nSum: 1\r\n\r\n" + okRequest,
			upgrade + "\x81\x80", upgrade + frames("ok"), frames("ok", "ok:80", "ok"),
		},
		errDenied: {
			hello("other"), inRecords(hello("other")), "\x16\x00\x00" + hello("other")[3:],
			otherRequest, okRequest + otherRequest, "\r\n\n" + otherRequest, upgrade + otherRequest, upgrade + hello("other"),
			"odd\t/  HTTP/1.1\nhOsT:\tother \n\n", "GET / HTTP/1.1\r\nHost: ok\r\nHost: other\r\n\r\n",
			"GET http://other/ HTTP/1.1\r\nHost: ok\r\n\r\n", "CONNECT other:443 HTTP/1.1\r\nHost: ok\r\n\r\n",
			post + "Content-Length: 2\r\n\r\nhi" + otherRequest, chunked + "2\r\nhi\r\n0\r\n\r\n" + otherRequest,
			frames("other"), frames("ok", "other"), upgrade + frames("other"),
		},
		ErrMalformed: {
			"\x15\x03\x01\x00\x02\x01\x00" + hello("other"), "\x16\x03\x01\x00\x00" + hello("other"), "\x16\x03\x01\x00\x05\x01\x00\x00\x01\x00",
			okRequest + "\x00garbage", "GET http://other/\r\n", "GET http://ok@other/ HTTP/1.1\r\n\r\n",
			"GET / HTTP/1.1\r\nHost : other\r\n\r\n", "GET / HTTP/1.1\r\nHost: ok\r\n other\r\n\r\n", "GET / HTTP/1.1\r\nA: b\rHost: other\r\n\r\n",
			"GET / HTTP/1.1\r\nHost: other@ok\r\n\r\n", post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
			post + "Content-Length: +1\r\n\r\n", post + "Transfer-Encoding: identity\r\n\r\n",
			chunked + "1\r\ntoo long\r\n", chunked + "1;\nx\r\n", chunked + "-1\r\n",
		},
	}
}

func TestForward(t *testing.T) {
	for want, inputs := range streams() {
		for _, input := range inputs {
			for _, client := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
				passed, err := forward(client)
				if !errors.Is(err, want) || !strings.HasPrefix(input, passed) || (passed == input) != (want == nil) {
					t.Errorf("%.200q: passed %.200q with error %v, want %v", input, passed, err, want)
				}
			}
		}
	}
}

func TestLongLines(t *testing.T) {
	long := strings.Repeat("x", 3*maxRequestLine)
	for input, want := range map[string]error{
		long:                             nil,
		"SET key " + long + "\r\n":       nil,
		long + otherRequest:              ErrMalformed,
		"GET /" + long + " HTTP/1.1\n":   ErrMalformed,
		post + "A: " + long + "\r\n\r\n": ErrMalformed,
	} {
		if passed, err := forward(strings.NewReader(input)); !errors.Is(err, want) || (passed == input) != (want == nil) {
			t.Errorf("%.20q: passed %d of %d bytes with error %v, want %v", input, len(passed), len(input), err, want)
		}
	}
}

func addSeeds(f *testing.F) {
	for _, inputs := range streams() {
		for _, input := range inputs {
			f.Add(input)
		}
	}
}

// FuzzTLSGreeting checks that Go's TLS server finds no other name in what is passed on.
func FuzzTLSGreeting(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, input string) {
		passed, _ := forward(strings.NewReader(input))
		_ = tls.Server(duplex(strings.NewReader(passed), io.Discard), &tls.Config{
			GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
				if info.ServerName != "ok" && info.ServerName != "" {
					t.Errorf("the server sees %q", info.ServerName)
				}
				return nil, errDenied
			},
		}).Handshake()
	})
}

// FuzzHTTPRequests checks that bytes pass unchanged, and that Go's HTTP server finds no other host in them.
func FuzzHTTPRequests(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, input string) {
		passed, _ := forward(iotest.HalfReader(strings.NewReader(input)))
		if !strings.HasPrefix(input, passed) {
			t.Fatalf("passed %q", passed)
		}
		for requests := bufio.NewReader(strings.NewReader(passed)); ; {
			request, err := http.ReadRequest(requests)
			if err != nil || request.Method == "PRI" {
				return
			}
			if host, _, _ := strings.Cut(strings.Trim(request.Host, "["), ":"); strings.Trim(host, "]") != "ok" && host != "" {
				t.Fatalf("the server sees %q", request.Host)
			}
			if _, err := io.Copy(io.Discard, request.Body); err != nil {
				return
			}
		}
	})
}

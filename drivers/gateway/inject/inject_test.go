package inject

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"acq/drivers/gateway/policy"
	"acq/spec"
)

const value = "sk-real/key&0123"

var placeholder = policy.Placeholder("api")

func exchange(header http.Header) *Exchange {
	return Request(header, []Secret{{"api", placeholder, spec.NewSecretValue(value)}})
}

func TestRequest(t *testing.T) {
	for _, c := range []struct{ name, sent, want string }{
		{"X-Api-Key", placeholder, value},
		{"Cookie", "a=" + placeholder + "; b=" + policy.Placeholder("other"), "a=" + value + "; b=" + policy.Placeholder("other")},
		{"Authorization", "Basic not base64", "Basic not base64"},
		{"Authorization", "basic dXNlcjpwYXNz", "basic dXNlcjpwYXNz"},
		{"Accept-Encoding", "br, gzip;q=0.5, zstd", "gzip;q=0.5"},
		{"Accept-Encoding", "*", "identity"},
	} {
		header := http.Header{c.name: {c.sent}}
		e := exchange(header)
		if got := header.Get(c.name); got != c.want || (len(e.Used) > 0) != strings.Contains(c.want, value) {
			t.Errorf("%s: %s became %s, using %v", c.name, c.sent, got, e.Used)
		}
	}
}

func respond(header http.Header, length int, body io.Reader) (io.Reader, error) {
	response := &http.Response{Header: header, ContentLength: int64(length), Body: io.NopCloser(body), Request: &http.Request{}}
	err := exchange(http.Header{}).Response(response)
	return response.Body, err
}

func readResponse(header http.Header, length int, body io.Reader) (string, error) {
	redacted, err := respond(header, length, body)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(redacted)
	return string(content), err
}

func TestEchoes(t *testing.T) {
	padding := strings.Repeat(".", maxWhole)
	for name, c := range map[string]struct{ body, want string }{
		"twice":   {value + value, placeholder + placeholder},
		"in JSON": {`"sk-real/key\u00260123"`, `"` + placeholder + `"`},
		"in URL":  {"?k=sk-real%2Fkey%260123", "?k=" + placeholder},
		"a part":  {value[:10], value[:10]},
		"large":   {padding + value, padding + placeholder[:len(value)]},
	} {
		if got, err := readResponse(http.Header{}, len(c.body), strings.NewReader(c.body)); got != c.want || err != nil {
			t.Errorf("%s: got %.100q, %v", name, got, err)
		}
	}
}

func TestBrokenStreamKeepsItsPartOfASecret(t *testing.T) {
	got, err := readResponse(http.Header{}, -1, io.MultiReader(strings.NewReader("key: "+value[:10]), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if got != "key: " || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzRedactor(f *testing.F) {
	f.Add("abcabcabd", "abcabd", uint8(1), true)
	f.Add("xaaaaaaaay", "aaaaa", uint8(2), false)
	f.Add("no secret, but its start: sec", "secrets", uint8(5), false)
	f.Fuzz(func(t *testing.T, input, secret string, pieceSize uint8, sameLength bool) {
		if len(secret) < telling || strings.ContainsAny(secret, "#*") {
			return
		}
		r := redactor{sameLength: sameLength}
		r.swaps.add(secret, "#")
		var got []byte
		for rest := input; rest != ""; {
			size := min(len(rest), int(pieceSize)+1)
			out, _ := r.feed([]byte(rest[:size]), size == len(rest))
			got, rest = append(got, out...), rest[size:]
		}
		switch {
		case bytes.Contains(got, []byte(secret)),
			sameLength && len(got) != len(input),
			!strings.Contains(input, secret) && string(got) != input,
			bytes.Count(got, []byte("#")) != strings.Count(strings.ReplaceAll(input, secret, "#"), "#"):
			t.Errorf("got %q", got)
		}
	})
}

func compressed(members ...string) string {
	var out bytes.Buffer
	for _, member := range members {
		writer := gzip.NewWriter(&out)
		_, _ = io.WriteString(writer, member)
		writer.Close()
	}
	return out.String()
}

// decompressed returns as much as can be made out.
func decompressed(body string) string {
	content, _ := io.ReadAll(&members{source: strings.NewReader(body)})
	return string(content)
}

func TestCompressedResponses(t *testing.T) {
	header := func() http.Header { return http.Header{"Content-Encoding": {"gzip"}} }
	random := make([]byte, 65_000)
	_, _ = rand.Read(random)
	text := hex.EncodeToString(random)
	for _, body := range []string{"", "not gzip at all", compressed(text), compressed("a", "", value[:8]), compressed(text)[:50_000], compressed("a") + "rest"} {
		for _, length := range []int{len(body), -1} {
			if got, err := readResponse(header(), length, iotest.HalfReader(strings.NewReader(body))); got != body || err != nil {
				t.Errorf("%d bytes without a secret became %d, with error %v", len(body), len(got), err)
			}
		}
	}

	late := compressed(text+value[:6], value[6:])
	if got, err := readResponse(header(), len(late), strings.NewReader(late)); decompressed(got) != text+placeholder || err != nil {
		t.Errorf("a short response was not rewritten: %v", err)
	}
	if got, err := readResponse(header(), -1, strings.NewReader(late)); strings.Contains(decompressed(got), value[:6]) || !errors.Is(err, ErrCompressedEcho) {
		t.Errorf("a stream was not ended before the secret: %v", err)
	}
}

func TestCompressedEventsAreNotHeldBack(t *testing.T) {
	for _, first := range []string{"data: one\n\n", "data: " + value + "\n\n"} {
		source, server := io.Pipe()
		go func() {
			writer := gzip.NewWriter(server)
			_, _ = io.WriteString(writer, first)
			_ = writer.Flush()
		}()
		body, _ := respond(http.Header{"Content-Encoding": {"gzip"}}, -1, source)
		want := strings.ReplaceAll(first, value, placeholder)
		if got, err := io.ReadAll(io.LimitReader(&members{source: body}, int64(len(want)))); string(got) != want {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

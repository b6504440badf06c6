//go:build linux || darwin

package relay

import (
	"bytes"
	"io"
	"net"
	"strconv"
	"testing"

	"acq/drivers"
)

// A recording is a guest that says what it holds, whatever it is told.
type recording struct {
	net.Conn
	said io.Reader
}

func (r recording) Read(buffer []byte) (int, error) { return r.said.Read(buffer) }
func (r recording) Write(data []byte) (int, error)  { return len(data), nil }
func (r recording) Close() error                    { return nil }

func FuzzGuestFrames(f *testing.F) {
	var seed bytes.Buffer
	guest := sender{to: &seed}
	for _, sent := range []frame{{opened, 1, nil}, {stdout, 0, []byte("out")}, {taken, 1, nil}, {stderr, 0, []byte("err")}, {data, 2, []byte("x")}, {exited, 0, []byte("7")}} {
		guest.send(sent.kind, sent.stream, sent.body)
	}
	f.Add(seed.Bytes())
	f.Add(bytes.Repeat([]byte("d\x00\x00\x00\x01\x00\x00\x00\x00"), 2*window))
	f.Add([]byte("1\x00\x00\x00\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, said []byte) {
		var rewritten, wanted, output bytes.Buffer
		status, host := "", sender{to: &rewritten}
		for input, over := bytes.NewReader(said), false; ; {
			got, err := readFrame(input)
			if err != nil {
				break
			}
			host.send(got.kind, got.stream, got.body)
			switch {
			case over:
			case got.kind == stdout:
				wanted.Write(got.body)
			case got.kind == exited:
				status, over = string(got.body), true
			case got.kind == failed:
				over = true
			}
		}
		if !bytes.HasPrefix(said, rewritten.Bytes()) {
			t.Errorf("the frames were read as %q", rewritten.Bytes())
		}

		got, err := run(t.Context(), recording{said: bytes.NewReader(said)}, "true", drivers.Command{Stdout: &output})
		if want, wrong := strconv.Atoi(status); err == nil && (wrong != nil || got != want || got > 255) || output.String() != wanted.String() {
			t.Errorf("the command gave %d, %v and %q, for the status %q and %q", got, err, output.Bytes(), status, wanted.Bytes())
		}

		// Nobody reads this stream, and yet the guest cannot make the relay wait, or give it another's frames.
		s := &stream{id: 1, incoming: make(chan frame, window+2), sent: make(chan struct{}, window)}
		s.near.UnixConn = &net.UnixConn{}
		(&Relay{streams: map[uint32]*stream{s.id: s}}).receive(bytes.NewReader(said))
		for close(s.incoming); len(s.incoming) > 0; {
			if got := <-s.incoming; got.stream != s.id || len(got.body) > chunk {
				t.Errorf("the stream was given %+v", got)
			}
		}
	})
}

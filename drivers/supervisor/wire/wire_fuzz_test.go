//go:build linux || darwin

package wire_test

import (
	"encoding/binary"
	"maps"
	"testing"

	"acq/drivers/supervisor/wire"
)

// FuzzReceive holds each message that is taken to its frame, and to being sent on unchanged.
func FuzzReceive(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x09{\"a\":\"b\"}\x00\x00\x00\x02{}\x00\x00\x00\x09{}"))
	f.Add([]byte("\xff\xff\xff\xff{}"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		from, to := pair(t)
		again, back := pair(t)
		// Both directions fit a socket's buffer, so that no write waits.
		sent = sent[:min(len(sent), 1000)]
		if _, err := from.Write(sent); err != nil {
			t.Fatal(err)
		}
		from.Close()
		for {
			message, files, err := wire.Receive[map[string]string](to)
			if len(files) > 0 {
				t.Error("it found files where none was sent")
			}
			if err != nil {
				return
			}
			if len(sent) < 4 || int(binary.BigEndian.Uint32(sent)) > len(sent)-4 {
				t.Fatalf("it took %q from the frame %q, which is cut off", message, sent)
			}
			sent = sent[4+binary.BigEndian.Uint32(sent):]
			if err := wire.Send(again, message); err != nil {
				t.Fatal(err)
			}
			if echoed, _, err := wire.Receive[map[string]string](back); err != nil || !maps.Equal(echoed, message) {
				t.Fatalf("%q came back as %q, %v", message, echoed, err)
			}
		}
	})
}

func pair(t *testing.T) (near, far wire.Conn) {
	near, file, err := wire.Pair()
	if err == nil {
		far, err = wire.FromFile(file)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

//go:build linux || darwin

package relay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"acq/drivers"
	"acq/drivers/supervisor/wire"
	"acq/kits"
)

// connect runs a guest's end on this machine. It must never be [Argv], which ends by killing every process.
func connect(t *testing.T, perl string) *Relay {
	r, err := Connect(exec.Command("perl", "-e", perl, greeting, "no-placeholder"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func TestAStalledStreamHoldsUpNoOther(t *testing.T) {
	r := connect(t, source)
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	go wire.Accept(server, func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
	var all sync.WaitGroup
	for i := range 20 {
		conn, err := r.Dial(uint16(server.Addr().(*net.TCPAddr).Port))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if i == 0 {
			go io.Copy(conn, rand.NewChaCha8([32]byte{})) //nolint:errcheck // It is never read, and ends with the connection.
			continue
		}
		sent := make([]byte, 2<<20)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(sent)
		all.Go(func() {
			_, err := conn.Write(sent)
			if err = errors.Join(err, conn.(*net.UnixConn).CloseWrite()); err != nil {
				t.Error(err)
			}
		})
		all.Go(func() {
			if received, err := io.ReadAll(conn); !bytes.Equal(received, sent) {
				t.Errorf("%d bytes came back as %d: %v", len(sent), len(received), err)
			}
		})
	}
	all.Wait()
}

func TestASignalPassesUnreadInput(t *testing.T) {
	conn, err := connect(t, source).Attend()
	if err != nil {
		t.Fatal(err)
	}
	// More than the window and the pipes hold is offered, and the signal follows once the window is full.
	signals := make(chan drivers.Signal, 1)
	input := io.MultiReader(bytes.NewReader(make([]byte, window*chunk)), signalling(signals), rand.NewChaCha8([32]byte{}))
	if status, err := run(t.Context(), conn, "exec sleep 1000", drivers.Command{User: kits.Root, Stdin: input, Signals: signals}); status != 143 || err != nil {
		t.Errorf("got %d, %v", status, err)
	}
}

type signalling chan<- drivers.Signal

func (s signalling) Read([]byte) (int, error) {
	s <- drivers.SignalTerminate
	return 0, io.EOF
}

func TestAGuestThatBreaksTheRulesIsCutOff(t *testing.T) {
	const start = `$| = 1; $SIG{PIPE} = sub { exit }; print "a notice\n$ARGV[0]\n"; sysread STDIN, $_, 99; print pack 'a N N', 'k', 1, 0;`
	for name, offence := range map[string]string{
		"a huge frame":           `print pack 'a N N', 'd', 1, 1 << 31; <STDIN>`,
		"more than it was given": fmt.Sprintf(`print pack 'a N N/a', 'd', 1, 'x' x %d while 1`, chunk),
	} {
		t.Run(name, func(t *testing.T) {
			r := connect(t, start+offence)
			if conn, err := r.Dial(1); err == nil {
				defer conn.Close()
			}
			<-r.Ended()
			if _, err := r.Shell(t.Context(), "true", nil); !errors.Is(err, drivers.ErrNotRunning) {
				t.Errorf("after the end: %v", err)
			}
		})
	}
}

func TestAFailureToStartIsQuoted(t *testing.T) {
	if _, err := Connect(exec.Command("sh", "-c", "echo no such sandbox >&2")); err == nil || !strings.Contains(err.Error(), "no such sandbox") {
		t.Errorf("got %v", err)
	}
}

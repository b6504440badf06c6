//go:build linux || darwin

package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"acq/drivers"
	"acq/drivers/inguest"
	"acq/drivers/supervisor/wire"
)

const (
	callTimeout = 25 * time.Second
	// pulse is how often the guest is checked on: msb does not say when it has ended.
	pulse = 2 * time.Second
	// maxAnswer bounds what a guest may say to a script.
	maxAnswer = 32 << 20
)

// A Session is one connection to a guest, as root. It is safe for concurrent use.
type Session struct {
	inguest.Shell
	client *ssh.Client
	ended
}

// ended is closed when something has ended.
type ended chan struct{}

// Ended returns a channel that is closed at the end.
func (e ended) Ended() <-chan struct{} { return e }

// HasEnded reports whether the end has come.
func (e ended) HasEnded() bool {
	select {
	case <-e:
		return true
	default:
		return false
	}
}

// Connect starts server, which must speak SSH on its standard input and output, and logs in.
func Connect(server *exec.Cmd, key ssh.Signer) (*Session, error) {
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	messages := &inguest.Bounded{Limit: 4 << 10}
	server.Stdin, server.Stdout, server.Stderr = theirs, theirs, messages
	err = server.Start()
	theirs.Close()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	end := func() {
		conn.Close()
		defer time.AfterFunc(callTimeout, func() { _ = server.Process.Kill() }).Stop()
		_ = server.Wait() // Its messages say more than its status.
	}
	slow := time.AfterFunc(2*callTimeout, func() { conn.Close() })
	defer slow.Stop()
	// The server is a child of this process, so there is nobody to impersonate it.
	transport, channels, requests, err := ssh.NewClientConn(conn, "msb", &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	})
	if err != nil {
		end()
		return nil, errors.New(cmp.Or(strings.TrimSpace(messages.String()), err.Error()))
	}
	s := &Session{client: ssh.NewClient(transport, channels, requests), ended: make(ended)}
	s.Shell = s.script
	go func() {
		_ = s.client.Wait() // However it ended, the session is over.
		close(s.ended)
		end()
	}()
	go func() {
		for s.Alive() == nil {
			time.Sleep(pulse)
		}
	}()
	return s, nil
}

// Close ends the session, and all that it runs.
func (s *Session) Close() { s.client.Close() }

// Alive fails with [drivers.ErrNotRunning], and ends the session, if the guest has ended.
func (s *Session) Alive() error {
	// Being refused is an answer. The first request after the guest's end can be lost without an error, but not the second.
	for range 2 {
		conn, err := s.client.Dial("tcp", "127.0.0.1:1")
		if err == nil {
			return conn.Close()
		}
		if !errors.As(err, new(*ssh.OpenChannelError)) {
			s.Close()
			return drivers.ErrNotRunning
		}
	}
	return nil
}

// Dial connects to a port of the guest's loopback.
func (s *Session) Dial(port uint16) (net.Conn, error) {
	conn, err := s.client.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return s.client.Dial("tcp", fmt.Sprintf("[::1]:%d", port))
	}
	return conn, nil
}

// script runs one of acq's own scripts, and returns its output. msb reports a script that was killed
// as a success, so each must get as far as a last line.
func (s *Session) script(ctx context.Context, text string, stdin io.Reader) (string, error) {
	const last = "acq: done\n"
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	channel, err := s.client.NewSession()
	if err != nil {
		return "", drivers.ErrNotRunning
	}
	defer channel.Close()
	stdout, stderr := &inguest.Bounded{Limit: maxAnswer}, &inguest.Bounded{Limit: 4 << 10}
	channel.Stdin, channel.Stdout, channel.Stderr = stdin, stdout, stderr
	finished := make(chan error, 1)
	go func() { finished <- channel.Run(text + "\nprintf '" + last + "'") }()
	select {
	case <-ctx.Done():
		return "", fmt.Errorf("the guest did not answer within %s", callTimeout)
	case err = <-finished:
	}
	if output, whole := strings.CutSuffix(stdout.String(), last); whole {
		return output, nil
	}
	if s.Alive() != nil {
		return "", drivers.ErrNotRunning
	}
	return "", errors.New(cmp.Or(strings.TrimSpace(stderr.String()), fmt.Sprint("a script was cut off in the guest: ", err)))
}

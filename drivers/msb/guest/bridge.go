//go:build linux || darwin

package guest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"acq/drivers/inguest"
	"acq/kits/program"
)

// A Bridge is a socat in the guest, which passes what it accepts to a route.
type Bridge struct {
	channel *ssh.Session
	ended
}

// The path is a link to a socket with a plain name, because socat gives many characters a meaning.
const socketBridge = inguest.MakeWayForSocket + ` && ln -sfn %[3]s %[1]s || exit
`

// Bridge listens in the guest, on the path of a Unix socket or on "HOST:PORT".
func (s *Session) Bridge(address string, route int) (*Bridge, error) {
	script := "exec 2>&1; command -v socat >/dev/null || { echo the image lacks socat, which this forward needs; exit 1; }\n"
	host, port, _ := net.SplitHostPort(address)
	listen := fmt.Sprintf("TCP-LISTEN:%s,bind=%s,reuseaddr", port, host)
	if path.IsAbs(address) {
		socket := fmt.Sprintf("/run/acq/route%d.sock", route)
		script += fmt.Sprintf(socketBridge, program.Quote(address), program.Quote(path.Dir(address)), socket)
		listen = "UNIX-LISTEN:" + socket + ",unlink-early,user=1000,mode=600"
	}
	// Without -t, socat would wait only half a second for the answer after a half-close.
	script += fmt.Sprintf("exec socat -d -d -t 86400 %s,fork,backlog=128 VSOCK-CONNECT:2:%d", listen, RoutePort(route))
	channel, err := s.client.NewSession()
	if err != nil {
		return nil, err
	}
	b := &Bridge{channel, make(ended)}
	output, err := channel.StdoutPipe()
	if err = errors.Join(err, channel.Start(script)); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	defer time.AfterFunc(callTimeout, func() { b.Close() }).Stop()
	lines := bufio.NewScanner(io.LimitReader(output, 16<<10))
	said := "socat did not start"
	for lines.Scan() {
		if strings.Contains(lines.Text(), " listening on ") {
			go func() {
				_, _ = io.Copy(io.Discard, output)
				close(b.ended)
			}()
			return b, nil
		}
		if !strings.Contains(lines.Text(), "] N ") {
			said = lines.Text()
		}
	}
	b.Close()
	return nil, errors.New(said)
}

// Close ends the listener and its connections.
func (b *Bridge) Close() error {
	if err := b.channel.Close(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

//go:build linux || darwin

// Package relay reaches into a guest over the input and output of one command, which runs for as long as the guest is in use.
// That carries any number of commands, terminals and connections, and none of them can boot the guest.
package relay

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"time"

	"acq/drivers"
	"acq/drivers/gateway/policy"
	"acq/drivers/inguest"
	"acq/drivers/supervisor/wire"
	"acq/kits"
	"acq/kits/program"
)

const (
	greeting    = "acq-relay 1"
	bootTimeout = 45 * time.Second
	callTimeout = 25 * time.Second
	// closeTimeout is more than [program.Quiesce] takes.
	closeTimeout = 8 * time.Second
	// maxAnswer bounds what a guest may say to a script.
	maxAnswer = 32 << 20
)

//go:embed relay.pl
var source string

// The sessions that are there at the start are the backend's, which the guest's life depends on, and the relay's own.
const launcher = `command -v perl >/dev/null || { echo 'the image lacks perl, which acq needs here' >&2; exit 1; }
mkdir -p /run/acq && for file in /proc/[0-9]*/stat; do
	read -r line <"$file" && set -- ${line##*) } && printf '%s ' "$4"
done 2>/dev/null >` + program.SparedFile + "\n"

// Argv is the guest's end, for root. However the relay ends, all that was started through it ends too.
func Argv() []string {
	return []string{"/bin/sh", "-c", launcher + program.QuoteAll([]string{"perl", "-e", source, greeting, policy.PlaceholderPrefix}) +
		"\nexec " + program.QuoteAll(program.Quiesce())}
}

// A Relay is the host's end. It is safe for concurrent use.
type Relay struct {
	sender
	pipe wire.Conn
	// ended is closed once the guest's end has gone.
	ended chan struct{}

	mutex   sync.Mutex
	last    uint32
	streams map[uint32]*stream
}

// Connect starts a command that runs [Argv] in a guest.
func Connect(command *exec.Cmd) (*Relay, error) {
	pipe, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	messages := &inguest.Bounded{Limit: 4 << 10}
	command.Stdin, command.Stdout, command.Stderr = theirs, theirs, messages
	err = command.Start()
	theirs.Close()
	if err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	finish := func() {
		pipe.Close()
		defer time.AfterFunc(closeTimeout, func() { _ = command.Process.Kill() }).Stop()
		_ = command.Wait() // Its messages say more than its status.
	}
	input := bufio.NewReaderSize(pipe, 2*chunk)
	if err := errors.Join(pipe.SetReadDeadline(time.Now().Add(bootTimeout)), awaitGreeting(input), pipe.SetReadDeadline(time.Time{})); err != nil {
		finish()
		return nil, errors.New(cmp.Or(strings.TrimSpace(messages.String()), "the guest did not answer: "+err.Error()))
	}
	r := &Relay{sender: sender{to: pipe}, pipe: pipe, ended: make(chan struct{}), streams: map[uint32]*stream{}}
	go func() {
		r.receive(input)
		finish()
		close(r.ended)
	}()
	return r, nil
}

// awaitGreeting skips the backend's own notices.
func awaitGreeting(input *bufio.Reader) error {
	for {
		if line, err := input.ReadSlice('\n'); err != nil || string(line) == greeting+"\n" {
			return err
		}
	}
}

// Ended returns a channel that is closed once the guest's end has gone.
func (r *Relay) Ended() <-chan struct{} { return r.ended }

// Close ends all that was started through the relay, with time to save its work.
func (r *Relay) Close() {
	_ = errors.Join(r.pipe.CloseWrite(), r.pipe.SetReadDeadline(time.Now().Add(closeTimeout))) // It may have ended already.
	<-r.ended
}

// Shell is an [inguest.Shell].
func (r *Relay) Shell(ctx context.Context, script string, stdin io.Reader) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := r.Attend()
	if err != nil {
		return "", err
	}
	output, messages := &inguest.Bounded{Limit: maxAnswer}, &inguest.Bounded{Limit: 4 << 10}
	status, err := run(ctx, conn, "export PATH="+program.SystemPath+"\n"+script, drivers.Command{User: kits.Root, Stdin: stdin, Stdout: output, Stderr: messages})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "", errSilent
	case errors.Is(err, errCutOff):
		return "", cmp.Or(r.Alive(), err)
	case err == nil && status != 0:
		return "", errors.New(cmp.Or(strings.TrimSpace(messages.String()), fmt.Sprint("a script in the guest ended with status ", status)))
	}
	return output.String(), err
}

var errSilent = fmt.Errorf("the guest did not answer within %s", callTimeout)

// Alive fails with [drivers.ErrNotRunning] if the guest's end has gone.
func (r *Relay) Alive() error {
	// No listener has this number, and being refused is an answer.
	if _, err := r.open("accept 0"); errors.Is(err, drivers.ErrNotRunning) || errors.Is(err, errSilent) {
		return err
	}
	return nil
}

//go:build linux || darwin

package relay

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"acq/drivers"
	"acq/drivers/inguest"
	"acq/kits"
)

var errCutOff = errors.New("the connection to the sandbox ended before the command did")

// Exec runs a command as [drivers.Driver.Exec] does, on a connection from [Relay.Attend], which it closes.
func Exec(ctx context.Context, conn net.Conn, command drivers.Command) (int, error) {
	return run(ctx, conn, "unset SSH_AUTH_SOCK SSH_AUTH_SOCK_GATEWAY TERM\n"+inguest.Launch(command), command)
}

// request is the attendant's process name, the user, whether the outputs are merged, the terminal's size and the script.
func request(script string, command drivers.Command) []byte {
	name, merged, size := "acq-command", "", ""
	if command.Session {
		name = "acq-session" // A probe counts these.
	}
	if command.Merged {
		merged = "merged"
	}
	if command.Terminal != nil {
		size = string(describe(command.Terminal.Size))
	}
	return []byte(strings.Join([]string{name, string(command.User), merged, size, script}, "\x00"))
}

func describe(size drivers.WindowSize) []byte { return fmt.Append(nil, size.Rows, size.Columns) }

func run(ctx context.Context, conn net.Conn, script string, command drivers.Command) (int, error) {
	defer conn.Close()
	if len(script) > inguest.MaxScript {
		return 0, fmt.Errorf("on sbx a command and its environment may be at most %s", kits.Size(inguest.MaxScript))
	}
	guest, sent, over := &sender{to: conn}, make(chan struct{}, window), make(chan struct{})
	defer close(over)
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	guest.send(open, 0, request(script, command))
	go guest.pour(0, cmp.Or[io.Reader](command.Stdin, strings.NewReader("")), sent, over)
	go steer(guest, command, over)
	outputs := map[kind]io.Writer{stdout: command.Stdout, stderr: command.Stderr}
	for input := bufio.NewReader(conn); ; {
		f, err := readFrame(input)
		switch {
		case err != nil:
			return 0, cmp.Or(ctx.Err(), errCutOff)
		case f.kind == taken:
			release(sent)
		case f.kind == exited:
			status, err := strconv.ParseUint(string(f.body), 10, 8)
			return int(status), err
		case f.kind == failed:
			return 0, fmt.Errorf("the sandbox did not start the command: %.500s", strings.TrimSpace(string(f.body)))
		case outputs[f.kind] != nil:
			if _, err := outputs[f.kind].Write(f.body); err != nil {
				return 0, err
			}
		}
	}
}

func steer(guest *sender, command drivers.Command, over <-chan struct{}) {
	resized := cmp.Or(command.Terminal, &drivers.Terminal{}).Resized
	for {
		select {
		case number := <-command.Signals:
			guest.send(signal, 0, fmt.Append(nil, int(number)))
		case size := <-resized:
			guest.send(resize, 0, describe(size))
		case <-over:
			return
		}
	}
}

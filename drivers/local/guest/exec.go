//go:build linux

package guest

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"acq/drivers"
	"acq/drivers/supervisor/wire"
)

// lingerTime is how long output is awaited from what a command leaves running.
const lingerTime = 200 * time.Millisecond

// Exec runs a command, as [drivers.Driver.Exec] does.
func (c Client) Exec(ctx context.Context, command drivers.Command) (int, error) {
	message := execRequest{User: command.User, Dir: command.Dir, Env: command.Env, Session: command.Session, Merged: command.Merged}
	for _, argument := range command.Argv {
		message.Argv = append(message.Argv, []byte(argument))
	}
	var resized <-chan drivers.WindowSize
	if command.Terminal != nil {
		message.Terminal, resized = &command.Terminal.Size, command.Terminal.Resized
	}
	conn, _, files, err := c.open(request{Exec: &message})
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	defer wire.CloseAll(files)
	if len(files) < 3 {
		return 0, errors.New("the guest sent no streams")
	}
	// The first is the command's own end of its input, which shows what it has left unread.
	input := feed(files[1], files[0], command.Stdin, command.Terminal == nil)
	if command.Terminal != nil {
		files[0].Close() // It would keep the terminal's output from ending.
	}
	outputs := files[2:]
	failures := make([]error, len(outputs))
	var copying sync.WaitGroup
	for i, destination := range []io.Writer{command.Stdout, command.Stderr}[:min(len(outputs), 2)] {
		copying.Go(func() {
			// The command would wait for ever on a pipe that init still holds.
			if failures[i] = copyOutput(destination, outputs[i]); failures[i] != nil {
				conn.Close()
			}
		})
	}

	running, ended := context.WithCancel(ctx)
	go relay(running, conn, command.Signals, resized)
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	result, _, err := wire.Receive[exit](conn)
	ended()
	input.finish()
	for _, output := range outputs {
		_ = output.SetReadDeadline(time.Now().Add(lingerTime)) // It fails only if the copy has ended.
	}
	copying.Wait()
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case err != nil && errors.Join(failures...) == nil:
		return 0, errStopped
	}
	return result.Status, errors.Join(failures...)
}

func relay(ctx context.Context, conn wire.Conn, signals <-chan drivers.Signal, resized <-chan drivers.WindowSize) {
	for {
		var message control
		select {
		case <-ctx.Done():
			return
		case message.Signal = <-signals:
		case size := <-resized:
			message.Size = &size
		}
		if wire.Send(conn, message) != nil {
			return
		}
	}
}

// copyOutput copies until the end, or until the deadline and then what is already waiting.
func copyOutput(destination io.Writer, source *os.File) error {
	if destination == nil {
		destination = io.Discard
	}
	flow := newFlow(source)
	for lastReads := 0; lastReads < 64; {
		size, err := source.Read(flow.buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			size, _ = unix.Read(wire.Descriptor(source), flow.buffer)
			lastReads++
		}
		if size <= 0 {
			break
		}
		if _, err := destination.Write(flow.buffer[:size]); err != nil {
			source.Close()
			return err
		}
		flow.count(size)
	}
	return nil
}

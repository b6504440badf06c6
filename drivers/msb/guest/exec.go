//go:build linux || darwin

package guest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"

	"golang.org/x/crypto/ssh"

	"acq/drivers"
	"acq/drivers/inguest"
	"acq/kits"
	"acq/kits/program"
)

// msb reports 0 for a process that a signal has ended. So a shell waits for the command and reports for it,
// with success and SIGKILL swapped: if that shell is killed too, the result is still true.
// The remount empties the cache of a shared folder, which would hide the host's changes for five seconds.
const wrapper = `unset ACQ_SCRIPT KRUN_BOOT_START_NS TERM
read -r boot </proc/sys/kernel/random/boot_id
[ "$boot" = %s ] || { echo 'acq: the sandbox has just been restarted' >&2; exit 125; }
trap : HUP INT QUIT TERM USR1 USR2
exec 9>&2 2>/dev/null
ulimit -n 65536
for folder in %s; do mount -o remount "$folder"; done
%s
( exec 2>&%d 9>&-
%s )
status=$?
%s
case $status in 0) exit 137 ;; 137) exit 0 ;; esac
exit $status`

func wrap(boot, id string, shared []string, command drivers.Command) string {
	before, after, stderr := "", "", 9
	if command.User == kits.Agent {
		// Its streams must be its own, or it could not open /dev/stdout.
		before = "chown 1000 /proc/$$/fd/0 /proc/$$/fd/1 /proc/$$/fd/9"
	}
	if command.Merged {
		stderr = 1
	}
	if command.Terminal != nil {
		after = fmt.Sprintf(`printf '\036%s%%03d' $status`, id)
	}
	return fmt.Sprintf(wrapper, program.Quote(boot), program.QuoteAll(shared), before, stderr, inguest.Launch(command), after)
}

var errCutOff = errors.New("the connection to the sandbox ended before the command did")

// Exec runs a command in a boot, as [drivers.Driver.Exec] does. shared are the host's folders that the guest mounts.
func (s *Session) Exec(ctx context.Context, boot string, shared []string, command drivers.Command) (int, error) {
	id := rand.Text()
	channel, err := s.client.NewSession()
	if err != nil {
		return 0, drivers.ErrNotRunning
	}
	defer channel.Close()
	results := make(chan result, 4)
	if err := start(channel, wrap(boot, id, shared, command), id, command, results); err != nil {
		return 0, err
	}
	var resized <-chan drivers.WindowSize
	if command.Terminal != nil {
		resized = command.Terminal.Resized
	}
	for {
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case end := <-results:
			return end.status, end.err
		case size := <-resized:
			_ = channel.WindowChange(int(size.Rows), int(size.Columns)) // A lost connection ends the command.
		case signal := <-command.Signals:
			// msb passes on only some signals.
			_, _ = s.script(ctx, fmt.Sprintf(`for file in $(grep -ls 'acq-exe[c]-%s' /proc/[0-9]*/cmdline); do file=${file#/proc/}; kill -%d -${file%%/*}; done`, id, signal), nil)
		}
	}
}

type result struct {
	status int
	err    error
}

func start(channel *ssh.Session, script, id string, command drivers.Command, results chan<- result) error {
	if len(script) > inguest.MaxScript {
		return fmt.Errorf("on msb a command and its environment may be at most %s", kits.Size(inguest.MaxScript))
	}
	stdin, err := channel.StdinPipe()
	stdout := cmp.Or[io.Writer](command.Stdout, io.Discard)
	if terminal := command.Terminal; terminal != nil {
		stdout = &untilStatus{to: stdout, mark: []byte("\x1e" + id), results: results}
		err = errors.Join(err, channel.RequestPty("dumb", int(terminal.Size.Rows), int(terminal.Size.Columns), nil))
	}
	channel.Stdout, channel.Stderr = &reporting{stdout, results}, &reporting{cmp.Or[io.Writer](command.Stderr, io.Discard), results}
	// In a variable, the command's words are not also the waiting shell's, where pkill would find them.
	line := `eval "$ACQ_SCRIPT" # acq-exec-` + id
	if command.Session {
		line += " acq-session"
	}
	if err = errors.Join(err, channel.Setenv("ACQ_SCRIPT", script)); err == nil {
		err = channel.Start(line)
	}
	if err != nil {
		return fmt.Errorf("msb did not start the command: %w", err)
	}
	go func() {
		if command.Stdin != nil {
			_, _ = io.Copy(stdin, command.Stdin) // A command need not read its input.
		}
		if command.Terminal == nil {
			stdin.Close()
		}
	}()
	go func() { results <- resultOf(channel.Wait()) }()
	return nil
}

func resultOf(err error) result {
	var exit *ssh.ExitError
	switch {
	case err == nil:
		return result{status: 137}
	case !errors.As(err, &exit):
		return result{err: errCutOff}
	case exit.ExitStatus() == 137:
		return result{}
	}
	return result{status: exit.ExitStatus()}
}

// reporting ends a command whose output cannot be written.
type reporting struct {
	to      io.Writer
	results chan<- result
}

func (r *reporting) Write(data []byte) (int, error) {
	size, err := r.to.Write(data)
	if err != nil {
		r.results <- result{err: err}
	}
	return size, err
}

// untilStatus passes on a terminal's output up to the mark and three digits that follow the command.
// msb itself would wait for every background job to let go of the terminal.
type untilStatus struct {
	to      io.Writer
	mark    []byte
	results chan<- result
	held    []byte
}

func (u *untilStatus) Write(data []byte) (int, error) {
	u.held = append(u.held, data...)
	at := bytes.Index(u.held, u.mark)
	if at < 0 {
		// A mark may have begun at the end.
		if at = bytes.LastIndexByte(u.held, u.mark[0]); at < 0 || !bytes.HasPrefix(u.mark, u.held[at:]) {
			at = len(u.held)
		}
	}
	_, err := u.to.Write(u.held[:at])
	if u.held = u.held[at:]; len(u.held) >= len(u.mark)+3 {
		status, _ := strconv.Atoi(string(u.held[len(u.mark):][:3]))
		u.results <- result{status: status}
		u.to, u.held, u.results = io.Discard, nil, make(chan result, 1)
	}
	return len(data), err
}

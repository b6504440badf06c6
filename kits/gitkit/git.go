package gitkit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// deadline bounds one call of git; a stalled HTTP transfer is given up much sooner.
const deadline = 5 * time.Minute

// A repository is a git folder: a scratch one that holds what was fetched, or a checkout's.
type repository struct {
	dir     string
	environ []string
}

// environment keeps the user's credential helpers and proxies, and removes every way to prompt
// and every pointer to another repository, such as a git hook inherits.
func environment(environ []string) []string {
	foreign := []string{
		"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE", "GIT_PREFIX",
		"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_QUARANTINE_PATH",
	}
	kept := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(foreign, name)
	})
	return append(kept, "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
		"GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=30", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C")
}

// command names the git folder, so that git never looks for one: a commit can hold a folder that passes for one.
func (r repository) command(ctx context.Context, args ...string) *exec.Cmd {
	options := []string{"--git-dir", r.dir, "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor="}
	// With these, a fetch neither holds a huge file in memory nor compresses it again.
	options = append(options, "-c", "fetch.unpackLimit=1", "-c", "core.bigFileThreshold=16m")
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Env = r.environ
	// A credential cache or an ssh master may outlive git and keep its pipes.
	cmd.WaitDelay = time.Second
	detach(cmd)
	return cmd
}

// stream runs git and hands its output to read. An error from read ends git.
func (r repository) stream(ctx context.Context, stdin io.Reader, read func(io.Reader) error, args ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, fmt.Errorf("git did not finish within %v", deadline))
	defer cancel()
	var stderr bytes.Buffer
	cmd := r.command(ctx, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = r.dir, stdin, &stderr
	output, sink := io.Pipe()
	cmd.Stdout = sink
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("git is needed to fetch a kit: %w", err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := cmd.Wait()
		switch {
		case err == nil || errors.Is(err, exec.ErrWaitDelay):
			err = nil
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		default:
			err = fmt.Errorf("git %s failed: %s", args[0], firstLines(stderr.String(), err))
		}
		sink.CloseWithError(err)
	}()
	err := read(output)
	cancel()
	output.Close()
	<-done
	return err
}

func (r repository) run(ctx context.Context, args ...string) (string, error) {
	var text []byte
	err := r.stream(ctx, nil, func(output io.Reader) (err error) {
		text, err = io.ReadAll(output)
		return err
	}, args...)
	return strings.TrimSpace(string(text)), err
}

// firstLines keeps the cause, which git prints before its advice.
func firstLines(stderr string, exit error) string {
	lines := strings.FieldsFunc(stderr, func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return exit.Error()
	}
	return strings.Join(lines[:min(len(lines), 3)], "; ")
}

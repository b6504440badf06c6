package clone

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxOutput bounds what is kept of git's output, whose size a guest can choose.
const maxOutput = 512 << 20

// A git runs commands in one repository.
type git struct {
	dir     string
	environ []string
	// strict makes a warning a failure: git passes over a broken ref with only that.
	strict bool
}

// userGit has the user's settings, without the pointers to another repository that a git hook inherits.
func userGit(dir string, environ []string) git {
	kept := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") && !strings.HasPrefix(entry, "GIT_CONFIG_") && !strings.HasPrefix(entry, "GIT_EXEC_PATH=")
	})
	return git{dir: dir, environ: kept}.with("GIT_CEILING_DIRECTORIES="+filepath.Dir(dir), "GIT_OPTIONAL_LOCKS=0",
		"GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C")
}

// plainGit reads no settings but those in gitDir, which acq wrote. So it knows no filter that an attribute could name.
func plainGit(gitDir, workTree string, environ []string) git {
	g := userGit(workTree, slices.DeleteFunc(slices.Clone(environ), func(entry string) bool { return strings.HasPrefix(entry, "GIT_CONFIG_") }))
	return g.with("GIT_DIR="+gitDir, "HOME="+gitDir, "XDG_CONFIG_HOME="+gitDir, "GIT_CONFIG_NOSYSTEM=1", "GIT_DEFAULT_REF_FORMAT=files")
}

func (g git) with(entries ...string) git {
	g.environ = slices.Concat(g.environ, entries)
	return g
}

// borrowing also reads the objects in another folder.
func (g git) borrowing(objects string) git {
	return g.with("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + quoteValue(objects))
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.feed(ctx, "", args...)
}

func (g git) feed(ctx context.Context, input string, args ...string) (string, error) {
	stdout, stderr := &bounded{room: maxOutput}, &bounded{room: 1 << 20}
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor="}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.dir, g.environ, strings.NewReader(input), stdout, stderr
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	said := stderr.text.String()
	// Warnings may come before the cause.
	complaint, _, _ := strings.Cut(said[strings.Index(said, "\nfatal: ")+1:], "\n")
	var exit *exec.ExitError
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf(`mode = "clone" needs git on the host; install it: %w`, err)
	case errors.As(err, &exit) && exit.ExitCode() == 1 && complaint == "":
		// This is how git says that nothing matched.
	case err != nil || g.strict && complaint != "":
		return "", fmt.Errorf("git %s: %s", args[0], cmp.Or(complaint, fmt.Sprint(err)))
	}
	return stdout.text.String(), nil
}

type bounded struct {
	text bytes.Buffer
	room int
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.room -= len(data); b.room < 0 {
		return 0, errors.New("too much output")
	}
	return b.text.Write(data)
}

// pattern compiles on first use, which spares every other command the time.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// split cuts output whose every record ends in end.
func split(output, end string) []string {
	records := strings.Split(output, end)
	return records[:len(records)-1]
}

// lines makes git's input from words, each after a prefix.
func lines(prefix string, words []string) string {
	var text strings.Builder
	for _, word := range words {
		text.WriteString(prefix + word + "\n")
	}
	return text.String()
}

// A ref names an object. Those that a guest's git does not keep as refs, such as an older stash, have a name made up for display.
type ref struct {
	name, id string
	// peeled is what an annotated tag points at, and otherwise id.
	peeled string
	// target is set for a symbolic ref.
	target string
}

func (r ref) under(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(r.name, prefix) })
}

func (g git) refs(ctx context.Context, patterns ...string) ([]ref, error) {
	output, err := g.run(ctx, append([]string{"for-each-ref", "--format=%(refname) %(objectname) %(*objectname) %(symref)"}, patterns...)...)
	var refs []ref
	for _, line := range split(output, "\n") {
		if field := strings.Split(line, " "); len(field) == 4 {
			refs = append(refs, ref{field[0], field[1], cmp.Or(field[2], field[1]), field[3]})
		}
	}
	return refs, err
}

func ids(refs []ref) (list []string) {
	for _, r := range refs {
		list = append(list, r.id)
	}
	return list
}

// commit resolves a name, to "" if it is a branch with no commit yet.
func (g git) commit(ctx context.Context, name string) (string, error) {
	id, err := g.run(ctx, "rev-parse", "--quiet", "--verify", name)
	return strings.TrimSpace(id), err
}

// beyond returns the parents of each commit that tips reach and known do not.
func (g git) beyond(ctx context.Context, tips, known []string) (map[string][]string, error) {
	if len(tips) == 0 {
		return nil, nil
	}
	output, err := g.feed(ctx, lines("", tips)+lines("^", known), "rev-list", "--parents", "--stdin")
	parents := map[string][]string{}
	for _, line := range split(output, "\n") {
		field := strings.Split(line, " ")
		parents[field[0]] = field[1:]
	}
	return parents, err
}

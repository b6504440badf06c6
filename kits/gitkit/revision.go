package gitkit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"acq/kits"
)

// Checkout returns the top folder of the git checkout that holds dir, or "". It runs nothing.
func Checkout(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// A Revision is the files of one commit of a checkout, read from git's objects as they are asked for.
// No filter, hook or fetch is run, and no link is followed. It is for one goroutine, and must be closed.
type Revision struct {
	Commit string

	checkout string
	// objects starts a reader for the checkout, or one of its submodules, in a folder.
	objects func(dir string) (*objects, error)
	readers []*objects
	root    *node
	// err is the first failure to read what the commit holds.
	err error
}

// OpenRevision finds ref in the checkout whose top folder is dir.
func OpenRevision(ctx context.Context, dir, ref string, environ []string) (*Revision, error) {
	if ref == "" || ref[0] == '-' || strings.ContainsFunc(ref, unicode.IsControl) {
		return nil, fmt.Errorf("%q is not the name of a branch, tag or commit", ref)
	}
	// With no protocol allowed, an older git cannot be made to fetch what a partial clone lacks, either.
	environ = append(environment(environ), "GIT_ALLOW_PROTOCOL=none")
	in := func(dir string) repository { return repository{dir: filepath.Join(dir, ".git"), environ: environ} }
	r := &Revision{checkout: dir}
	r.objects = func(dir string) (*objects, error) {
		reader, err := in(dir).objects(ctx)
		if err == nil {
			r.readers = append(r.readers, reader)
		}
		return reader, err
	}
	reader, err := r.objects(dir)
	if err != nil {
		return nil, err
	}
	commit, err := reader.read(ref + "^{commit}")
	if errors.Is(err, errMissing) {
		err = missingRef(dir, ref, in(dir).isShallow(ctx))
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.Commit, r.root = commit.id, &node{name: ".", mode: os.ModeDir, id: commit.id + "^{tree}", from: reader}
	return r, nil
}

func (r repository) isShallow(ctx context.Context) bool {
	answer, _ := r.command(ctx, "rev-parse", "--is-shallow-repository").Output()
	return strings.TrimSpace(string(answer)) == "true"
}

func missingRef(dir, ref string, shallow bool) error {
	var fetch string
	switch branch, remote := strings.CutPrefix(ref, "origin/"); {
	case strings.ContainsAny(ref, "~^@: "):
		fetch = "git fetch --unshallow"
	case remote:
		fetch = fmt.Sprintf("git fetch --depth=1 origin %s:refs/remotes/%s", branch, ref)
	case len(ref) >= 40 && strings.Trim(ref, "0123456789abcdef") == "":
		fetch = "git fetch --depth=1 origin " + ref
	default:
		fetch = fmt.Sprintf("git fetch --depth=1 origin %s:%[1]s", ref)
	}
	if !shallow {
		return fmt.Errorf("the repository in %s has no commit %q; check the name, or get it with `git fetch` (a remote's branch is named as in origin/main)", dir, ref)
	}
	return fmt.Errorf("this is a shallow clone, and it lacks %q; run `%s` first, or clone with the whole history (`fetch-depth: 0` for actions/checkout, `GIT_DEPTH: 0` on GitLab)", ref, fetch)
}

// Close ends git. It returns an error if something that the commit holds could not be read.
func (r *Revision) Close() error {
	for _, reader := range r.readers {
		reader.stop()
	}
	r.readers = nil
	return r.err
}

// objects is a running git cat-file.
type objects struct {
	in     io.Writer
	out    *bufio.Reader
	stderr bytes.Buffer
	stop   func()
}

type object struct {
	id   string
	size int64
	// content is nil for an object that is larger than any file that acq reads.
	content []byte
}

var errMissing = errors.New("the clone lacks it")

func (r repository) objects(ctx context.Context) (*objects, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*deadline)
	o, cmd := &objects{}, r.command(ctx, "cat-file", "--batch")
	cmd.Stderr = &o.stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		cancel()
		return nil, fmt.Errorf("git is needed to read another revision: %w", err)
	}
	o.in, o.out = in, bufio.NewReader(out)
	o.stop = func() {
		in.Close()
		cancel()
		_ = cmd.Wait() // A failure shows as a read that ends early.
	}
	return o, nil
}

// read asks for an object. The answer is "ID TYPE SIZE", the content and a line feed, or the name and why it is not there.
func (o *objects) read(name string) (found object, err error) {
	fmt.Fprintln(o.in, name)
	header, err := o.out.ReadString('\n')
	if err != nil {
		o.stop()
		return found, fmt.Errorf("git cat-file failed: %s", firstLines(o.stderr.String(), err))
	}
	fields := strings.Fields(header)
	if found.size, err = strconv.ParseInt(fields[len(fields)-1], 10, 62); err != nil {
		return found, errMissing
	}
	if found.id = fields[0]; found.size <= kits.MaxBytes {
		found.content = make([]byte, found.size)
		_, err = io.ReadFull(o.out, found.content)
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, o.out, found.size-int64(len(found.content))+1)
	}
	return found, err
}

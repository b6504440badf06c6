package clone

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/unicode/norm"

	"acq/kits/tree"
)

const (
	executableMode = "100755"
	linkMode       = "120000"
	submoduleMode  = "160000"
)

// An entry is a file in an index.
type entry struct {
	name, mode, id string
	// tag is what "git ls-files -v" says of it.
	tag      string
	unmerged bool
	state    fileState
}

type fileState int

const (
	same fileState = iota
	changed
	// otherBytes may yet be the same to git, which converts line ends and encodings.
	otherBytes
)

func (e entry) skipped() bool { return strings.EqualFold(e.tag, "S") }

// uncommitted finds a work tree's edits and untracked files. It does not ask "git status", which would
// run git in each submodule, with the guest's config, and would believe the flags and times in the index.
func (r reader) uncommitted(ctx context.Context, w *workTree) (found []finding, err error) {
	r.dir = filepath.Join(r.clone.Tree, w.dir)
	r.git = r.with("GIT_WORK_TREE=" + r.dir)
	index, err := r.index(ctx, w)
	if err != nil {
		return nil, err
	}
	r.strict = false // Attributes and ignore files may draw warnings.
	if err := r.compare(ctx, w, index); err != nil {
		return nil, err
	}
	edited, editsErr := r.edits(ctx, w, index)
	others, othersErr := r.untracked(ctx, w, index)
	if err := cmp.Or(editsErr, othersErr); err != nil {
		return nil, err
	}
	digest := sha256.New()
	for _, name := range slices.Concat(edited.names, others) {
		if info, err := r.root.Lstat(path.Join(w.dir, name)); err == nil {
			fmt.Fprintln(digest, info.Size(), info.ModTime().UnixNano())
		}
		fmt.Fprintln(digest, w.head, w.dir, name)
	}
	edited.workTree, edited.label = w.dir, hex.EncodeToString(digest.Sum(nil))
	loose := edited
	loose.kind, loose.names = untracked, others
	for _, f := range []finding{edited, loose} {
		if f.count = len(f.names); f.count > 0 {
			found = append(found, f)
		}
	}
	return found, nil
}

func (r reader) index(ctx context.Context, w *workTree) (index []entry, err error) {
	folder, err := r.root.OpenFile(w.gitDir, syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	names, err := folder.Readdirnames(-1)
	folder.Close()
	for _, name := range append(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "sharedindex.") }), "index") {
		err = cmp.Or(err, r.take(w.gitDir, name))
	}
	if err != nil {
		return nil, err
	}
	r.strict = false // git says when it expands a sparse index.
	listing, err := r.run(ctx, "ls-files", "--stage", "-v", "-z")
	for _, record := range split(listing, "\x00") {
		about, name, _ := strings.Cut(record, "\t")
		if field := strings.Fields(about); len(field) == 4 {
			index = append(index, entry{name: name, tag: field[0], mode: field[1], id: field[2], unmerged: field[3] != "0"})
		}
	}
	return index, err
}

// compare sets the state of each entry from its file's content.
func (r reader) compare(ctx context.Context, w *workTree, index []entry) error {
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for part := range slices.Chunk(index, 64) {
		readers.Go(func() (err error) {
			files, buffer := &tree.Cursor{Top: r.root}, make([]byte, 64<<10)
			defer files.Close()
			for i := 0; i < len(part) && err == nil; i++ {
				part[i].state, err = r.state(ctx, files, path.Join(w.dir, part[i].name), part[i], buffer)
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	var doubtful []*entry
	var names []string
	for i := range index {
		if index[i].state == otherBytes {
			doubtful, names = append(doubtful, &index[i]), append(names, quoteValue(index[i].name))
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	output, err := r.feed(ctx, lines("", names), "hash-object", "--stdin-paths")
	for i, id := range split(output, "\n") {
		if id == doubtful[i].id {
			doubtful[i].state = same
		}
	}
	return err
}

func (r reader) state(ctx context.Context, files *tree.Cursor, name string, e entry, buffer []byte) (fileState, error) {
	info, err := files.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return changedIf(!e.skipped()), nil
	case err != nil:
		return changed, err
	case e.mode == submoduleMode:
		inner := r.workTrees[name]
		return changedIf(!info.IsDir() || inner != nil && inner.head != "" && inner.head != e.id), nil
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := files.ReadLink(name)
		return changedIf(e.mode != linkMode || blobID(r.format, target) != e.id), err
	case !info.Mode().IsRegular(), e.mode == linkMode && r.core.on("symlinks"),
		r.core.on("filemode") && (info.Mode()&0o100 != 0) != (e.mode == executableMode):
		return changed, nil
	}
	if id, err := sum(ctx, files, name, blobHash(r.format, info.Size()), buffer); err != nil || id == e.id {
		return same, err
	}
	if id, err := sum(ctx, files, name, sha256.New(), buffer); err != nil || blobID(r.format, pointer(id, info.Size())) == e.id {
		return same, err
	}
	return otherBytes, nil
}

func changedIf(differs bool) fileState {
	if differs {
		return changed
	}
	return same
}

// sum hashes a file, and heeds ctx while it does: a sparse one can be of any size.
func sum(ctx context.Context, files *tree.Cursor, name string, digest hash.Hash, buffer []byte) (string, error) {
	file, _, err := openRegular(files, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	for err == nil {
		var n int
		n, err = file.Read(buffer)
		digest.Write(buffer[:n])
		err = cmp.Or(context.Cause(ctx), err)
	}
	if !errors.Is(err, io.EOF) {
		return "", err
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

func blobHash(format string, size int64) hash.Hash {
	digest := sha1.New()
	if format == "sha256" {
		digest = sha256.New()
	}
	fmt.Fprintf(digest, "blob %d\x00", size)
	return digest
}

func blobID(format, content string) string {
	digest := blobHash(format, int64(len(content)))
	digest.Write([]byte(content))
	return hex.EncodeToString(digest.Sum(nil))
}

// edits lists the files in which HEAD, the index and the work tree do not all agree.
func (r reader) edits(ctx context.Context, w *workTree, index []entry) (finding, error) {
	committed := map[string]string{}
	if w.head != "" {
		listing, err := r.run(ctx, "ls-tree", "-r", "-z", "--full-tree", w.head)
		if err != nil {
			return finding{}, err
		}
		for _, record := range split(listing, "\x00") {
			about, name, _ := strings.Cut(record, "\t")
			committed[name] = about
		}
	}
	f := finding{kind: edits, unstashable: w.head == ""}
	empty := blobID(r.format, "")
	for _, e := range index {
		about, wasCommitted := committed[e.name]
		delete(committed, e.name)
		staged := !strings.HasPrefix(about, e.mode) || !strings.HasSuffix(about, e.id)
		if e.state == same && !e.unmerged && !staged {
			continue
		}
		f.restaged, f.conflicted = f.restaged || staged && e.state != same, f.conflicted || e.unmerged
		f.names = append(f.names, e.name)
		// The last may be from "git add --intent-to-add".
		f.unstashable = f.unstashable || e.unmerged || e.mode == submoduleMode || !wasCommitted && e.id == empty
		if e.state != same && (e.skipped() || e.tag != strings.ToUpper(e.tag)) {
			f.hidden = append(f.hidden, e.name)
		}
	}
	for _, about := range committed {
		f.unstashable = f.unstashable || strings.HasPrefix(about, submoduleMode)
	}
	f.names = slices.AppendSeq(f.names, maps.Keys(committed))
	slices.Sort(f.names)
	f.names = slices.Compact(f.names)
	return f, nil
}

func (r reader) untracked(ctx context.Context, w *workTree, index []entry) ([]string, error) {
	fold, compose := r.core.on("ignorecase"), r.core.on("precomposeunicode")
	key := func(name string) string {
		if compose {
			name = norm.NFC.String(name)
		}
		if fold {
			return strings.ToLower(name)
		}
		return name
	}
	tracked := make(map[string]bool, len(index))
	for _, e := range index {
		tracked[key(e.name)] = true
	}
	others := map[string]bool{}
	var input strings.Builder
	for _, name := range w.files {
		if !tracked[key(name)] {
			others[name] = true
			// Without the dot, a name that starts with a colon would be read as a pattern.
			input.WriteString("./" + name + "\x00")
		}
	}
	if len(others) == 0 {
		return nil, nil
	}
	ignored, err := r.with("GIT_FLUSH=0").feed(ctx, input.String(), "check-ignore", "--no-index", "--stdin", "-z")
	for _, name := range split(ignored, "\x00") {
		delete(others, strings.TrimPrefix(name, "./"))
	}
	return slices.Sorted(maps.Keys(others)), err
}

package clone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"acq/kits/tree"
)

const (
	// maxListBytes bounds a list of refs, commits or patterns that is read whole.
	maxListBytes = 64 << 20
	maxFiles     = 5_000_000
)

// A survey is what one walk of a clone finds. Its paths start at the clone's top.
type survey struct {
	root *os.Root
	// stores has each git folder that holds objects, by path.
	stores map[string]*store
	// workTrees has each folder with a .git, by path.
	workTrees map[string]*workTree
	// odd lists what git must not open: links and pipes among objects and refs, and pipes named like its own files.
	odd []string
	// adrift lists each .git that leads to no repository in the clone.
	adrift []string
}

// A store is a repository's common git folder.
type store struct {
	dir string
	// heads has the git folders of its worktrees, itself included.
	heads     []string
	large     []string
	workTrees []*workTree
}

type workTree struct {
	dir, gitDir string
	// files has the files and links that lie in it and in no deeper work tree, by their path in it.
	files []string
	// head is set once it has been read.
	head string
}

var (
	mustBePlain = []string{"objects", "refs", "packed-refs", "shallow", "lfs", "worktrees", "modules"}
	gitFolder   = pattern(`(?s)^(.*/)?\.git(/(worktrees/[^/]+/)?modules/.+)?$`)
	largeStored = pattern(`^lfs/objects/../../[0-9a-f]{64}$`)
)

func (c Clone) survey(ctx context.Context, root *os.Root) (*survey, error) {
	s := &survey{root: root, stores: map[string]*store{}, workTrees: map[string]*workTree{}}
	var files, pointers []string
	seen := 0
	err := tree.Walk(root, func(name string, entry fs.DirEntry) error {
		if seen++; seen > maxFiles {
			return errors.New("it has more than 5,000,000 files")
		}
		switch kind := entry.Type(); {
		case strings.Contains("/"+name, "/.git/"):
			s.noteGitFile(name, entry)
		case entry.Name() == ".git" && kind.IsDir():
			s.stores[name] = &store{dir: name, heads: []string{name}}
			s.addWorkTree(path.Dir(name), name, s.stores[name])
		case entry.Name() == ".git":
			pointers = append(pointers, name)
		case kind.IsRegular() || kind == fs.ModeSymlink:
			files = append(files, name)
		case !kind.IsDir() && strings.HasPrefix(entry.Name(), ".git"):
			s.odd = append(s.odd, name)
		}
		return context.Cause(ctx)
	})
	switch {
	case err != nil:
		return nil, err
	case s.stores[".git"] == nil:
		return nil, errors.New("its .git folder is gone or replaced")
	case len(s.odd) > 0:
		return nil, fmt.Errorf("%s is not a file that git wrote", slices.Min(s.odd))
	}
	slices.Sort(pointers)
	for _, name := range pointers {
		if !s.follow(name, c.Workspace) {
			s.adrift = append(s.adrift, name)
		}
	}
	for _, name := range files {
		dir := path.Dir(name)
		for s.workTrees[dir] == nil {
			dir = path.Dir(dir)
		}
		s.workTrees[dir].files = append(s.workTrees[dir].files, strings.TrimPrefix(name, dir+"/"))
	}
	return s, nil
}

func (s *survey) addWorkTree(dir, gitDir string, owner *store) {
	s.workTrees[dir] = &workTree{dir: dir, gitDir: gitDir}
	owner.workTrees = append(owner.workTrees, s.workTrees[dir])
}

// storeAbove finds the nearest store that holds name, and name's path in it.
func (s *survey) storeAbove(name string) (*store, string) {
	for dir := name; dir != "."; dir = path.Dir(dir) {
		if found := s.stores[dir]; found != nil {
			return found, strings.TrimPrefix(name[len(dir):], "/")
		}
	}
	return nil, ""
}

func (s *survey) noteGitFile(name string, entry fs.DirEntry) {
	owner, inside := s.storeAbove(name)
	first, _, _ := strings.Cut(inside, "/")
	switch {
	case entry.IsDir() && path.Dir(inside) == "worktrees":
		owner.heads = append(owner.heads, name)
	case entry.IsDir():
		// A submodule's repository outlives its work tree.
		if gitFolder().MatchString(name) && s.has(name+"/HEAD") && s.has(name+"/objects") {
			s.stores[name] = &store{dir: name, heads: []string{name}}
		}
	case strings.EqualFold(inside, "objects/info/alternates") || first == "reftable":
		s.odd = append(s.odd, name)
	case !entry.Type().IsRegular():
		// A file monitor keeps a socket in each worktree's folder.
		if slices.Contains(mustBePlain, strings.ToLower(first)) && entry.Type() != fs.ModeSocket {
			s.odd = append(s.odd, name)
		}
	case largeStored().MatchString(inside):
		owner.large = append(owner.large, name)
	}
}

func (s *survey) has(name string) bool {
	_, err := s.root.Lstat(name)
	return err == nil
}

// follow reads a .git file, and reports whether it makes sense.
func (s *survey) follow(name, guestTop string) bool {
	text, err := s.read(name)
	target, found := strings.CutPrefix(strings.TrimRight(text, "\r\n"), "gitdir: ")
	if !found {
		// Some tools leave an empty one in their cache, to stop git's search.
		return err == nil && text == ""
	}
	if inside, found := strings.CutPrefix(target, filepath.ToSlash(guestTop)+"/"); found && guestTop != "" {
		target = path.Clean(inside)
	} else if at := strings.Index(target, "/.git/"); path.IsAbs(target) && at >= 0 {
		// The workspace has moved since, or its path is not known.
		target = path.Clean(target[at+1:])
	} else {
		target = path.Join(path.Dir(name), target)
	}
	if !filepath.IsLocal(target) {
		return false
	}
	owner, _ := s.storeAbove(target)
	if owner == nil || !slices.Contains(owner.heads, target) {
		return false
	}
	s.addWorkTree(path.Dir(name), target, owner)
	return true
}

// openRegular opens a regular file of the clone, without waiting on a pipe.
func openRegular(files *tree.Cursor, name string) (fs.File, fs.FileInfo, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, nil, fmt.Errorf("%s is not a regular file", name)
	}
	return file, info, nil
}

// read returns "" for a file that does not exist.
func (s *survey) read(name string) (string, error) { return s.readAtMost(name, maxListBytes) }

func (s *survey) readAtMost(name string, most int64) (string, error) {
	files := &tree.Cursor{Top: s.root}
	defer files.Close()
	file, info, err := openRegular(files, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	if info.Size() > most {
		return "", fmt.Errorf("%s is over %d MiB", name, most>>20)
	}
	text, err := io.ReadAll(io.LimitReader(file, most))
	return string(text), err
}

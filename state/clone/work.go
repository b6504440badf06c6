package clone

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"acq/kits/program"
)

// Bounds on what a guest can make a description hold. What is left out of a rescue shows the next time.
const (
	maxLines     = 20
	maxShown     = 3
	maxNameRunes = 60
	maxRescued   = 20
	maxPathBytes = 300
)

// Work is what a clone holds and the host lacks.
type Work struct {
	findings []finding
	clone    Clone
	// remote is empty if the workspace has none for the clone.
	remote string
	// viewed says that the view shows this tree, and orphan that the workspace is gone.
	viewed, orphan bool
	// submodules says that the clone may record commits of other repositories, which a fetch would look for in vain.
	submodules bool
}

type kind int

const (
	unreadable kind = iota
	commits
	stashes
	edits
	untracked
	largeFiles
)

// A finding is one kind of work in one repository or work tree.
type finding struct {
	kind  kind
	count int
	// names has its refs or files, or why it cannot be read.
	names           []string
	store, workTree string
	format          string
	shallow         bool

	// onBranch says that a plain fetch brings some commits, and ids has those to fetch by hash.
	onBranch bool
	ids      []string

	// label is a hash that tells this state of a work tree from others.
	label string
	// hidden has the edited files that the index tells git to overlook.
	hidden []string
	// unstashable says that "git stash" would fail or leave something out.
	unstashable bool
	// restaged says that a file was edited again after it was staged.
	restaged, conflicted bool
}

func (f finding) nested() bool { return f.store != ".git" }

// Empty reports whether the clone can go with nothing lost.
func (w Work) Empty() bool { return len(w.findings) == 0 }

// Describe gives a line for each kind of work in each repository. A line ends in "run: " and the commands that rescue it.
func (w Work) Describe(sandbox string) (described []string) {
	for i, f := range w.findings {
		if i == maxLines {
			return append(described, fmt.Sprintf("%d more kinds of work; %s", len(w.findings)-i, w.copyOut(sandbox)))
		}
		described = append(described, f.summary()+"; "+w.rescue(f, sandbox))
	}
	return described
}

func (f finding) summary() string {
	if f.kind == unreadable {
		return "the clone cannot be read, and may hold work: " + show(f.names[0], maxPathBytes)
	}
	noun := map[kind][2]string{
		commits: {"commit", "commits"}, stashes: {"stash", "stashes"}, edits: {"edited file", "edited files"},
		untracked: {"untracked file", "untracked files"}, largeFiles: {"Git LFS file", "Git LFS files"},
	}[f.kind][min(f.count-1, 1)]
	text := fmt.Sprint(f.count, " ", noun)
	if f.workTree != "" && f.workTree != "." {
		text += " in " + show(f.workTree, maxNameRunes)
	} else if f.nested() {
		text += " in " + show(strings.TrimSuffix(f.store, "/.git"), maxNameRunes)
	}
	var shown []string
	for _, name := range f.names[:min(len(f.names), maxShown)] {
		shown = append(shown, show(name, maxNameRunes))
	}
	if len(f.names) > maxShown {
		shown = append(shown, "…")
	}
	if len(shown) > 0 {
		text += " (" + strings.Join(shown, ", ") + ")"
	}
	return text
}

// unsafe is a character that a terminal acts on, or that shells quote differently.
func unsafe(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError || r == '\\' }

// show makes a guest's text short, printable, and inert in a shell.
func show(text string, most int) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if unsafe(r) {
			return '?'
		}
		return r
	}, text))
	if len(runes) > most {
		runes = append(runes[:most], '…')
	}
	return program.Quote(string(runes))
}

var plainWord = pattern(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// A script is commands to paste into a shell.
type script []string

func (s *script) add(prefix []string, words ...string) {
	words = slices.Concat(prefix, words)
	for i, word := range words {
		if !plainWord().MatchString(word) {
			words[i] = program.Quote(word)
		}
	}
	*s = append(*s, strings.Join(words, " "))
}

func (s script) String() string { return "run: " + strings.Join(s, " && ") }

// copyOut is the rescue that always works.
func (w Work) copyOut(sandbox string) string {
	var s script
	s.add(nil, "cp", "-RPp", w.clone.Tree, "rescued-"+sandbox+"-files")
	return "to copy the whole clone (do not run git in the copy: the guest wrote its config), " + s.String()
}

func (w Work) rescue(f finding, sandbox string) string {
	f.ids, f.hidden = f.ids[:min(len(f.ids), maxRescued)], f.hidden[:min(len(f.hidden), maxRescued)]
	unfit := func(name string) bool { return len(name) > maxPathBytes || strings.ContainsFunc(name, unsafe) }
	needsGuest := f.nested() || f.kind == edits || f.kind == untracked
	// Without its workspace a sandbox may not start, and git takes no shallow history into another repository.
	if f.kind == unreadable || !w.viewed || (needsGuest || f.kind == largeFiles) && w.orphan || f.shallow && (f.nested() || w.orphan) ||
		slices.ContainsFunc(append([]string{f.store, f.workTree}, f.hidden...), unfit) {
		return w.copyOut(sandbox)
	}
	var s script
	where := "in " + w.clone.Workspace + ", "
	if f.kind == largeFiles {
		// This stores each file under its true hash. A copy would believe the guest's names, and "git lfs fetch" would link to its files.
		s.add(nil, "find", filepath.Join(w.clone.Tree, f.store, "lfs", "objects"), "-type", "f", "-exec", "sh", "-c", `git lfs clean <"$0" >/dev/null`, "{}", ";")
		return where + s.String()
	}
	guest := func(dir string) []string {
		return []string{"acq", "exec", sandbox, "--", "git", "-C", path.Join(filepath.ToSlash(w.clone.Workspace), dir)}
	}
	var refspecs []string
	for _, id := range f.ids {
		refspecs = append(refspecs, id+":"+rescued(id))
	}
	if f.kind == edits || f.kind == untracked {
		refspecs = []string{f.record(&s, guest(f.workTree))}
	}
	if f.nested() {
		// The host's remote shows only the outermost repository.
		s.add(guest("."), append([]string{"fetch", "--no-tags", "--no-recurse-submodules", "./" + f.store}, refspecs...)...)
		for i, spec := range refspecs {
			_, branch, _ := strings.Cut(spec, ":")
			refspecs[i] = branch + ":" + branch
		}
	}
	fetch, branches := []string{"git", "fetch", w.remote}, []string(nil)
	if w.remote == "" {
		fetch, branches = []string{"git", "fetch", "--upload-pack", w.clone.uploadPack(), w.clone.View}, []string{refspec("rescued-" + sandbox)}
	}
	if w.submodules {
		fetch = slices.Insert(fetch, 2, "--no-recurse-submodules")
	}
	if w.orphan {
		s.add(nil, "git", "init", "--quiet", "--object-format="+f.format, "rescued-"+sandbox)
		where, fetch = "", slices.Insert(fetch, 1, "-C", "rescued-"+sandbox)
	}
	if f.onBranch {
		s.add(fetch, branches...)
	}
	if len(refspecs) > 0 {
		s.add(fetch, refspecs...)
	}
	return where + s.String()
}

func rescued(hash string) string { return "refs/heads/rescued-" + hash[:8] }

// record adds the commands that put a work tree's files in a commit, and returns the refspec that fetches it.
func (f finding) record(s *script, git []string) string {
	if len(f.hidden) > 0 {
		s.add(git, append([]string{"update-index", "--no-assume-unchanged", "--"}, f.hidden...)...)
		s.add(git, append([]string{"update-index", "--no-skip-worktree", "--"}, f.hidden...)...)
	}
	branch := rescued(f.label)
	if !f.unstashable {
		s.add(git, "stash", "--include-untracked")
		return "refs/stash:" + branch
	}
	commit := []string{"commit", "--allow-empty", "--no-verify", "--no-gpg-sign", "-m", "Rescued work"}
	if f.restaged && !f.conflicted {
		s.add(git, commit...)
	}
	s.add(git, "add", "--all")
	s.add(git, commit...)
	s.add(git, "update-ref", branch, "HEAD")
	return branch + ":" + branch
}

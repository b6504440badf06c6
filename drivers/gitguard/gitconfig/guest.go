package gitconfig

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Guest is the text of the files that make a guest's git agree with the host's. None holds a credential.
type Guest struct {
	// Config is the base configuration, which a repository's own overrides.
	Config string
	// Ignore and Attributes are the user's own, for ~/.config/git/ignore and ~/.config/git/attributes.
	Ignore, Attributes string
}

// ForGuest derives a guest's files from the settings that the host's git has in dir, which may be "".
// It starts at most one process.
func ForGuest(ctx context.Context, dir string, environ []string) (Guest, error) {
	user := User(environ)
	host, err := user.settings(ctx, dir)
	if err != nil {
		return Guest{}, err
	}
	host["user.name"] = cmp.Or(user.getenv("GIT_AUTHOR_NAME"), host["user.name"])
	host["user.email"] = cmp.Or(user.getenv("GIT_AUTHOR_EMAIL"), host["user.email"], user.getenv("EMAIL"))
	var settings []Setting
	for key := range strings.FieldsSeq(carried) {
		if host[key] != "" {
			settings = append(settings, setting(key, host[key]))
		}
	}
	if host["filter.lfs.clean"] != "" || host["filter.lfs.process"] != "" {
		// Without the filter, large files would show as changed and be committed whole.
		settings = append(settings,
			setting("filter.lfs.clean", "git-lfs clean -- %f"), setting("filter.lfs.smudge", "git-lfs smudge -- %f"),
			setting("filter.lfs.process", "git-lfs filter-process"), setting("filter.lfs.required", "true"))
	}
	settings = append(settings,
		// A workspace's owner is not the same user for every command in a guest.
		setting("safe.directory", "*"),
		// Recording an upstream would write to the repository's config, which is read-only.
		setting("branch.autoSetupMerge", "false"), setting("push.default", "current"),
		// The host's other worktrees look deleted from a guest, and their reflogs are read-only.
		setting("gc.worktreePruneExpire", "never"), setting("gc.reflogExpire", "never"), setting("gc.reflogExpireUnreachable", "never"))
	return Guest{
		Config:     Format(settings),
		Ignore:     readOptional(cmp.Or(user.Expand(host["core.excludesfile"]), user.xdgFile("ignore"))),
		Attributes: readOptional(cmp.Or(user.Expand(host["core.attributesfile"]), user.xdgFile("attributes"))),
	}, nil
}

// carried lists the settings that a guest gets. None names a program, a host path or a credential.
const carried = `user.name user.email user.useconfigonly author.name author.email committer.name committer.email
	core.autocrlf core.eol core.safecrlf core.filemode core.symlinks core.ignorecase core.precomposeunicode
	core.quotepath core.whitespace core.commentchar core.trustctime core.checkstat core.abbrev
	init.defaultbranch i18n.commitencoding i18n.logoutputencoding commit.cleanup
	status.showuntrackedfiles status.renames diff.algorithm diff.renames diff.ignoresubmodules
	merge.conflictstyle merge.ff merge.renormalize pull.rebase pull.ff
	rebase.autosquash rebase.autostash rebase.updaterefs rerere.enabled fetch.prune`

func setting(key, value string) Setting {
	first, last := strings.Index(key, "."), strings.LastIndex(key, ".")
	return Setting{key[:first], strings.TrimPrefix(key[first:last], "."), key[last+1:], value}
}

// readOptional reads a file that git, too, does without.
func readOptional(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return ""
	}
	data, _ := os.ReadFile(path)
	return string(data)
}

// settings returns the last value of each key. It asks git, which alone knows what conditional includes apply in dir.
func (u User) settings(ctx context.Context, dir string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	git := exec.CommandContext(ctx, "git", "config", "--list", "--null", "--show-scope")
	git.Dir = cmp.Or(dir, string(os.PathSeparator))
	// Under a git hook, these would name another repository than dir's.
	git.Env = slices.DeleteFunc(append([]string{}, u...), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_CONFIG"}, name)
	})
	git.WaitDelay = time.Second
	output, err := git.Output()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("reading the host's git settings in %s: %w", git.Dir, ctx.Err())
	}
	if err != nil {
		// A sandbox must start even where the host has no git, or its git refuses the folder.
		return u.ownSettings(), nil
	}
	values := map[string]string{}
	fields := strings.Split(string(output), "\x00")
	for ; len(fields) > 1; fields = fields[2:] {
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		// A guest reads a repository's own settings for itself, but not an identity that they include from elsewhere.
		if scope := fields[0]; scope != "local" && scope != "worktree" || strings.HasPrefix(key, "user.") {
			values[key] = value
		}
	}
	return values, nil
}

// ownSettings reads the user's files without their includes.
func (u User) ownSettings() map[string]string {
	values := map[string]string{}
	for _, path := range u.Files() {
		settings, _ := Parse(readOptional(path))
		for _, s := range settings {
			values[strings.Replace(s.Key(), "*", s.Subsection, 1)] = s.Value
		}
	}
	return values
}

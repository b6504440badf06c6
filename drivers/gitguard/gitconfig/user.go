package gitconfig

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// User finds a user's own git files from their environment, a list of NAME=VALUE.
type User []string

func (u User) getenv(name string) string {
	for _, pair := range slices.Backward(u) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// Expand replaces the "~/" that may start a path in a setting. It returns "" if there is no home.
func (u User) Expand(path string) string {
	rest, ok := strings.CutPrefix(path, "~/")
	if !ok {
		return path
	}
	if home := cmp.Or(u.getenv("HOME"), u.getenv("USERPROFILE")); home != "" {
		return filepath.Join(home, rest)
	}
	return ""
}

// xdgFile is the path of a file in git's folder of the user's configuration.
func (u User) xdgFile(name string) string {
	if dir := u.getenv("XDG_CONFIG_HOME"); dir != "" {
		return filepath.Join(dir, "git", name)
	}
	return u.Expand("~/.config/git/" + name)
}

// Files lists the user's config files, in the order in which git reads them.
func (u User) Files() []string {
	files := []string{u.xdgFile("config"), u.Expand("~/.gitconfig")}
	if only := u.getenv("GIT_CONFIG_GLOBAL"); only != "" {
		files = []string{only}
	}
	return slices.DeleteFunc(files, func(path string) bool { return !filepath.IsAbs(path) })
}

package hostpath

import (
	"path/filepath"
	"strconv"
	"strings"

	"acq/kits/textfile"
)

// GitDir returns the common git folder of a worktree or submodule at dir, if it lies outside dir.
// A guest can write dir's .git file, so that file is believed only when the repository points back.
func GitDir(dir string) string {
	dotGit := filepath.Join(dir, ".git")
	target, ok := strings.CutPrefix(readText(dotGit), "gitdir: ")
	if !ok {
		return ""
	}
	own := resolve(dir, target)
	common := own
	if back := readText(filepath.Join(own, "gitdir")); back != "" {
		// Only a folder inside the repository speaks for it: anyone can write a commondir file elsewhere.
		common = filepath.Dir(filepath.Dir(own))
		if resolve(own, filepath.Dir(back)) != dir || filepath.Base(filepath.Dir(own)) != "worktrees" ||
			resolve(own, readText(filepath.Join(own, "commondir"))) != common {
			return ""
		}
	} else if back := coreWorktree(readText(filepath.Join(own, "config"))); back == "" || resolve(own, back) != dir {
		return ""
	}
	if Within(own, dir) || readText(filepath.Join(common, "HEAD")) == "" {
		return ""
	}
	return common
}

func resolve(base, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	return Real(filepath.Clean(path))
}

// readText returns "" for a file that cannot be read, which then vouches for nothing.
func readText(path string) string {
	content, _ := textfile.Read(path, textfile.MaxBytes)
	return strings.TrimSpace(string(content))
}

// coreWorktree finds core.worktree, in the form in which git writes it for a submodule.
func coreWorktree(config string) string {
	section := ""
	for line := range strings.Lines(config) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			section = line
		} else if value, ok := strings.CutPrefix(line, "worktree = "); ok && section == "[core]" {
			if unquoted, err := strconv.Unquote(value); err == nil {
				return unquoted
			}
			return value
		}
	}
	return ""
}

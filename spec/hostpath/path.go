// Package hostpath resolves the host paths that a project names.
package hostpath

import (
	"errors"
	"path/filepath"
	"strings"
	"unicode"

	"acq/kits"
)

// Expand makes a written path absolute: "~" is home, and a relative path starts at base.
func Expand(text, base, home string) (string, error) {
	path := filepath.FromSlash(text)
	switch first, rest, _ := strings.Cut(path, string(filepath.Separator)); {
	case text == "":
		return "", errors.New(`the path is empty; write "." for the project's folder`)
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", errors.New("the path holds a control character; separate folders with /")
	case len(text) > kits.MaxPath:
		return "", kits.ErrLongPath
	case first == "~" && home == "":
		return "", errors.New("the home folder is not known, so ~ cannot be expanded; write the whole path")
	case first == "~":
		return filepath.Join(home, rest), nil
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Join(base, path), nil
}

// Real resolves the symbolic links in as much of an absolute path as exists.
func Real(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Real(parent), filepath.Base(path))
	}
	return path
}

// Within reports whether path is dir or lies below it. Both are absolute and clean.
func Within(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && relative != ".." && !strings.HasPrefix(relative, ".."+string(filepath.Separator))
}

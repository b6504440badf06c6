package settings

import (
	"fmt"
	"os"
	"path/filepath"

	"acq/spec/hostpath"
)

// Folder returns the real path of one that the user typed. What is typed needs no grant, so it may not leave
// the project or a repository through a link, which an agent or the repository's author may have put there.
func (s *Settings) Folder(typed string) (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	home, _ := os.UserHomeDir() // Expand names the lack of one.
	path, err := hostpath.Expand(typed, hostpath.Real(here), home)
	if err != nil {
		return "", err
	}
	target := hostpath.Real(path)
	for above := filepath.Dir(path); above != filepath.Dir(above); above = filepath.Dir(above) {
		root := hostpath.Real(above)
		_, noRepository := os.Lstat(filepath.Join(root, ".git"))
		if (root == s.Project || noRepository == nil && root != hostpath.Real(home)) && !hostpath.Within(target, root) {
			return "", fmt.Errorf("%s leads out of %s, through a link to %q; if you mean that folder, name it by that path", typed, root, target)
		}
	}
	return target, nil
}

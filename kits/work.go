package kits

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// Work is what one run of the guest program does for one kit.
type Work struct {
	Kit string `json:"kit"`
	// Whole means that the kit's processes are ended, and that it is set up in full afterwards or is gone.
	Whole bool `json:"whole,omitempty"`
	// Remove lists files that the kit no longer has.
	Remove []string `json:"remove,omitempty"`
	Files  []File   `json:"files,omitempty"`
	// Commands index the kit's own.
	Commands []int `json:"commands,omitempty"`
}

// Kit returns the kit with that name.
func (s Setup) Kit(name string) (Kit, bool) {
	i := slices.IndexFunc(s.Kits, func(k Kit) bool { return k.Name == name })
	if i < 0 {
		return Kit{}, false
	}
	return s.Kits[i], true
}

// FilePaths lists every path that the kits write, sorted.
func (s Setup) FilePaths() []string {
	var paths []string
	for _, kit := range s.Kits {
		for _, file := range kit.Files {
			paths = append(paths, file.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Service names the background command at index: the kit's name, and its place among them.
func (k Kit) Service(index int) string {
	place := 0
	for _, command := range k.Commands[:index+1] {
		if command.Background {
			place++
		}
	}
	return fmt.Sprintf("%s.%d", k.Name, place)
}

// Services names all the kit's background commands.
func (k Kit) Services() []string {
	var names []string
	for i, command := range k.Commands {
		if command.Background {
			names = append(names, k.Service(i))
		}
	}
	return names
}

// InstallKeys identifies each install step, by index. A key changes with the kit's files and the step's
// command, user, folder and list of triggers; two equal steps in one kit get different keys.
func (k Kit) InstallKeys() map[int]Digest {
	keys := map[int]Digest{}
	seen := map[string]int{}
	files := k.filesDigest()
	for i, command := range k.Commands {
		if command.Phase == Install {
			step := command.Identity()
			seen[step]++
			keys[i] = DigestOf(fmt.Appendf(nil, "%s %s %d", files, step, seen[step]))
		}
	}
	return keys
}

// Fingerprint changes whenever the kit must be set up again. environment covers all that its commands see.
func (k Kit) Fingerprint(environment Digest) Digest {
	text := fmt.Appendf(nil, "%s %s", environment, k.filesDigest())
	for _, command := range k.Commands {
		text = append(text, command.Identity()...)
	}
	return DigestOf(text)
}

// These two forms are stored, as digests: changing either would rerun every install step.

func (k Kit) filesDigest() string {
	hash := sha256.New()
	for _, file := range k.Files {
		fmt.Fprintf(hash, "%q %o %s\n", file.Path, file.Mode, file.Digest)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Identity is equal for two commands that do the same.
func (c Command) Identity() string {
	return fmt.Sprintf("\n%s %q %s %q %t %q", c.Phase, c.Argv, c.User, c.Workdir, c.Background, c.Triggers)
}

// String names the command for people, on one short line.
func (c Command) String() string {
	const limit = 70
	if c.Title != "" {
		return c.Title
	}
	text := []rune(strings.Join(strings.Fields(strings.Join(c.Argv, " ")), " "))
	if len(text) > limit {
		text = append(text[:limit-1], '…')
	}
	return fmt.Sprintf("%s `%s`", c.Phase, string(text))
}

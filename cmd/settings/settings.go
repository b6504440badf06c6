// Package settings reads config.yaml, and the variables that the bash tool has.
package settings

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"acq/kits/catalog"
)

// Settings are one user's. Each is parsed when it is asked for, so a wrong one stops only the commands that need it.
type Settings struct {
	// Path is that of config.yaml.
	Path string
	// Project is that of the sandbox that the command line is about, once that is known.
	Project string

	env    map[string]string
	config func() (config, error)
}

// Open does no I/O.
func Open(environ []string, configDir string) *Settings {
	s := &Settings{Path: filepath.Join(configDir, "config.yaml"), env: map[string]string{}}
	for _, pair := range environ {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "ACQ_") || name == "SSH_AUTH_SOCK" {
			s.env[name] = strings.TrimSpace(value)
		}
	}
	s.config = sync.OnceValues(s.read)
	return s
}

func isOn(value string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
}

// NoPrompt reports whether acq is to act as if it had no terminal to ask on.
func (s *Settings) NoPrompt() bool { return isOn(s.env["ACQ_NO_PROMPT"]) }

// NoProgress asks for plain lines on a terminal too.
func (s *Settings) NoProgress() bool { return isOn(s.env["ACQ_NO_PROGRESS"]) }

// NoRefeed keeps a stored value from running sandboxes.
func (s *Settings) NoRefeed() bool { return isOn(s.env["ACQ_SECRET_NO_LIVE_REFEED"]) }

// NoKeyring keeps secrets in files.
func (s *Settings) NoKeyring() bool {
	return isOn(s.env["ACQ_SECRET_FORCE_FILE"]) || s.env["ACQ_SECRET_STORE_DIR"] != ""
}

// UpdateCheck reports whether `run` is to say when published kits are behind.
func (s *Settings) UpdateCheck() bool {
	value := s.env["ACQ_UPDATE_CHECK"]
	return value == "" || isOn(value)
}

// lookup returns a variable, if it is set at all, or else a key of config.yaml.
func (s *Settings) lookup(variable string, key Key) (value, from string, err error) {
	if value, set := s.env[variable]; set {
		return value, variable, nil
	}
	value, err = s.Get(key)
	return value, fmt.Sprintf("%s in %s", key, s.Path), err
}

// Backend names the driver for a new sandbox that chooses none, or is "".
func (s *Settings) Backend() (string, error) {
	if name := s.env["ACQ_BACKEND"]; name != "" {
		return name, nil
	}
	return s.Get(Backend)
}

// ScopeGitHubToken reports whether `run` is to offer a GitHub token of its own to a new sandbox.
func (s *Settings) ScopeGitHubToken() (bool, error) {
	value, err := s.Get(ScopeGitHubToken)
	if isOn(value) && !slices.Contains([]string{"yes", "y", "true", "on", "1"}, strings.ToLower(value)) {
		return false, fmt.Errorf("%s in %s is %q; write yes or no", ScopeGitHubToken, s.Path, value)
	}
	return isOn(value), err
}

// CatalogCommit is what a catalog: source is newly pinned to.
func (s *Settings) CatalogCommit() (string, error) {
	commit := strings.ToLower(s.env["ACQ_CATALOG_COMMIT"])
	if commit == "" {
		return catalog.Commit, nil
	}
	if len(commit) != len(catalog.Commit) || strings.Trim(commit, "0123456789abcdef") != "" {
		return "", errors.New("ACQ_CATALOG_COMMIT is not a whole commit, of 40 hexadecimal digits")
	}
	return commit, nil
}

// Package secrets keeps a user's secret values, in the keyring or else in encrypted files.
//
// An index without values says what is stored and where, so planning never waits on a keyring.
// A value is filed under a random revision, and replacing the index is what commits a change.
package secrets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"acq/kits/netrule"
	"acq/spec"
)

// Scope says whose a value is. The zero Scope is global.
type Scope struct {
	Project string `json:"project,omitempty"`
	Sandbox string `json:"sandbox,omitempty"`
}

// Binding is the variable and the hosts that the user stored a value for. It is zero when they gave none.
type Binding struct {
	Env   string         `json:"env,omitempty"`
	Hosts []netrule.Rule `json:"hosts,omitempty"`
}

// An Entry describes a value without holding it.
type Entry struct {
	Name    string  `json:"name"`
	Scope   Scope   `json:"scope,omitzero"`
	Binding Binding `json:"binding,omitzero"`
	// Revision changes with the value.
	Revision string `json:"revision"`
	// Source is [Keyring], [File] or [Environment].
	Source string `json:"source"`
}

// The sources of a value.
const (
	Keyring     = "keyring"
	File        = "file"
	Environment = "environment"
)

// Options says where a store lives.
type Options struct {
	StateDir, ConfigDir string
	Environ             []string
}

// A vault holds values by revision. Removing one that it lacks succeeds.
type vault interface {
	put(ctx context.Context, revision string, value spec.SecretValue) error
	get(ctx context.Context, revision string) (spec.SecretValue, error)
	remove(ctx context.Context, revision string) error
}

// errValueGone means that a vault answered, and does not hold a value that the index lists.
var errValueGone = errors.New("its value is no longer there; store it again with `acq secret set`")

// A Store is safe for concurrent use, by goroutines and by processes.
type Store struct {
	dir      string
	vaults   map[string]vault
	supplied map[string]func() (supplied, error)

	mu     sync.Mutex
	cached snapshot
}

// Open does no I/O.
func Open(options Options) *Store {
	dir := filepath.Join(options.StateDir, "secrets")
	env := variables(options.Environ)
	return &Store{
		dir: dir,
		vaults: map[string]vault{
			Keyring: &keyringVault{env: env, patience: keyringPatience},
			File:    fileVault{dir: dir, keyFile: filepath.Join(options.ConfigDir, "age.key"), envKey: spec.NewSecretValue(env[ageKeyVariable])},
		},
		supplied: suppliedBy(env, options.StateDir),
	}
}

// List returns what is stored and what the environment supplies, sorted by scope and name.
func (s *Store) List() ([]Entry, error) {
	stored, err := s.entries()
	if err != nil {
		return nil, err
	}
	var list []Entry
	for _, read := range s.supplied {
		given, err := read()
		if err != nil {
			return nil, err
		}
		list = append(list, given.entry)
	}
	for _, entry := range stored {
		list = append(list, entry)
	}
	slices.SortStableFunc(list, compareEntries)
	return list, nil
}

func compareEntries(a, b Entry) int {
	return cmp.Or(cmp.Compare(a.Scope.Project, b.Scope.Project), cmp.Compare(a.Scope.Sandbox, b.Scope.Sandbox), cmp.Compare(a.Name, b.Name))
}

// Lookup finds the value that a scope gets: from ACQ_SECRET_<NAME>, else its own, else the global one.
// It writes nothing and never asks the keyring.
func (s *Store) Lookup(scope Scope, name string) (Entry, bool, error) {
	if read, ok := s.supplied[Variable(name)]; ok {
		given, err := read()
		given.entry.Name = name
		return given.entry, err == nil, err
	}
	stored, err := s.entries()
	entry, found := stored[key{scope, name}]
	if !found {
		entry, found = stored[key{name: name}]
	}
	return entry, found, err
}

// Value reads the value of an entry from [Store.Lookup] or [Store.List].
func (s *Store) Value(ctx context.Context, entry Entry) (spec.SecretValue, error) {
	if read, ok := s.supplied[Variable(entry.Name)]; ok && entry.Source == Environment {
		given, err := read()
		return given.value, err
	}
	if err := (place{entry.Source, entry.Revision}).check(); err != nil {
		return spec.SecretValue{}, fmt.Errorf("reading secret %q: %w", entry.Name, err)
	}
	value, err := s.vaults[entry.Source].get(ctx, entry.Revision)
	if errors.Is(err, errValueGone) {
		// Another process may have rotated it. The new value will do only if it is for the same hosts.
		stored, _ := s.entries()
		if now, ok := stored[entry.key()]; ok && now.Revision != entry.Revision && slices.Equal(now.Binding.Hosts, entry.Binding.Hosts) {
			return s.Value(ctx, now)
		}
	}
	if err != nil {
		return spec.SecretValue{}, fmt.Errorf("reading secret %q from the %s: %w", entry.Name, entry.Source, err)
	}
	return value, nil
}

package secrets

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"acq/spec"
)

// Set stores a value. What binding leaves out stays as it was, so that rotating
// a token for an enterprise host never sends it to a built-in service's hosts.
func (s *Store) Set(ctx context.Context, scope Scope, name string, binding Binding, value spec.SecretValue) (Entry, error) {
	err := errors.Join(CheckName(name), checkValue(value.Reveal()))
	if binding.Env != "" {
		err = errors.Join(err, spec.CheckSecretEnv(binding.Env))
	}
	if err != nil {
		return Entry{}, err
	}
	var entry Entry
	err = s.edit(ctx, func(current *index) error {
		entry = current.entries[key{scope, name}]
		entry.Name, entry.Scope = name, scope
		if binding.Env != "" {
			entry.Binding.Env = binding.Env
		}
		if len(binding.Hosts) > 0 {
			entry.Binding.Hosts = slices.Compact(slices.Sorted(slices.Values(binding.Hosts)))
		}
		if !s.holds(ctx, entry, value) {
			filed, err := s.file(ctx, current, value)
			if err != nil {
				return err
			}
			current.drop(entry.key())
			entry.Source, entry.Revision = filed.Source, filed.Revision
		}
		current.entries[entry.key()] = entry
		return s.commit(ctx, current)
	})
	if err != nil {
		return Entry{}, fmt.Errorf("storing secret %q: %w", name, err)
	}
	return entry, nil
}

// holds reports whether entry already has the value. One that cannot be read is replaced.
func (s *Store) holds(ctx context.Context, entry Entry, value spec.SecretValue) bool {
	if entry.Revision == "" {
		return false
	}
	stored, err := s.vaults[entry.Source].get(ctx, entry.Revision)
	return err == nil && stored.Reveal() == value.Reveal()
}

// file puts a value in the keyring, or in a file if no keyring can take it.
func (s *Store) file(ctx context.Context, current *index, value spec.SecretValue) (place, error) {
	filed := place{Keyring, rand.Text()}
	err := s.fileAt(ctx, current, filed, value)
	if errors.Is(err, errNoKeyring) || errors.Is(err, errTooBig) {
		filed.Source = File
		err = s.fileAt(ctx, current, filed, value)
	}
	return filed, err
}

// fileAt leaves the place marked as unused on disk, until the caller saves an entry for it.
func (s *Store) fileAt(ctx context.Context, current *index, at place, value spec.SecretValue) error {
	intent := *current
	intent.unused = append(slices.Clone(current.unused), at)
	if err := intent.save(); err != nil {
		return err
	}
	return s.vaults[at.Source].put(ctx, at.Revision, value)
}

// commit saves the index and then deletes unused values. Those that cannot be deleted now wait for the next change.
func (s *Store) commit(ctx context.Context, current *index) error {
	if err := current.save(); err != nil || len(current.unused) == 0 {
		return err
	}
	current.unused = slices.DeleteFunc(current.unused, func(p place) bool {
		return s.vaults[p.Source].remove(ctx, p.Revision) == nil
	})
	return current.save()
}

// Remove deletes the value stored for exactly this scope. If that fails, the entry stays.
func (s *Store) Remove(ctx context.Context, scope Scope, name string) (found bool, err error) {
	err = s.edit(ctx, func(current *index) error {
		var entry Entry
		if entry, found = current.entries[key{scope, name}]; !found {
			return nil
		}
		if err := s.vaults[entry.Source].remove(ctx, entry.Revision); err != nil {
			return fmt.Errorf("removing secret %q from the %s: %w", name, entry.Source, err)
		}
		delete(current.entries, entry.key())
		return s.commit(ctx, current)
	})
	return found, err
}

// Move gives one scope's values to another, replacing those of the same name. Repeating it changes nothing.
func (s *Store) Move(ctx context.Context, from, to Scope) error {
	stays := func(entry Entry) bool { return entry.Scope != from }
	stored, err := s.entries()
	if err != nil || from == to || len(slices.DeleteFunc(slices.Collect(maps.Values(stored)), stays)) == 0 {
		return err
	}
	return s.edit(ctx, func(current *index) error {
		for _, entry := range slices.DeleteFunc(slices.Collect(maps.Values(current.entries)), stays) {
			delete(current.entries, entry.key())
			entry.Scope = to
			current.drop(entry.key())
			current.entries[entry.key()] = entry
		}
		return s.commit(ctx, current)
	})
}

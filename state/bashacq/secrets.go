package bashacq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"acq/kits/textfile"
	"acq/spec"
	"acq/state/secrets"
)

// A Secret names a stored value. Sandbox is empty for a global one.
type Secret struct{ Sandbox, Service string }

func (s Secret) key() string {
	return strings.Replace("acq."+s.Sandbox+"."+s.Service, "..", ".", 1)
}

// ListSecrets lists what the files name, and the keys in more, global ones first.
func (f Files) ListSecrets(more ...string) (all []Secret) {
	index, _ := readText(f.Index) // The bash tool keeps it only as well as it can.
	keys := append(strings.Fields(index), more...)
	for _, dir := range []string{f.Secrets, f.Bindings} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			keys = append(keys, entry.Name())
		}
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		parts := strings.Split(key, ".")
		if parts[0] != "acq" || slices.ContainsFunc(parts, func(part string) bool { return secrets.CheckName(part) != nil }) {
			continue
		}
		switch len(parts) {
		case 2:
			all = append(all, Secret{Service: parts[1]})
		case 3:
			all = append(all, Secret{parts[1], parts[2]})
		}
	}
	slices.SortStableFunc(all, func(a, b Secret) int { return strings.Compare(a.Sandbox, b.Sandbox) })
	return all
}

// Binding returns the variable and hosts that were stored for a secret, or else for the global one of its service.
// One that cannot be read is an error, since the value would otherwise go to a built-in service's hosts.
func (f Files) Binding(secret Secret) (env string, hosts []string, err error) {
	for _, owner := range []Secret{secret, {Service: secret.Service}} {
		path := filepath.Join(f.Bindings, owner.key())
		text, err := readText(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		fields := strings.Fields(text)
		if err != nil || len(fields) != 2 {
			return "", nil, errors.Join(fmt.Errorf("%s does not hold hosts, a tab and a variable", path), err)
		}
		return fields[1], strings.Split(fields[0], ","), nil
	}
	return "", nil, nil
}

// Value reads a secret from the keyring, or else from its file.
func (f Files) Value(ctx context.Context, store *secrets.Store, secret Secret) (spec.SecretValue, error) {
	value, found, err := store.BashValue(ctx, secret.key())
	if err != nil || found {
		return value, err
	}
	raw, err := textfile.Read(filepath.Join(f.Secrets, secret.key()), textfile.MaxBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return value, errors.New("the bash tool lists it, but it is in no file, nor in a keyring that answers in this session")
	case err != nil:
		return value, err
	case bytes.HasPrefix(raw, []byte("acq-dpapi-")):
		return value, errors.New("it is encrypted for a Windows account; store it again with `acq secret set`")
	}
	return secrets.ParseValue(raw)
}

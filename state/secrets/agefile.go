package secrets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"filippo.io/age"

	"acq/spec"
	"acq/state/jsonfile"
)

const ageKeyVariable = "ACQ_AGE_KEY"

// fileVault keeps each value in an age file of its own, so a lost key or a damaged file blocks no other.
type fileVault struct {
	dir, keyFile string
	envKey       spec.SecretValue
}

func (v fileVault) path(revision string) string { return filepath.Join(v.dir, revision+".age") }

func (v fileVault) put(_ context.Context, revision string, value spec.SecretValue) error {
	identity, err := v.identity()
	if errors.Is(err, os.ErrNotExist) {
		if identity, err = age.GenerateX25519Identity(); err == nil {
			err = jsonfile.WriteBytes(v.keyFile, []byte(identity.String()+"\n"))
		}
	}
	if err != nil {
		return err
	}
	var sealed bytes.Buffer
	writer, err := age.Encrypt(&sealed, identity.Recipient())
	if err != nil {
		return err
	}
	_, err = io.WriteString(writer, value.Reveal())
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}
	return jsonfile.WriteBytes(v.path(revision), sealed.Bytes())
}

func (v fileVault) get(_ context.Context, revision string) (spec.SecretValue, error) {
	sealed, err := os.ReadFile(v.path(revision))
	if errors.Is(err, os.ErrNotExist) {
		err = errValueGone
	}
	if err != nil {
		return spec.SecretValue{}, err
	}
	identity, err := v.identity()
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("its key is missing; set %s or restore %s, or store the value again", ageKeyVariable, v.keyFile)
	}
	if err != nil {
		return spec.SecretValue{}, err
	}
	var value []byte
	reader, err := age.Decrypt(bytes.NewReader(sealed), identity)
	if err == nil {
		value, err = io.ReadAll(reader)
	}
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return spec.SecretValue{}, fmt.Errorf("it was stored with another key than the one in %s; use that key, or store the value again", v.keySource())
	}
	if err != nil {
		// The library's error quotes the file, which someone may have overwritten with a plain value.
		return spec.SecretValue{}, fmt.Errorf("%s is damaged; store the value again", v.path(revision))
	}
	return spec.NewSecretValue(string(value)), nil
}

func (v fileVault) remove(_ context.Context, revision string) error {
	if err := os.Remove(v.path(revision)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

func (v fileVault) keySource() string {
	if v.envKey.Reveal() != "" {
		return ageKeyVariable
	}
	return v.keyFile
}

// identity fails with [os.ErrNotExist] if there is no key yet.
func (v fileVault) identity() (*age.X25519Identity, error) {
	text := v.envKey.Reveal()
	if text == "" {
		info, err := os.Stat(v.keyFile)
		if err != nil {
			return nil, err
		}
		if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			return nil, fmt.Errorf("other users have access to the key in %s; give it mode 600", v.keyFile)
		}
		data, err := os.ReadFile(v.keyFile)
		if err != nil {
			return nil, err
		}
		text = string(data)
	}
	// The parser's error is dropped, since it may quote part of the key.
	if identities, err := age.ParseIdentities(strings.NewReader(strings.TrimSpace(text))); err == nil && len(identities) == 1 {
		if identity, ok := identities[0].(*age.X25519Identity); ok {
			return identity, nil
		}
	}
	return nil, fmt.Errorf("%s does not hold one age key; it starts with AGE-SECRET-KEY-1, and age-keygen makes one", v.keySource())
}

package secrets

import (
	"context"
	"errors"
	"strings"

	"acq/spec"
)

// askKeyring counts a keyring that is not there as an empty one.
func (s *Store) askKeyring(ctx context.Context, request func() (string, error)) (string, error) {
	answer, err := s.vaults[Keyring].(*keyringVault).call(ctx, request)
	if errors.Is(err, errNoKeyring) || errors.Is(err, errValueGone) {
		return "", nil
	}
	return answer, err
}

// BashKeys lists the bash tool's items in the keyring, where the system can.
func (s *Store) BashKeys(ctx context.Context) ([]string, error) {
	keys, err := s.askKeyring(ctx, bashKeys)
	return strings.Fields(keys), err
}

// BashValue reads one of the bash tool's items in the keyring.
func (s *Store) BashValue(ctx context.Context, key string) (value spec.SecretValue, found bool, err error) {
	text, err := s.askKeyring(ctx, func() (string, error) { return bashValue(key) })
	if err != nil || text == "" {
		return value, false, err
	}
	value, err = ParseValue([]byte(text))
	return value, true, err
}

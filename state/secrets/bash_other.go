//go:build !linux

package secrets

import "github.com/zalando/go-keyring"

// bashKeys leaves the listing to the bash tool's index, since the keychain gives none without asking about each item.
func bashKeys() (string, error) { return "", nil }

func bashValue(key string) (string, error) { return keyring.Get("acq-secret-store", key) }

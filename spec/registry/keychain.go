package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"acq/kits/textfile"
)

// A keychain finds what docker login or podman login stored. Unlike the library's, it never looks
// in the current folder, bounds a credential helper's time, and keeps their output out of errors.
type keychain struct{ env environment }

func (k keychain) files() []string {
	under := func(dir string, path ...string) string {
		if dir == "" {
			return ""
		}
		return filepath.Join(dir, filepath.Join(path...))
	}
	home := k.env.get("HOME", "USERPROFILE")
	return []string{
		under(cmp.Or(k.env.get("DOCKER_CONFIG"), under(home, ".docker")), config.ConfigFileName),
		k.env.get("REGISTRY_AUTH_FILE"),
		under(k.env.get("XDG_RUNTIME_DIR"), "containers", "auth.json"),
		under(cmp.Or(k.env.get("XDG_CONFIG_HOME"), under(home, ".config")), "containers", "auth.json"),
	}
}

func (k keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	return k.ResolveContext(context.Background(), target)
}

func (k keychain) ResolveContext(ctx context.Context, target authn.Resource) (authn.Authenticator, error) {
	for _, path := range k.files() {
		if path == "" {
			continue
		}
		text, err := textfile.Read(path, textfile.MaxBytes)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("reading the registry logins in %s: %w", path, err)
		}
		file, err := config.LoadFromReader(bytes.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("%s is not a valid file of registry logins; repair or remove it, and run docker login", path)
		}
		for _, key := range []string{target.String(), target.RegistryStr()} {
			if key == name.DefaultRegistry {
				key = authn.DefaultAuthKey
			}
			if login, err := lookUp(ctx, file, key); err != nil {
				return nil, fmt.Errorf("the credential helper that %s names for %s %w", path, target.RegistryStr(), err)
			} else if login != (authn.AuthConfig{}) {
				return authn.FromConfig(login), nil
			}
		}
	}
	return authn.Anonymous, nil
}

func lookUp(ctx context.Context, file *configfile.ConfigFile, key string) (authn.AuthConfig, error) {
	const deadline = 30 * time.Second
	var login authn.AuthConfig
	done := make(chan error, 1)
	go func() {
		found, err := file.GetAuthConfig(key)
		login = authn.AuthConfig{Username: found.Username, Password: found.Password, IdentityToken: found.IdentityToken, RegistryToken: found.RegistryToken}
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return authn.AuthConfig{}, errors.New("failed; check that it is installed, and that docker login works")
		}
		return login, nil
	case <-time.After(deadline):
		return authn.AuthConfig{}, fmt.Errorf("did not answer within %v", deadline)
	case <-ctx.Done():
		return authn.AuthConfig{}, fmt.Errorf("was cut off: %w", ctx.Err())
	}
}

// Package registry talks to OCI registries as the user: with their credentials and through their proxy.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// Reference reads an image's name as Docker does. Its errors never repeat a credential.
func Reference(image string) (name.Reference, error) {
	const example = `"ghcr.io/team/agent:2"`
	if _, rest, found := strings.Cut(image, "@"); strings.Contains(image, "://") || found && strings.Contains(rest, "/") {
		return nil, errors.New("an image is named without a scheme or a credential, as in " + example + "; for a password, use docker login")
	}
	var options []name.Option
	if host, _, found := strings.Cut(image, "/"); found && isLoopback(host) {
		options = append(options, name.Insecure)
	}
	reference, err := name.ParseReference(image, options...)
	// A variable that is empty leaves a slash in front, which would be taken for Docker Hub.
	if err != nil || strings.HasPrefix(image, "/") {
		return nil, fmt.Errorf("%q is not the name of an image; write it as in %s, with the repository in lower case", image, example)
	}
	return reference, nil
}

// Options make the calls of package remote use the credentials and the proxy that environ leads to.
// A registry that stalls is given up, and only one on loopback is spoken to without TLS.
func Options(ctx context.Context, environ []string) []remote.Option {
	env := environment(environ)
	return []remote.Option{
		remote.WithContext(ctx), remote.WithUserAgent("acq"),
		remote.WithAuthFromKeychain(keychain{env}), remote.WithTransport(newTransport(env)),
		remote.WithRetryBackoff(remote.Backoff{Duration: 200 * time.Millisecond, Factor: 4, Jitter: 0.1, Steps: 3}),
	}
}

// ErrAbsent means that a registry answered, and has no such image for this user.
// Registries do not tell a private repository from one that does not exist.
var ErrAbsent = errors.New("the registry has no such image, or wants a login for it")

// Digest returns what an image's tag names now: its multi-platform index, or its manifest if it has no index.
func Digest(ctx context.Context, environ []string, image string) (string, error) {
	const deadline = time.Minute
	reference, err := Reference(image)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	puller, err := remote.NewPuller(Options(ctx, environ)...)
	if err != nil {
		return "", err
	}
	// HEAD does not count against a registry's pull limit. GET works where HEAD gives no digest, and explains a refusal.
	if head, err := puller.Head(ctx, reference); err == nil && head.Digest.Algorithm == "sha256" {
		return head.Digest.String(), nil
	}
	found, err := puller.Get(ctx, reference)
	refusal, refused := errors.AsType[*transport.Error](err)
	switch {
	case refused && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, refusal.StatusCode):
		return "", fmt.Errorf("%w (%s answered %d %s)", ErrAbsent, reference.Context().RegistryStr(), refusal.StatusCode, http.StatusText(refusal.StatusCode))
	case err != nil:
		return "", err
	}
	return found.Digest.String(), nil
}

type environment []string

// get returns the value of the first of names that is set.
func (e environment) get(names ...string) string {
	for _, name := range names {
		for _, entry := range slices.Backward(e) {
			if value, ok := strings.CutPrefix(entry, name+"="); ok && value != "" {
				return value
			}
		}
	}
	return ""
}

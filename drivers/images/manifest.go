//go:build linux

package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"acq/drivers/images/unpack"
	"acq/kits"
	"acq/spec/registry"
)

const (
	platform      = "linux/" + runtime.GOARCH
	maxConfigSize = 8 << 20
	maxLayers     = 1000
)

// A source is one platform's image in a registry.
type source struct {
	puller *remote.Puller
	// exact names its manifest.
	exact    name.Digest
	manifest *v1.Manifest
	download kits.Size
}

func locate(ctx context.Context, environ []string, reference name.Reference) (*source, error) {
	puller, err := remote.NewPuller(registry.Options(ctx, environ)...)
	if err != nil {
		return nil, err
	}
	const maxNesting = 4
	for range maxNesting {
		found, err := puller.Get(ctx, reference)
		if err != nil {
			return nil, explain(err, reference.Context())
		}
		if !found.MediaType.IsIndex() {
			s := &source{puller: puller, exact: reference.Context().Digest(found.Digest.String())}
			return s, s.read(found)
		}
		chosen, err := choose(found.Manifest)
		if err != nil {
			return nil, err
		}
		reference = reference.Context().Digest(chosen.String())
	}
	return nil, fmt.Errorf("its indexes are nested more than %d deep", maxNesting)
}

func explain(err error, repository name.Repository) error {
	refusal, refused := errors.AsType[*transport.Error](err)
	if refused && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, refusal.StatusCode) {
		return fmt.Errorf("%w (it answered %d); check the name, or run `docker login %s`", registry.ErrAbsent, refusal.StatusCode, repository.RegistryStr())
	}
	return err
}

// choose finds this machine's entry in an index. A variant for newer processors only is a last resort.
func choose(text []byte) (v1.Hash, error) {
	index, err := v1.ParseIndexManifest(bytes.NewReader(text))
	if err != nil {
		return v1.Hash{}, fmt.Errorf("its index is damaged: %w", err)
	}
	var fallbacks []v1.Hash
	var others []string
	for _, entry := range index.Manifests {
		switch p := entry.Platform; {
		case p == nil:
			if entry.ArtifactType == "" {
				fallbacks = append(fallbacks, entry.Digest)
			}
		case p.OS+"/"+p.Architecture != platform:
			if p.OS != "unknown" { // Those are attestations.
				others = append(others, p.String())
			}
		case slices.Contains([]string{"", "v1", "v8"}, p.Variant):
			return entry.Digest, nil
		default:
			fallbacks = slices.Insert(fallbacks, 0, entry.Digest)
		}
	}
	if len(fallbacks) == 0 {
		return v1.Hash{}, wrongPlatform(others...)
	}
	return fallbacks[0], nil
}

func wrongPlatform(others ...string) error {
	return fmt.Errorf("it is built for %.300q, and this machine needs %s; choose an image that has it", strings.Join(others, ", "), platform)
}

func (s *source) read(found *remote.Descriptor) (err error) {
	if !found.MediaType.IsImage() {
		return fmt.Errorf("it has the type %.100q, and not that of an OCI or Docker image", found.MediaType)
	}
	if s.manifest, err = v1.ParseManifest(bytes.NewReader(found.Manifest)); err != nil {
		return fmt.Errorf("its manifest is damaged: %w", err)
	}
	switch config := s.manifest.Config; {
	case !config.MediaType.IsConfig():
		return fmt.Errorf("it is an artifact of the type %.100q, and not an image", config.MediaType)
	case config.Size > maxConfigSize || len(s.manifest.Layers) > maxLayers:
		return fmt.Errorf("%w: it may have %d layers, and a configuration of %v", unpack.ErrTooLarge, maxLayers, kits.Size(maxConfigSize))
	}
	for _, layer := range s.manifest.Layers {
		if layer.Size < 0 || kits.Size(layer.Size) > unpack.MaxSize-s.download {
			return fmt.Errorf("%w: its layers may add up to %v", unpack.ErrTooLarge, unpack.MaxSize)
		}
		s.download += kits.Size(layer.Size)
	}
	return nil
}

// fetch copies a blob to w, and fails unless it has the size and the digest that the manifest gives.
func (s *source) fetch(ctx context.Context, blob v1.Descriptor, w io.Writer) error {
	layer, err := s.puller.Layer(ctx, s.exact.Context().Digest(blob.Digest.String()))
	if err != nil {
		return err
	}
	body, err := layer.Compressed() // It checks the digest at the end.
	if err != nil {
		return err
	}
	defer body.Close()
	size, err := io.CopyBuffer(w, io.LimitReader(body, blob.Size+1), make([]byte, 256<<10))
	if err == nil && size != blob.Size {
		err = fmt.Errorf("it does not have the %d bytes that the manifest gives", blob.Size)
	}
	return err
}

// environment returns the image's variables.
func (s *source) environment(ctx context.Context) (map[string]string, error) {
	var text bytes.Buffer
	if err := s.fetch(ctx, s.manifest.Config, &text); err != nil {
		return nil, fmt.Errorf("its configuration: %w", err)
	}
	config, err := v1.ParseConfigFile(&text)
	if err != nil {
		return nil, fmt.Errorf("its configuration is damaged: %w", err)
	}
	if built := config.OS + "/" + config.Architecture; built != platform && config.Architecture != "" {
		return nil, wrongPlatform(built)
	}
	env := map[string]string{}
	for _, entry := range config.Config.Env {
		if variable, value, set := strings.Cut(entry, "="); set && variable != "" && !strings.Contains(entry, "\x00") {
			env[variable] = value
		}
	}
	return env, nil
}

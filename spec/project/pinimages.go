package project

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"acq/spec"
	"acq/spec/lockfile"
	"acq/spec/registry"
)

const parallelLookups = 16

func parseImage(text string) (string, error) {
	_, err := parseWord(text)
	if err == nil && text != spec.HostImage {
		_, err = registry.Reference(text)
	}
	return text, err
}

// needsPin reports whether an image is named by a tag alone.
func needsPin(image string) bool {
	return image != "" && image != spec.HostImage && !strings.Contains(image, "@")
}

func unpinnedNote(image string) string {
	return fmt.Sprintf("the image %s is unpinned: no registry gave it, so each machine runs what its backend's cache holds; acq lock --upgrade %[1]s tries again", image)
}

// pinImages starts to ask the registries. Once fetches is done, read pins the images, and returns those that have an entry.
func (p *pinner) pinImages(ctx context.Context, fetches *sync.WaitGroup) (read func() map[string]lockfile.Digest) {
	all := slots(p, lockfile.Image)
	digests, failures := make([]lockfile.Digest, len(all)), make([]error, len(all))
	turns := make(chan struct{}, parallelLookups)
	for i, s := range all {
		// A review learns nothing from a tag that has no pin.
		if s.resolve = s.resolve && !p.offline && (p.review == nil || s.pinned); s.resolve {
			fetches.Go(func() {
				turns <- struct{}{}
				digests[i], failures[i] = p.lookUp(ctx, s)
				<-turns
			})
		}
	}
	return func() map[string]lockfile.Digest {
		found := map[string]lockfile.Digest{}
		for i, s := range all {
			if s.resolve && !s.scope.Fail(s.at, "Cannot pin the image", failures[i]) {
				s.set(digests[i])
			}
			if s.pinned {
				found[s.key] = s.pin
			}
			if s.pinned && s.pin == lockfile.Unpinned && p.review != nil && !p.review.past {
				p.review.warn(s.at, "Image is unpinned", "No registry gave %s, so each machine runs what its backend's cache holds. Push it, and run acq lock --upgrade %[1]s.", s.key)
			}
		}
		return found
	}
}

// lookUp never answers Unpinned for an image that has a digest.
func (p *pinner) lookUp(ctx context.Context, s *slot[string, lockfile.Digest]) (lockfile.Digest, error) {
	cached := sync.OnceValue(func() bool { return p.options.HasImage != nil && p.options.HasImage(ctx, s.key) })
	// This is how Podman and Buildah name an image that was built on the machine.
	if strings.HasPrefix(s.key, "localhost/") && !s.pinned && cached() {
		return lockfile.Unpinned, nil
	}
	p.progress("Resolving " + s.key)
	digest, err := registry.Digest(ctx, p.options.Environ, s.key)
	switch {
	case err == nil:
		return lockfile.Digest(digest), nil
	case s.pin != lockfile.Unpinned:
		return "", fmt.Errorf("the pin of %s stays as it is, since the tag cannot be resolved: %w", s.key, err)
	case ctx.Err() == nil && (s.pinned || cached()):
		p.progress(fmt.Sprintf("%s is unpinned, and runs from a backend's cache: %v", s.key, err))
		return lockfile.Unpinned, nil
	case errors.Is(err, registry.ErrAbsent):
		return "", fmt.Errorf("%s: %w, and no backend's cache holds it; check the name and the tag, or run docker login", s.key, err)
	}
	return "", fmt.Errorf("the tag of %s cannot be resolved, and no backend's cache holds it: %w", s.key, err)
}

// Package npm gets agents from an npm registry, with the user's settings for it. It runs nothing that it fetches.
package npm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"acq/kits"
	"acq/spec"
	"acq/spec/lockfile"
	"acq/spec/registry"
)

type client struct {
	config
	http *http.Client
}

func newClient(environ []string) (*client, error) {
	settings, err := readConfig(environ)
	if err != nil {
		return nil, err
	}
	roots, err := settings.roots()
	return &client{settings, registry.Client(settings.proxied(), roots)}, err
}

var errRefused = errors.New("check the registry and the login in ~/.npmrc")

// get asks the registry of the named package for path, which is escaped.
func (c *client) get(ctx context.Context, name, path, accept string) (*http.Response, error) {
	base, authorization, err := c.registry(name)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(base.String(), "/")+"/"+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"User-Agent": {"acq"}, "Accept": {accept}}
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := c.http.Do(request)
	if failure, is := errors.AsType[*url.Error](err); is {
		// The URL is left out, since a redirect's may hold a token.
		return nil, fmt.Errorf("the npm registry %s cannot be reached: %w; check the network, or name a mirror in ~/.npmrc", base.Host, failure.Err)
	} else if err != nil {
		return nil, err
	}
	if status := response.StatusCode; status != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("the npm registry %s answered %d %s for %s; %w", base.Host, status, http.StatusText(status), name, errRefused)
	}
	return response, nil
}

type manifest struct {
	Version string `json:"version"`
	Dist    struct {
		Integrity string `json:"integrity"`
	} `json:"dist"`
}

// manifest describes a version of a package, or the one that a tag names.
func (c *client) manifest(ctx context.Context, name, version string) (found manifest, err error) {
	const limit = 128 << 20
	read := func(path, accept string, into any) error {
		response, err := c.get(ctx, name, strings.Replace(name, "/", "%2f", 1)+path, accept)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if err := json.NewDecoder(io.LimitReader(response.Body, limit)).Decode(into); err != nil {
			return fmt.Errorf("the npm registry's answer for %s cannot be read: %w; %w", name, err, errRefused)
		}
		return nil
	}
	if err = read("/"+version, "application/json", &found); !errors.Is(err, errRefused) {
		return found, err
	}
	// Some mirrors serve only the list of all versions, which is a thousand times the size.
	var all struct {
		Tags     map[string]string   `json:"dist-tags"`
		Versions map[string]manifest `json:"versions"`
	}
	if err := read("", "application/vnd.npm.install-v1+json, application/json;q=0.8", &all); err != nil {
		return found, err
	}
	found, listed := all.Versions[cmp.Or(all.Tags[version], version)]
	if !listed {
		return found, fmt.Errorf("the npm registry has no %s@%s; if it is a mirror, try again once it has caught up", name, version)
	}
	return found, nil
}

// Latest returns an agent's newest version, and the hash of its build for every platform.
func Latest(ctx context.Context, environ []string, agent *spec.NPM) (string, map[kits.Platform]string, error) {
	const deadline = 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	c, err := newClient(environ)
	if err != nil {
		return "", nil, err
	}
	defer c.http.CloseIdleConnections()
	newest, err := c.manifest(ctx, agent.Name, "latest")
	if err != nil {
		return "", nil, err
	}
	if _, err := lockfile.ParseVersion(newest.Version); err != nil {
		return "", nil, fmt.Errorf("the npm registry's answer for %s is wrong: %w", agent.Name, err)
	}
	var group errgroup.Group
	var mutex sync.Mutex
	hashes := map[kits.Platform]string{}
	for platform := range agent.Builds {
		group.Go(func() error {
			build := agent.Tarball(platform, newest.Version)
			found, err := c.manifest(ctx, build.Name, build.Version)
			if err != nil {
				return err
			}
			// The field may list weaker hashes too.
			for hash := range strings.FieldsSeq(found.Dist.Integrity) {
				if _, err := lockfile.ParseIntegrity(hash); err == nil {
					mutex.Lock()
					defer mutex.Unlock()
					hashes[platform] = hash
					return nil
				}
			}
			return fmt.Errorf("the npm registry gives no SHA-512 for %s@%s; name one that does in ~/.npmrc", build.Name, build.Version)
		})
	}
	return newest.Version, hashes, group.Wait()
}

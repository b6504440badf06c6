package npm

import (
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"acq/kits"
)

// The limits on a package, packed or unpacked.
const (
	maxBytes   = 2 << 30
	maxEntries = 100_000
)

var errTooLarge = fmt.Errorf("the limit on an agent's package is %s and 100,000 files; check the registry in ~/.npmrc, or lock another version", kits.Size(maxBytes))

func cachePath(p *kits.Package, build kits.Tarball) string {
	return filepath.Join(p.Cache, fmt.Sprintf("%s-%s-%.32s.tgz", p.Agent, p.Version, kits.DigestOf([]byte(build.Integrity))))
}

// CachePaths lists where each build of a package is kept.
func CachePaths(p *kits.Package) (paths []string) {
	for _, build := range p.Builds {
		paths = append(paths, cachePath(p, build))
	}
	return paths
}

// Open returns a package's build for a platform, checked against its hash. It downloads it unless the cache has a sound copy.
func Open(ctx context.Context, environ []string, p *kits.Package, platform kits.Platform, progress func(string)) (*Archive, error) {
	build, err := p.Build(platform)
	if err != nil {
		return nil, err
	}
	name := cachePath(p, build)
	if archive, err := openVerified(name, build, p.Program); err == nil {
		return archive, nil
	}
	progress(fmt.Sprintf("download %s@%s", build.Name, build.Version))
	if err := os.MkdirAll(p.Cache, 0o700); err != nil {
		return nil, err
	}
	// Sandboxes that are made together download it once.
	lock := flock.New(p.Cache + "-" + p.Agent + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()
	if archive, err := openVerified(name, build, p.Program); err == nil {
		return archive, nil
	}
	// A folder, since prune spares a new one.
	partial := filepath.Join(name+".part", "package.tgz")
	defer os.RemoveAll(filepath.Dir(partial))
	if err := download(ctx, environ, build, partial); err != nil {
		return nil, err
	}
	if err := os.Rename(partial, name); err != nil {
		return nil, err
	}
	return openVerified(name, build, p.Program)
}

func openVerified(name string, build kits.Tarball, program string) (*Archive, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	archive := &Archive{file, program}
	if err = copyVerified(io.Discard, file, build); err == nil {
		err = archive.weigh()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return archive, nil
}

func copyVerified(to io.Writer, from io.Reader, build kits.Tarball) error {
	hash := sha512.New()
	switch size, err := io.Copy(io.MultiWriter(hash, to), io.LimitReader(from, maxBytes+1)); {
	case err != nil:
		return fmt.Errorf("copying %s: %w", build.Name, err)
	case size > maxBytes:
		return errTooLarge
	case "sha512-"+base64.StdEncoding.EncodeToString(hash.Sum(nil)) != build.Integrity:
		return fmt.Errorf("%s@%s does not match its hash in the lockfile, and was not used; check the registry in ~/.npmrc, and the lockfile's history", build.Name, build.Version)
	}
	return nil
}

func download(ctx context.Context, environ []string, build kits.Tarball, name string) error {
	c, err := newClient(environ)
	if err != nil {
		return err
	}
	response, err := c.get(ctx, build.Name, fmt.Sprintf("%s/-/%s-%s.tgz", build.Name, path.Base(build.Name), build.Version), "*/*")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(copyVerified(file, response.Body, build), file.Close())
}

//go:build linux || darwin

package msb

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"golang.org/x/crypto/ssh"

	"acq/drivers/msb/guest"
	"acq/drivers/shares"
)

// authorizedKeyFile holds the seed of the key that acq has added to one catalog's list. That key opens all its sandboxes.
func (d *driver) authorizedKeyFile() string {
	return filepath.Join(d.Dir, "key-"+shares.StorageKey(d.msb.catalog()))
}

func (d *driver) authorizedKey(ctx context.Context) ([]byte, error) {
	if seed, _ := os.ReadFile(d.authorizedKeyFile()); len(seed) == ed25519.SeedSize {
		return seed, nil
	}
	lock := flock.New(filepath.Join(d.Dir, "key.lock"))
	if err := errors.Join(os.MkdirAll(d.Dir, 0o700), lock.Lock()); err != nil {
		return nil, err
	}
	defer lock.Close()
	// One key is kept and offered again, so that msb's list does not grow.
	file := filepath.Join(d.Dir, "key")
	seed, _ := os.ReadFile(file)
	if len(seed) != ed25519.SeedSize {
		seed = make([]byte, ed25519.SeedSize)
		_, _ = rand.Read(seed)
		if err := atomicwriter.WriteFile(file, seed, 0o600); err != nil {
			return nil, err
		}
	}
	public := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer(seed).PublicKey())))
	if err := d.msb.Do(ctx, "ssh", "authorize", "--key", public+" acq"); err != nil {
		return nil, err
	}
	return seed, atomicwriter.WriteFile(d.authorizedKeyFile(), seed, 0o600)
}

func signer(seed []byte) ssh.Signer {
	key, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(seed)) // It knows this kind of key.
	return key
}

// connect must be called only for an instance that runs: msb would boot a stopped one.
func (t tool) connect(name string, seed []byte) (*guest.Session, error) {
	session, err := guest.Connect(t.Command(context.Background(), "ssh", "serve", name, "--stdio", "--no-inactivity-timeout"), signer(seed))
	if err != nil {
		return nil, fmt.Errorf("`msb ssh serve` failed: %w", err)
	}
	return session, nil
}

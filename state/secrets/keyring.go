package secrets

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/zalando/go-keyring"

	"acq/spec"
)

const (
	keyringService  = "acq"
	keyringVariable = "ACQ_KEYRING"
	// keyringPatience leaves time to type a password into the desktop's prompt.
	keyringPatience = 20 * time.Second
	keyringAdvice   = "unlock it and try again, or set " + keyringVariable + "=off and store the value in an encrypted file"
)

var (
	errNoKeyring = errors.New("no keyring answers in this session")
	errTooBig    = errors.New("the value is too big for the keyring")
)

type keyringVault struct {
	env      map[string]string
	patience time.Duration
	// overdue counts abandoned calls. While one is out, others fail at once instead of each waiting in turn.
	overdue atomic.Int32
}

func (v *keyringVault) put(ctx context.Context, revision string, value spec.SecretValue) error {
	_, err := v.call(ctx, func() (string, error) {
		err := keyring.Set(keyringService, revision, value.Reveal())
		if err != nil && strings.Contains(err.Error(), value.Reveal()) && !isAbsent(err) {
			err = errors.New("it refused the value")
		}
		return "", err
	})
	return err
}

func (v *keyringVault) get(ctx context.Context, revision string) (spec.SecretValue, error) {
	value, err := v.call(ctx, func() (string, error) { return keyring.Get(keyringService, revision) })
	return spec.NewSecretValue(value), err
}

func (v *keyringVault) remove(ctx context.Context, revision string) error {
	_, err := v.call(ctx, func() (string, error) { return "", keyring.Delete(keyringService, revision) })
	if errors.Is(err, errValueGone) {
		return nil
	}
	return err
}

// call bounds a request, which the library cannot cancel.
func (v *keyringVault) call(ctx context.Context, request func() (string, error)) (string, error) {
	if err := v.reachable(); err != nil {
		return "", err
	}
	silent := fmt.Errorf("the keyring did not answer in %s; %s", v.patience, keyringAdvice)
	if v.overdue.Load() > 0 {
		return "", silent
	}
	ctx, cancel := context.WithTimeoutCause(ctx, v.patience, silent)
	defer cancel()
	var value string
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = request()
		done <- err
	}()
	select {
	case err := <-done:
		return value, explain(err)
	case <-ctx.Done():
		v.overdue.Add(1)
		go func() {
			<-done
			v.overdue.Add(-1)
		}()
		return "", fmt.Errorf("gave up waiting: %w", context.Cause(ctx))
	}
}

// reachable keeps the library from starting a session bus of its own, which would outlive acq.
func (v *keyringVault) reachable() error {
	switch setting := v.env[keyringVariable]; {
	case setting == "off":
		return fmt.Errorf("%w, since %s is off", errNoKeyring, keyringVariable)
	case setting != "":
		return fmt.Errorf("%s is %q; set it to \"off\", or unset it", keyringVariable, setting)
	case runtime.GOOS == "darwin", runtime.GOOS == "windows", v.env["DBUS_SESSION_BUS_ADDRESS"] != "":
		return nil
	}
	if dir := v.env["XDG_RUNTIME_DIR"]; dir != "" {
		if _, err := os.Stat(filepath.Join(dir, "bus")); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%w, which has no D-Bus; use a desktop session, or store the value again here", errNoKeyring)
}

func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, keyring.ErrNotFound):
		return errValueGone
	case errors.Is(err, keyring.ErrSetDataTooBig):
		return errTooBig
	case isAbsent(err):
		return fmt.Errorf("%w: %w", errNoKeyring, err)
	}
	return fmt.Errorf("the keyring is locked or out of order (%w); %s", err, keyringAdvice)
}

// isAbsent tells a keyring that does not exist from one that refuses.
func isAbsent(err error) bool {
	if failure, ok := errors.AsType[dbus.Error](err); ok {
		const prefix = "org.freedesktop.DBus.Error."
		return failure.Name == prefix+"ServiceUnknown" || failure.Name == prefix+"NameHasNoOwner" || strings.HasPrefix(failure.Name, prefix+"Spawn.")
	}
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial" || errors.Is(err, keyring.ErrUnsupportedPlatform)
}

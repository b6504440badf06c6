//go:build linux

package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"acq/drivers"
	"acq/kits"
)

const appArmorSwitch = "kernel.apparmor_restrict_unprivileged_userns"

// sysctl returns a kernel setting, or "" if this kernel lacks it.
type sysctl func(name string) string

func readSysctl(name string) string {
	value, _ := os.ReadFile(filepath.Join("/proc/sys", strings.ReplaceAll(name, ".", "/")))
	return strings.TrimSpace(string(value))
}

func namespacesAreOff() error {
	for name, fix := range map[string]string{"user.max_user_namespaces": "15000", "kernel.unprivileged_userns_clone": "1"} {
		if readSysctl(name) == "0" && (fix != "1" || os.Geteuid() != 0) {
			return fmt.Errorf("user namespaces are turned off; turn them on with `sudo sysctl %s=%s`", name, fix)
		}
	}
	return nil
}

// explain points from a failed boot to its commonest cause.
func explain(err error) error {
	if readSysctl(appArmorSwitch) == "1" && os.Geteuid() != 0 {
		return fmt.Errorf("%w\nAppArmor restricts user namespaces on this machine; `acq doctor` prints a profile that allows them for acq", err)
	}
	return err
}

// bootFix says what to do when a trial sandbox does not boot.
func bootFix(setting sysctl, program string) string {
	if setting(appArmorSwitch) != "1" {
		return "The local driver needs Linux 5.12 or newer, with user namespaces. In a container, they must be allowed for it."
	}
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`).Replace(program)
	return `AppArmor forbids user namespaces to programs without a profile. Save this as /etc/apparmor.d/acq:

  abi <abi/4.0>,
  include <tunables/global>
  profile acq "` + escaped + `" flags=(unconfined) {
    userns,
  }

Then run: sudo apparmor_parser -r /etc/apparmor.d/acq`
}

func (d *driver) Diagnose(ctx context.Context) []drivers.Finding {
	finding := drivers.Finding{Subject: Name, OK: true, Detail: "a trial sandbox booted and ran a command as root; it shares the host's kernel"}
	if err := d.trySandbox(ctx); err != nil {
		program, _ := os.Executable()
		finding.OK, finding.Detail, finding.Fix = false, err.Error(), bootFix(readSysctl, program)
	}
	return []drivers.Finding{finding}
}

func (d *driver) trySandbox(ctx context.Context) (err error) {
	if err := namespacesAreOff(); err != nil {
		return err
	}
	name := "acq-doctor-" + strings.ToLower(rand.Text()[:8])
	defer func() { err = errors.Join(err, d.Remove(context.WithoutCancel(ctx), drivers.Ref{Name: name})) }()
	ref, err := d.Create(ctx, name, drivers.Config{Owner: drivers.Owner{Sandbox: "doctor", Storage: name}})
	if err != nil {
		return err
	}
	var output strings.Builder
	status, err := d.Exec(ctx, ref, drivers.Command{Argv: []string{"/bin/sh", "-c", "tar --version >/dev/null"}, User: kits.Root, Stderr: &output})
	if err == nil && status != 0 {
		err = fmt.Errorf("a trial command failed: %s", strings.TrimSpace(output.String()))
	}
	return err
}

package msb

import (
	"fmt"
	"strings"

	"golang.org/x/mod/semver"

	"acq/drivers"
	"acq/drivers/inguest"
	"acq/kits"
	"acq/spec"
)

// A Version of msb, as "0.6.18".
type Version string

func (v Version) atLeast(other Version) bool {
	return semver.Compare("v"+string(v), "v"+string(other)) >= 0
}

// parseVersion reads the output of `msb --version`.
func parseVersion(output string) (Version, error) {
	for line := range strings.Lines(output) {
		if number, found := strings.CutPrefix(strings.TrimSpace(line), "msb "); found && semver.IsValid("v"+number) {
			return Version(number), nil
		}
	}
	return "", fmt.Errorf("`msb --version` printed %.80q, and no version", output)
}

// check refuses a version before any other call, since those migrate msb's catalog for good.
func (v Version) check() error {
	const wanted = "install 0.6.15 to 0.6.18, or 0.7.3 or a later 0.7"
	switch {
	case !v.atLeast("0.6.15"):
		return fmt.Errorf("msb %s cannot give a workspace to the agent; %s", v, wanted)
	case v.atLeast("0.7.0-0") && !v.atLeast("0.7.3"):
		return fmt.Errorf("msb %s migrates its catalog in a way that can lose sandboxes; %s", v, wanted)
	case v.atLeast("0.8.0-0"):
		return fmt.Errorf("msb %s is newer than this acq knows; upgrade acq, or %s", v, wanted)
	}
	return nil
}

// Capabilities says what the driver can do with this version of msb.
func (v Version) Capabilities() drivers.Capabilities {
	const lifted = "msb lifts its guard against private addresses for every allowed name"
	return drivers.Capabilities{
		Name: Name, Isolation: spec.VM, DefaultImage: inguest.DefaultImage, UnmountableCharacters: ":,;",
		Effects: map[drivers.Field]drivers.Effect{
			drivers.FieldPort: drivers.Live, drivers.FieldHostPort: drivers.Live, drivers.FieldSocket: drivers.Live,
			drivers.FieldSSHAgent: drivers.Live, drivers.FieldSecretValue: drivers.Live,
			drivers.FieldCPUs: drivers.Restart, drivers.FieldMemory: drivers.Restart, drivers.FieldSecret: drivers.Restart,
			// msb fixes rules and mounts when it creates a sandbox.
			drivers.FieldTier: drivers.Rebuild, drivers.FieldAllow: drivers.Rebuild, drivers.FieldSecretPort: drivers.Rebuild,
			drivers.FieldWorkspace: drivers.Rebuild, drivers.FieldServed: drivers.Rebuild, drivers.FieldVolume: drivers.Rebuild,
		},
		Observes: []drivers.Sight{drivers.SeesGuest, drivers.SeesMounts, drivers.SeesForwards, drivers.SeesSettings},
		Refuses: map[drivers.Feature]string{
			drivers.FeatureHostImage:      "a microVM needs an OCI image",
			drivers.FeatureSecretPort:     "it ties a secret to a host, and would send it to both ports",
			drivers.FeatureSecretPrefix:   "it would find one's placeholder inside the other's",
			drivers.FeatureNestedReadOnly: "the guest's root could unmount it, and write through the outer one",
		},
		Caveats: map[drivers.Feature]string{
			drivers.FeatureAllowPrivate: "with allow_private, " + lifted,
			drivers.FeatureTunnel:       "for the corporate tunnel, " + lifted,
			drivers.FeatureVolumeSize:   "on msb a volume keeps the size that it was made with",
		},
		Snapshots: drivers.Snapshots{WhyNotFull: v.whyNotFull},
		Shell:     drivers.Shell{User: kits.Root, RunAs: map[kits.User][]string{kits.Agent: {inguest.AsAgent}}},
	}
}

// whyNotFull always has a reason. acq gives every instance interception and the host's CAs. Without those 0.7's `restore`
// resumes a guest, but with them it fails, for want of their files in the guest's runtime share.
func (v Version) whyNotFull(config drivers.Config) string {
	switch {
	case !v.atLeast("0.7.0"):
		return "msb 0.6 cannot save memory or processes"
	case len(config.Machine.Secrets) > 0:
		return "msb cannot resume a guest with its secrets, TLS interception or the host's CAs"
	}
	return "msb cannot resume a guest with TLS interception or the host's CAs, which acq gives every sandbox"
}

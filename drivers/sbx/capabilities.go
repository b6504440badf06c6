//go:build linux || darwin

package sbx

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"acq/drivers"
	"acq/drivers/inguest"
	"acq/kits"
	"acq/spec"
)

// Capabilities says what the driver can do where sbx's host-wide policy allows nothing by itself.
func Capabilities() drivers.Capabilities {
	unguarded := standIn("sbx's proxy, which lets an allowed name resolve to a private address")
	c := drivers.Capabilities{
		Name: Name, Isolation: spec.VM, DefaultImage: inguest.DefaultImage, UnmountableCharacters: ":",
		Effects:  map[drivers.Field]drivers.Effect{drivers.FieldWorkspace: drivers.Restart, drivers.FieldServed: drivers.Restart, drivers.FieldVolume: drivers.Restart},
		Observes: []drivers.Sight{drivers.SeesGuest, drivers.SeesMounts, drivers.SeesForwards},
		Refuses: map[drivers.Feature]string{
			drivers.FeatureHostImage:      "a microVM needs an OCI image",
			drivers.FeatureSecretPort:     "it ties a secret to a host, and would send it to both ports",
			drivers.FeatureNestedReadOnly: "the guest's root could unmount it, and write through the outer one",
			drivers.FeatureCIDR:           "it would allow every port of the range",
			drivers.FeatureInVolume:       "the volume would hide it",
		},
		Grants: map[drivers.Feature]spec.Grant{
			drivers.FeatureAllow:    unguarded,
			drivers.FeatureBalanced: unguarded,
			drivers.FeatureOpen:     standIn("sbx's open network, which reaches any private address through a name that resolves to it"),
			drivers.FeatureSecret:   standIn("sbx's secrets, which go to every allowed port of their hosts, with TLS or without"),
		},
		Caveats:   map[drivers.Feature]string{drivers.FeatureVolumeSize: "a volume's size is not enforced by the sbx driver"},
		Snapshots: drivers.Snapshots{Refused: "it has no copy of a sandbox that acq could restore with its volumes and rules"},
		Shell:     drivers.Shell{User: kits.Root, RunAs: map[kits.User][]string{kits.Agent: {inguest.AsAgent}}},
	}
	// A grant is asked for once, and a note reminds of it.
	for feature, grant := range c.Grants {
		c.Caveats[feature] = "it relies on " + grant.Subject
	}
	for _, field := range []drivers.Field{
		drivers.FieldTier, drivers.FieldAllow, drivers.FieldPort, drivers.FieldHostPort, drivers.FieldSocket, drivers.FieldSSHAgent,
		drivers.FieldSecret, drivers.FieldSecretPort, drivers.FieldSecretValue,
	} {
		c.Effects[field] = drivers.Live
	}
	return c
}

func standIn(subject string) spec.Grant { return spec.Grant{Kind: spec.GrantStandIn, Subject: subject} }

// capabilities refuses the tiers that the policy makes impossible. What it allows, no sandbox can be denied.
func (p hostPolicy) capabilities() drivers.Capabilities {
	const reset = "`sbx policy reset`, which stops all your Docker sandboxes, and `sbx policy init deny-all`"
	c := Capabilities()
	refuse := func(reason string, features ...drivers.Feature) {
		for _, feature := range features {
			c.Refuses[feature] = cmp.Or(c.Refuses[feature], reason)
		}
	}
	all := slices.Contains(slices.Concat(p.preset, p.added), everything)
	if p.governed {
		const governed = "your organisation's policy decides what its sandboxes reach, so ask its administrator to take this machine out of it"
		refuse(governed, drivers.FeatureStrict, drivers.FeatureBalanced)
		if !all {
			refuse(governed, drivers.FeatureOpen)
		}
	}
	if p.deniesAll {
		refuse("a host-wide rule denies everything, so run `sbx policy rm network --resource '**'`", drivers.FeatureBalanced, drivers.FeatureOpen, drivers.FeatureAllow)
	}
	switch {
	case slices.Contains(p.preset, everything):
		refuse("its host-wide policy allows everything, so run "+reset, drivers.FeatureStrict, drivers.FeatureBalanced)
	case len(p.preset) > 0:
		refuse("its host-wide policy allows Docker's balanced list, so run "+reset, drivers.FeatureStrict)
		c.Grants[drivers.FeatureBalanced] = standIn("Docker's balanced list, whose names may resolve to a private address")
	}
	if len(p.added) > 0 {
		refuse(fmt.Sprintf("host-wide rules allow more, so run `sbx policy rm network --resource '%s'`", strings.Join(p.added, ",")), drivers.FeatureStrict, drivers.FeatureBalanced)
	}
	return c
}

package drivers

import (
	"maps"
	"slices"
	"strings"

	"acq/kits"
	"acq/kits/netrule"
	"acq/spec"
)

// Capabilities is all that the engine knows of the differences between drivers.
type Capabilities struct {
	Name      string
	Isolation spec.Isolation
	// DefaultImage is what runs when a sandbox names no image.
	DefaultImage string
	// Effects says how a change to each field is made. A field that is not listed needs a recreate.
	Effects map[Field]Effect
	// Refuses gives the reason for each feature that the driver cannot provide or enforce. Using one fails the plan.
	Refuses map[Feature]string
	// Caveats are notes for the plan of a sandbox that uses the feature.
	Caveats map[Feature]string
	// Grants are needed by a sandbox that uses the feature, where the backend's own means stand in for acq's.
	Grants map[Feature]spec.Grant
	// Observes lists what the driver can see of a running instance.
	Observes []Sight
	// UnmountableCharacters may not stand in the path of a workspace or volume.
	UnmountableCharacters string
	// Unkeepable are the guest folders that no `keep` path may overlap.
	Unkeepable []string
	// CopiesKept says that [Config.Keep] works between two instances whose images are both, or neither, [HostImage].
	CopiesKept bool
	Snapshots  Snapshots
	Shell      Shell
}

// A Sight is something that a driver may be able to observe.
type Sight string

// The sights.
const (
	SeesGuest       Sight = "kit files and services"
	SeesMounts      Sight = "lost mounts"
	SeesForwards    Sight = "lost ports and forwards"
	SeesSettings    Sight = "sizes and secrets changed by hand"
	SeesConnections Sight = "connections, for `policy log`"
)

// Sees reports whether the driver can observe something.
func (c Capabilities) Sees(sight Sight) bool { return slices.Contains(c.Observes, sight) }

// Shell says how a guest program becomes each user.
type Shell struct {
	// User runs the program.
	User kits.User
	// RunAs is the prefix with which User runs a command as another user.
	RunAs map[kits.User][]string
}

// Effect is what it takes to make a change. A greater one includes the lesser.
type Effect int

// The effects.
const (
	Live Effect = iota + 1
	Restart
	// Rebuild is a new instance that starts from the old one's disk: see [Config.From].
	Rebuild
	Recreate
)

// Effect returns what a change to field takes.
func (c Capabilities) Effect(field Field) Effect {
	if effect, listed := c.Effects[field]; listed {
		return effect
	}
	return Recreate
}

// Field is a part of [spec.Machine], by its name in sandbox.hcl.
type Field string

// The fields.
const (
	FieldImage     Field = "image"
	FieldCPUs      Field = "cpus"
	FieldMemory    Field = "memory"
	FieldTier      Field = "tier"
	FieldAllow     Field = "allow"
	FieldWorkspace Field = "workspace"
	FieldVolume    Field = "volume"
	FieldPort      Field = "port"
	FieldHostPort  Field = "host_port"
	FieldSocket    Field = "socket"
	FieldSSHAgent  Field = "ssh_agent"
	FieldSecret    Field = "secret"
	// FieldServed is the mount of kits' read-only files, which comes with the first of them and goes with the last.
	FieldServed Field = "read-only files"
	// FieldSecretPort is a port other than 443 among the secrets' hosts.
	FieldSecretPort Field = "secret port"
	// FieldSecretValue is a new value for a secret that the instance already has, or the loss of one.
	FieldSecretValue Field = "secret value"
)

// Fields lists the fields, in the order in which a plan shows them.
func Fields() []Field {
	return []Field{
		FieldImage, FieldCPUs, FieldMemory, FieldTier, FieldAllow, FieldWorkspace, FieldServed, FieldVolume, FieldPort, FieldHostPort,
		FieldSocket, FieldSSHAgent, FieldSecret, FieldSecretPort, FieldSecretValue,
	}
}

// Feature is something that a sandbox can ask for and that not every driver has.
type Feature string

// The features.
const (
	FeatureHostImage      Feature = `image = "host"`
	FeatureOCIImage       Feature = "an OCI image"
	FeatureCPUs           Feature = "cpus"
	FeatureMemory         Feature = "memory"
	FeatureVolumeSize     Feature = "a volume's size"
	FeatureStrict         Feature = "the strict tier"
	FeatureBalanced       Feature = "the balanced tier"
	FeatureOpen           Feature = "the open tier"
	FeatureAllow          Feature = "allow"
	FeatureAllowPrivate   Feature = "allow_private"
	FeatureReadOnly       Feature = "a read-only workspace"
	FeatureNestedReadOnly Feature = "a read-only workspace inside a writable one"
	FeatureCIDR           Feature = "a CIDR"
	FeatureInVolume       Feature = "a workspace inside a volume"
	FeatureSecretPort     Feature = "a secret for one port of a host that is allowed on another"
	FeatureSecretPrefix   Feature = "secrets where one variable's name starts another's"
	FeatureTunnel         Feature = "a corporate tunnel"
	FeaturePrivate        Feature = "a private folder"
	FeatureHostPort       Feature = "host_port"
	FeatureSocket         Feature = "socket"
	FeatureSSHAgent       Feature = "ssh_agent"
	FeatureSecret         Feature = "secrets"
	FeatureContainers     Feature = "containers, for the oci-engine kit"
)

// HostImage is the image that shows the host's own system folders.
const HostImage = spec.HostImage

// Features lists what a machine asks for, sorted.
func Features(m spec.Machine, tunnel bool) []Feature {
	used := featuresOf(m, tunnel)
	return slices.DeleteFunc(AllFeatures(), func(feature Feature) bool { return !used[feature] })
}

// AllFeatures lists the features, sorted.
func AllFeatures() []Feature { return slices.Sorted(maps.Keys(featuresOf(spec.Machine{}, false))) }

func featuresOf(m spec.Machine, tunnel bool) map[Feature]bool {
	nested := slices.ContainsFunc(m.Workspaces, func(inner spec.Workspace) bool {
		return inner.Mode == spec.ReadOnly &&
			slices.ContainsFunc(m.Workspaces, func(outer spec.Workspace) bool {
				return outer.Mode != spec.ReadOnly && kits.Within(inner.Path, outer.Path)
			})
	})
	return map[Feature]bool{
		FeatureHostImage:      m.Image == HostImage,
		FeatureOCIImage:       m.Image != HostImage && m.Image != "",
		FeatureCPUs:           m.CPUs > 0,
		FeatureMemory:         m.Memory > 0,
		FeatureVolumeSize:     slices.ContainsFunc(m.Volumes, func(v kits.Volume) bool { return v.Size > 0 && !v.Tmpfs }),
		FeatureStrict:         m.Network.Tier == spec.Strict,
		FeatureBalanced:       m.Network.Tier == spec.Balanced,
		FeatureOpen:           m.Network.Tier == spec.Open,
		FeatureAllow:          len(m.Network.Allow) > 0,
		FeatureAllowPrivate:   slices.ContainsFunc(m.Network.Allow, func(a spec.Allowed) bool { return a.Private }),
		FeatureReadOnly:       slices.ContainsFunc(m.Workspaces, func(w spec.Workspace) bool { return w.Mode == spec.ReadOnly }),
		FeaturePrivate:        slices.ContainsFunc(m.Workspaces, func(w spec.Workspace) bool { return len(w.Private) > 0 }),
		FeatureNestedReadOnly: nested,
		FeatureContainers:     m.Containers,
		FeatureCIDR:           slices.ContainsFunc(m.Network.Allow, func(a spec.Allowed) bool { return a.Rule.IsCIDR() }),
		FeatureInVolume: slices.ContainsFunc(m.Workspaces, func(w spec.Workspace) bool {
			return slices.ContainsFunc(m.Volumes, func(v kits.Volume) bool { return kits.Within(w.Path, v.Path) || kits.Within(w.GitDir, v.Path) })
		}),
		FeatureSecretPort: secretReachesAnotherPort(m),
		FeatureSecretPrefix: slices.ContainsFunc(m.Secrets, func(a spec.Secret) bool {
			return slices.ContainsFunc(m.Secrets, func(b spec.Secret) bool { return a.Env != b.Env && strings.HasPrefix(a.Env, b.Env) })
		}),
		FeatureTunnel:   tunnel,
		FeatureHostPort: len(m.HostPorts) > 0,
		FeatureSocket:   len(m.Sockets) > 0,
		FeatureSSHAgent: m.SSHAgent,
		FeatureSecret:   len(m.Secrets) > 0,
	}
}

// secretReachesAnotherPort reports whether a secret's host is allowed on 443, or on another secret's port, without the secret.
func secretReachesAnotherPort(m spec.Machine) bool {
	ports, allowed := []uint16{netrule.DefaultPort}, slices.Clone(m.Network.Baseline)
	for _, a := range m.Network.Allow {
		allowed = append(allowed, a.Rule)
	}
	for _, secret := range m.Secrets {
		for _, host := range secret.Hosts {
			if !slices.Contains(ports, host.Port()) {
				ports = append(ports, host.Port())
			}
		}
	}
	for _, secret := range m.Secrets {
		for _, host := range secret.Hosts {
			for _, port := range ports {
				other := host.OnPort(port)
				granted := slices.ContainsFunc(secret.Hosts, func(r netrule.Rule) bool { return r.Covers(other) })
				if !granted && (m.Network.Tier == spec.Open || slices.ContainsFunc(allowed, func(r netrule.Rule) bool { return r.Covers(other) || other.Covers(r) })) {
					return true
				}
			}
		}
	}
	return false
}

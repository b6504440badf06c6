//go:build linux

package local

import (
	"context"

	"acq/drivers"
	"acq/drivers/local/rootfs"
	"acq/drivers/supervisor"
	"acq/kits"
	"acq/spec"
)

func (d *driver) Capabilities(context.Context) (drivers.Capabilities, error) {
	capabilities := drivers.Capabilities{
		Name:      Name,
		Isolation: spec.SharedKernel,
		Effects: map[drivers.Field]drivers.Effect{
			drivers.FieldCPUs: drivers.Live, drivers.FieldMemory: drivers.Live,
			drivers.FieldTier: drivers.Live, drivers.FieldAllow: drivers.Live,
			drivers.FieldPort: drivers.Live, drivers.FieldHostPort: drivers.Live,
			drivers.FieldSocket: drivers.Live, drivers.FieldSSHAgent: drivers.Live,
			drivers.FieldSecret: drivers.Live, drivers.FieldSecretPort: drivers.Live, drivers.FieldSecretValue: drivers.Live,
			drivers.FieldWorkspace: drivers.Restart, drivers.FieldServed: drivers.Restart, drivers.FieldVolume: drivers.Restart,
		},
		DefaultImage: drivers.HostImage,
		Refuses: map[drivers.Feature]string{
			drivers.FeatureContainers: "its guests have no /dev/fuse, no /dev/net/tun and only one user ID",
		},
		Caveats: map[drivers.Feature]string{
			drivers.FeatureCPUs:       "cpus is not enforced by the local driver",
			drivers.FeatureMemory:     "memory is not enforced by the local driver",
			drivers.FeatureVolumeSize: "a volume's size is not enforced by the local driver",
		},
		Observes:   []drivers.Sight{drivers.SeesGuest, drivers.SeesMounts, drivers.SeesForwards, drivers.SeesConnections},
		Unkeepable: rootfs.HostFolders(),
		CopiesKept: true,
		Snapshots:  drivers.Snapshots{WhileRunning: true, WhyNotFull: func(drivers.Config) string { return "the local driver cannot save processes" }},
		Shell:      drivers.Shell{User: kits.Agent, RunAs: map[kits.User][]string{kits.Root: {rootfs.Sudo, "--"}}},
	}
	if !supervisor.AgentAnswers(d.agentSocket) {
		capabilities.Caveats[drivers.FeatureSSHAgent] = supervisor.NoAgent
	}
	return capabilities, namespacesAreOff()
}

//go:build linux

package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"acq/drivers"
	"acq/drivers/local/guest"
	"acq/drivers/local/rootfs"
	"acq/drivers/supervisor"
	"acq/kits"
	"acq/spec"
)

type driver struct {
	Options
	agentSocket string
}

// New returns the driver. It does no I/O.
func New(options Options) (drivers.Driver, error) {
	d := &driver{Options: options}
	for _, entry := range options.Environ {
		if socket, found := strings.CutPrefix(entry, "SSH_AUTH_SOCK="); found {
			d.agentSocket = socket
		}
	}
	return d, nil
}

func (d *driver) Capabilities(context.Context) (drivers.Capabilities, error) {
	capabilities := drivers.Capabilities{
		Name:      Name,
		Isolation: spec.SharedKernel,
		Effects: map[drivers.Field]drivers.Effect{
			drivers.FieldCPUs: drivers.Live, drivers.FieldMemory: drivers.Live,
			drivers.FieldTier: drivers.Live, drivers.FieldAllow: drivers.Live,
			drivers.FieldPort: drivers.Live, drivers.FieldHostPort: drivers.Live,
			drivers.FieldSocket: drivers.Live, drivers.FieldSSHAgent: drivers.Live,
			drivers.FieldSecret: drivers.Live, drivers.FieldSecretValue: drivers.Live,
			drivers.FieldWorkspace: drivers.Restart, drivers.FieldVolume: drivers.Restart,
		},
		DefaultImage: drivers.HostImage,
		Refuses:      map[drivers.Feature]string{drivers.FeatureOCIImage: `it runs only image = "host"`},
		Caveats: map[drivers.Feature]string{
			drivers.FeatureCPUs:       "cpus is not enforced by the local driver",
			drivers.FeatureMemory:     "memory is not enforced by the local driver",
			drivers.FeatureVolumeSize: "a volume's size is not enforced by the local driver",
		},
		Shell: drivers.Shell{User: kits.Agent, RunAs: map[kits.User][]string{kits.Root: {rootfs.Sudo, "--"}}},
	}
	if !supervisor.AgentAnswers(d.agentSocket) {
		capabilities.Caveats[drivers.FeatureSSHAgent] = "no ssh-agent answers at SSH_AUTH_SOCK; the next command that has one forwards it"
	}
	return capabilities, namespacesAreOff()
}

func (d *driver) List(_ context.Context, known map[string]bool) ([]drivers.Listing, error) {
	entries, err := os.ReadDir(filepath.Join(d.Dir, "instances"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var listings []drivers.Listing
	for _, entry := range entries {
		if known[entry.Name()] {
			continue
		}
		// Another project's damaged instance is that project's to report.
		if found, err := d.read(drivers.Ref{Name: entry.Name()}); err == nil {
			listings = append(listings, drivers.Listing{Ref: found.ref(), Owner: found.Owner, Machine: found.Machine})
		}
	}
	return listings, nil
}

func (d *driver) Observe(_ context.Context, queries []drivers.Query) []drivers.Observation {
	observations := make([]drivers.Observation, len(queries))
	var group errgroup.Group
	group.SetLimit(32)
	for i, query := range queries {
		group.Go(func() error {
			observations[i] = d.observe(query)
			return nil
		})
	}
	_ = group.Wait() // Each failure is in its observation.
	return observations
}

func (d *driver) observe(query drivers.Query) drivers.Observation {
	found, err := d.read(query.Ref)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return drivers.Observation{Status: drivers.Absent}
	case errors.Is(err, errForeign):
		return drivers.Observation{Status: drivers.Foreign}
	case err != nil:
		return drivers.Observation{Status: drivers.Unknown, Reason: err.Error()}
	}
	return supervisor.Observe(found.dir, found.ref(), query.Probe, d.agentSocket)
}

func (d *driver) Create(ctx context.Context, name string, config drivers.Config) (drivers.Ref, error) {
	found, err := d.read(drivers.Ref{Name: name})
	if errors.Is(err, os.ErrNotExist) {
		found.Identity = rand.Text()
		err = removeTree(string(found.dir)) // What a create or a removal that was cut off has left.
	}
	if err != nil {
		return drivers.Ref{}, err
	}
	return d.start(ctx, found, config)
}

func (d *driver) Start(ctx context.Context, ref drivers.Ref, config drivers.Config) (drivers.Ref, error) {
	found, err := d.read(ref)
	if err != nil {
		return ref, err
	}
	return d.start(ctx, found, config)
}

func (d *driver) start(ctx context.Context, found instance, config drivers.Config) (drivers.Ref, error) {
	ref := found.ref()
	if err := errors.Join(supervisor.Stop(ctx, found.dir), d.configure(found, config)); err != nil {
		return ref, err
	}
	message, err := d.bootMessage(found.dir, config)
	if err != nil {
		return ref, err
	}
	// Only the trust store's variables: whatever else the caller holds has no place in a daemon.
	env := slices.DeleteFunc(slices.Clone(d.Environ), func(entry string) bool { return !strings.HasPrefix(entry, "SSL_CERT_") })
	if err := supervisor.Spawn(found.dir, supervisorName, append(env, "GODEBUG=containermaxprocs=0,updatemaxprocs=0"), message); err != nil {
		return ref, explain(err)
	}
	ref.Boot = message.Boot
	return ref, nil
}

func (d *driver) configure(found instance, config drivers.Config) error {
	if err := found.save(config); err != nil {
		return err
	}
	return found.dir.RouteAgent(config.Machine.SSHAgent, d.agentSocket)
}

func (d *driver) Update(_ context.Context, ref drivers.Ref, config drivers.Config) error {
	found, err := d.read(ref)
	if err == nil {
		err = d.configure(found, config)
	}
	if err != nil {
		return err
	}
	return supervisor.Update(found.dir, supervisor.SettingsOf(config))
}

func (d *driver) Stop(ctx context.Context, ref drivers.Ref) error {
	found, err := d.read(ref)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return supervisor.Stop(ctx, found.dir)
}

func (d *driver) Remove(ctx context.Context, ref drivers.Ref) error {
	if err := d.Stop(ctx, ref); err != nil {
		return err
	}
	dir := d.instanceDir(ref.Name)
	// First, so that a removal that is cut off leaves nothing that looks whole.
	if err := os.Remove(dir.File(instanceFile)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return removeTree(string(dir))
}

func (d *driver) RemoveStorage(_ context.Context, storage string) error {
	if !isPlainName(storage) {
		return fmt.Errorf("%q cannot name a sandbox's storage", storage)
	}
	return removeTree(d.storageDir(storage))
}

func (d *driver) Exec(ctx context.Context, ref drivers.Ref, command drivers.Command) (int, error) {
	dir := d.instanceDir(ref.Name)
	if err := dir.FollowAgent(d.agentSocket); err != nil {
		return 0, err
	}
	return guestOf(dir, ref.Boot).Exec(ctx, command)
}

func (d *driver) GatewayDir(ref drivers.Ref) string { return gatewayDir(d.instanceDir(ref.Name)) }

func gatewayDir(dir supervisor.Dir) string { return dir.File("gateway") }

func guestOf(dir supervisor.Dir, boot string) guest.Client {
	return guest.Client{Socket: dir.File("guest.sock"), Boot: boot}
}

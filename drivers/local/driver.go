//go:build linux

package local

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"acq/drivers"
	"acq/drivers/instances"
	"acq/drivers/local/guest"
	"acq/drivers/supervisor"
	"acq/kits/tree"
)

type driver struct {
	Options
	store       instances.Store
	agentSocket string
	// heirs has the folder of the instance that took much from another, by that other's name.
	heirs sync.Map
}

// New returns the driver. It does no I/O.
func New(options Options) (drivers.Driver, error) {
	return &driver{Options: options, store: instances.Store{Dir: options.Dir}, agentSocket: drivers.Getenv(options.Environ, "SSH_AUTH_SOCK")}, nil
}

func (d *driver) List(_ context.Context, project string, known map[string]bool) ([]drivers.Listing, error) {
	return d.store.List(project, known), nil
}

func (d *driver) Observe(_ context.Context, queries []drivers.Query) []drivers.Observation {
	return drivers.ObserveEach(queries, 4*runtime.NumCPU(), d.observe)
}

func (d *driver) observe(query drivers.Query) drivers.Observation {
	found, err := d.store.Read(query.Ref)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return drivers.Observation{Status: drivers.Absent}
	case errors.Is(err, instances.ErrForeign):
		return drivers.Observation{Status: drivers.Foreign}
	case err != nil:
		return drivers.Observation{Status: drivers.Unknown, Reason: err.Error()}
	}
	return supervisor.Observe(found.Dir, found.Ref(), query.Probe, d.agentSocket)
}

func (d *driver) Create(ctx context.Context, name string, config drivers.Config) (drivers.Ref, error) {
	found, err := d.store.Read(drivers.Ref{Name: name})
	if errors.Is(err, os.ErrNotExist) {
		found.Identity = rand.Text()
		err = d.store.Remove(name) // What a create or a removal that was cut off has left.
		if err == nil {
			err = d.fillDisk(found.Dir, config)
		}
		if err == nil {
			err = d.recordImage(ctx, found.Dir, config)
		}
	}
	if err != nil {
		return drivers.Ref{}, err
	}
	return d.start(ctx, found, config)
}

func (d *driver) Start(ctx context.Context, ref drivers.Ref, config drivers.Config) (drivers.Ref, error) {
	found, err := d.store.Read(ref)
	if err != nil {
		return ref, err
	}
	return d.start(ctx, found, config)
}

func (d *driver) start(ctx context.Context, found instances.Instance, config drivers.Config) (drivers.Ref, error) {
	ref := found.Ref()
	if err := errors.Join(supervisor.Stop(ctx, found.Dir), tree.Remove(found.Dir.File(replacedDisk)), found.Configure(config, d.agentSocket)); err != nil {
		return ref, err
	}
	image, err := d.imageOf(ctx, found.Dir, config)
	if err != nil {
		return ref, err
	}
	message, err := d.bootMessage(found.Dir, config, image)
	if err != nil {
		return ref, err
	}
	// Only the trust store's variables: whatever else the caller holds has no place in a daemon.
	env := slices.DeleteFunc(slices.Clone(d.Environ), func(entry string) bool { return !strings.HasPrefix(entry, "SSL_CERT_") })
	if err := supervisor.Spawn(found.Dir, supervisorName, append(env, "GODEBUG=containermaxprocs=0,updatemaxprocs=0"), message); err != nil {
		return ref, explain(err)
	}
	ref.Boot = message.Boot
	return ref, nil
}

func (d *driver) Update(_ context.Context, ref drivers.Ref, config drivers.Config) error {
	found, err := d.store.Read(ref)
	if err == nil {
		err = found.Configure(config, d.agentSocket)
	}
	if err != nil {
		return err
	}
	return supervisor.Update(found.Dir, supervisor.SettingsOf(config))
}

func (d *driver) Stop(ctx context.Context, ref drivers.Ref) error {
	// An instance whose file is damaged can still be stopped.
	found, err := d.store.Read(ref)
	if errors.Is(err, instances.ErrForeign) || found.Dir == "" {
		return err
	}
	return supervisor.Stop(ctx, found.Dir)
}

func (d *driver) Remove(ctx context.Context, ref drivers.Ref) error {
	if err := d.Stop(ctx, ref); err != nil {
		return err
	}
	d.sweepLater(ref.Name)
	return d.store.Remove(ref.Name)
}

func (d *driver) RemoveStorage(_ context.Context, storage string) error {
	return d.store.RemoveStorage(storage)
}

func (d *driver) Exec(ctx context.Context, ref drivers.Ref, command drivers.Command) (int, error) {
	dir := d.store.InstanceDir(ref.Name)
	if err := dir.FollowAgent(d.agentSocket); err != nil {
		return 0, err
	}
	return guestOf(dir, ref.Boot).Exec(ctx, command)
}

func (d *driver) GatewayDir(ref drivers.Ref) string { return gatewayDir(d.store.InstanceDir(ref.Name)) }

func gatewayDir(dir supervisor.Dir) string { return dir.File("gateway") }

func guestOf(dir supervisor.Dir, boot string) guest.Client {
	return guest.Client{Socket: dir.File("guest.sock"), Boot: boot}
}

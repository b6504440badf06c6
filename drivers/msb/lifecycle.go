//go:build linux || darwin

package msb

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"acq/drivers"
	"acq/drivers/clitool"
	"acq/drivers/instances"
	"acq/drivers/msb/guest"
	"acq/drivers/shares"
	"acq/drivers/supervisor"
	"acq/drivers/supervisor/wire"
	"acq/kits/tree"
	"acq/spec"
)

func (d *driver) Create(ctx context.Context, name string, config drivers.Config) (drivers.Ref, error) {
	ref, dir, wanted := drivers.Ref{Name: name}, d.store.InstanceDir(name), settingsOf(config)
	if len(routeSocket(dir, guest.Routes)) > wire.MaxPath {
		return ref, fmt.Errorf("%s is too long a path for msb's sockets; set ACQ_DATA_DIR to a shorter one", d.Dir)
	}
	if err := errors.Join(d.ready(), os.MkdirAll(string(dir), 0o700), shares.MakeMountPoints(shares.PrivateFolders(config))); err != nil {
		return ref, err
	}
	existed, err := d.create(ctx, name, config, wanted)
	if err != nil {
		return ref, err
	}
	if existed {
		return d.Start(ctx, ref, config)
	}
	found, status, err := d.inspect(ctx, ref)
	if status != drivers.Running {
		return ref, errors.Join(fmt.Errorf("msb made it, but it is %s", status), err, d.bootLog(ctx, name))
	}
	ref.Identity = found.CreatedAt
	if what := found.Config.fixedDifference(wanted) + found.Config.changeableDifference(wanted); what != "" {
		return ref, errors.Join(overruled(what), d.Remove(ctx, ref))
	}
	return d.supervise(ctx, ref, config)
}

// create has msb make and boot an instance, unless an earlier call has.
func (d *driver) create(ctx context.Context, name string, config drivers.Config, wanted settings) (existed bool, err error) {
	dir := d.store.InstanceDir(name)
	msb, err := d.msb.holding(string(dir))
	if err != nil {
		return false, err
	}
	defer msb.release()
	defer func() { err = errors.Join(err, dropScratch(ctx, msb, dir.File(scratchFolder))) }()
	source, err := d.source(ctx, msb, name, config)
	if err != nil || source == nil {
		return true, err
	}
	if err := d.fixDiskSizes(config, wanted.mounts); err != nil {
		return false, err
	}
	_, values := secretValues(config)
	_, err = msb.run(ctx, clitool.CreateTimeout, values, slices.Concat([]string{"create", "--name", name}, wanted.createFlags(d.version, dir), source)...)
	return clitool.Says(err, "already exists"), clitool.Unless("already exists", err)
}

func overruled(what string) error {
	return fmt.Errorf("msb gave the instance other %s than acq asked for; see whether its managed.json overrules them", what)
}

func (d *driver) bootLog(ctx context.Context, name string) error {
	output, err := d.msb.Ask(ctx, "logs", "--source", "system", name)
	if err != nil {
		return err
	}
	return fmt.Errorf("its boot log ends with:\n%s", strings.TrimSpace(string(output[max(len(output)-3000, 0):])))
}

// present inspects an instance that is about to be changed.
func (d *driver) present(ctx context.Context, ref drivers.Ref) (inspection, drivers.Status, error) {
	found, status, err := d.inspect(ctx, ref)
	if status == drivers.Foreign {
		err = instances.ErrForeign
	}
	return found, status, err
}

func (d *driver) Start(ctx context.Context, ref drivers.Ref, config drivers.Config) (drivers.Ref, error) {
	found, status, err := d.present(ctx, ref)
	if err == nil {
		err = errors.Join(d.halt(ctx, ref.Name, status), shares.MakeMountPoints(shares.PrivateFolders(config)))
	}
	if err != nil {
		return ref, err
	}
	ref.Identity = found.CreatedAt
	wanted := settingsOf(config)
	if status == drivers.Absent {
		return ref, fmt.Errorf("msb no longer has %s", ref.Name)
	}
	if err := d.checkBeforeBoot(ref, found, wanted); err != nil {
		return ref, err
	}
	variables, values := secretValues(config)
	if found.Config.changeableDifference(wanted) != "" {
		flags := slices.Concat(wanted.sizeFlags(), wanted.secretFlags(d.version, variables), removedSecrets(found, wanted))
		if _, err := d.msb.run(ctx, clitool.CallTimeout, values, append([]string{"modify", ref.Name, "--next-start"}, flags...)...); err != nil {
			return ref, err
		}
	}
	if _, err := d.msb.run(ctx, bootTimeout, values, "start", ref.Name); err != nil {
		return ref, err
	}
	return d.supervise(ctx, ref, config)
}

func (d *driver) checkBeforeBoot(ref drivers.Ref, found inspection, wanted settings) error {
	// Rules cannot change, so they are read back only once. A later acq may spell them in another way.
	what := found.Config.mountDifference(wanted)
	if _, err := d.store.Read(ref); errors.Is(err, os.ErrNotExist) {
		what = found.Config.fixedDifference(wanted)
	}
	if what != "" {
		return fmt.Errorf("%w, or replace the sandbox", overruled(what))
	}
	for _, m := range wanted.mounts {
		if _, err := os.Lstat(m.source); err != nil && m.source != "" && !m.disk {
			return fmt.Errorf("it cannot boot without %s, which it was made with; make an empty folder there, and try again", m.source)
		}
	}
	return nil
}

// makePrivate closes msb's folders to other users. They hold the guest's disks, and a log of all that its commands print.
func (d *driver) makePrivate(name string, mounts []mount) (failures error) {
	dirs := []string{d.msb.sandboxDir(name)}
	for _, m := range mounts {
		if m.disk {
			dirs = append(dirs, d.msb.volumeDir(m.source))
		}
	}
	for _, dir := range dirs {
		if err := os.Chmod(dir, 0o700); !errors.Is(err, os.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func removedSecrets(found inspection, wanted settings) (flags []string) {
	for _, variable := range slices.Sorted(maps.Keys(found.Config.secrets())) {
		if _, stays := wanted.secrets[variable]; !stays {
			flags = append(flags, "--secret-rm", variable)
		}
	}
	return flags
}

func (d *driver) configure(ref drivers.Ref, config drivers.Config) error {
	saved, _ := d.store.Read(ref) // msb has vouched for the identity, so a damaged file is replaced.
	saved.Identity, saved.Catalog = ref.Identity, d.msb.catalog()
	config.Machine.Secrets = slices.DeleteFunc(slices.Clone(config.Machine.Secrets), func(secret spec.Secret) bool {
		_, set := config.Secrets[secret.Name]
		return !set
	})
	return saved.Configure(config, d.agentSocket)
}

// supervise starts the supervisor of a running instance, which proves that the guest takes commands.
func (d *driver) supervise(ctx context.Context, ref drivers.Ref, config drivers.Config) (drivers.Ref, error) {
	dir := d.store.InstanceDir(ref.Name)
	seed, err := d.authorizedKey(ctx)
	if err = errors.Join(err, d.configure(ref, config), d.makePrivate(ref.Name, settingsOf(config).mounts), supervisor.Stop(ctx, dir)); err != nil {
		return ref, err
	}
	message := bootMessage{
		Dir: dir, Name: ref.Name, Tool: d.msb, Key: seed, Settings: supervisor.Settings{Machine: config.Machine},
		Guard: shares.NewGuardSettings(d.Environ, d.store.SetAsideDir(ref.Name)),
	}
	for _, m := range settingsOf(config).mounts {
		if message.Mounts = append(message.Mounts, m.target); m.disk || m.source == "" {
			message.Own = append(message.Own, m.target)
		}
	}
	if err = supervisor.Spawn(dir, supervisorName, []string{}, message); err == nil {
		ref.Boot, err = supervisor.Boot(dir)
	}
	if clitool.Says(err, "msb ssh serve") {
		err = errors.Join(err, os.Remove(d.authorizedKeyFile()), d.bootLog(ctx, ref.Name))
	}
	if err != nil {
		return ref, err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.booted[ref.Boot+ref.Identity] = true
	return ref, nil
}

func (d *driver) Update(ctx context.Context, ref drivers.Ref, config drivers.Config) error {
	found, status, err := d.present(ctx, ref)
	if err == nil && status != drivers.Running {
		err = drivers.ErrNotRunning
	}
	if err != nil {
		return err
	}
	wanted := settingsOf(config)
	variables, values := secretValues(config)
	if flags := append(wanted.secretFlags(d.version, variables), removedSecrets(found, wanted)...); len(flags) > 0 {
		if _, err := d.msb.run(ctx, clitool.CallTimeout, values, append([]string{"modify", ref.Name}, flags...)...); err != nil {
			return err
		}
	}
	dir := d.store.InstanceDir(ref.Name)
	ref.Identity = found.CreatedAt
	if _, err := supervisor.Boot(dir); errors.Is(err, drivers.ErrNotRunning) {
		_, err = d.supervise(ctx, ref, config)
		return err
	}
	if err := d.configure(ref, config); err != nil {
		return err
	}
	return supervisor.Update(dir, supervisor.Settings{Machine: config.Machine})
}

func (d *driver) Stop(ctx context.Context, ref drivers.Ref) error {
	_, status, err := d.present(ctx, ref)
	if err != nil {
		return err
	}
	return d.halt(ctx, ref.Name, status)
}

// halt ends the supervisor last, so that the git guard outlasts the guest.
func (d *driver) halt(ctx context.Context, name string, status drivers.Status) error {
	if status == drivers.Running {
		// msb gives processes no time to save their work. A guest that does not answer is stopped all the same.
		if session, err := d.connect(ctx, name); err == nil {
			_ = session.Quiesce(ctx)
			session.Close()
		}
	}
	// After its time, 0.6 kills the guest, and 0.7 only fails.
	if status == drivers.Running && d.msb.Do(ctx, "stop", "--timeout", "30", name) != nil {
		if err := d.msb.Do(ctx, "stop", "--force", name); err != nil {
			return err
		}
	}
	return supervisor.Stop(ctx, d.store.InstanceDir(name))
}

func (d *driver) Remove(ctx context.Context, ref drivers.Ref) error {
	dir := d.store.InstanceDir(ref.Name)
	if msb, err := d.msb.holding(string(dir)); err == nil {
		msb.release()
	} else if !errors.Is(err, os.ErrNotExist) {
		return err
	}
	_, status, err := d.present(ctx, ref)
	if err == nil {
		err = d.halt(ctx, ref.Name, status)
	}
	if err == nil && status.Present() {
		err = d.msb.Do(ctx, "rm", ref.Name)
	}
	if err == nil {
		err = d.dropUnlisted(ref.Name)
	}
	if err != nil {
		return err
	}
	dropArtifacts(ctx, d.msb, dir.File(scratchFolder))
	return d.store.Remove(ref.Name)
}

// dropUnlisted removes the folder of an instance that msb's catalog lacks. A create that was cut off leaves one, which blocks the name.
func (d *driver) dropUnlisted(name string) error {
	if name != filepath.Base(name) || strings.ContainsAny(name[:1], "./") {
		return fmt.Errorf("%q cannot name an instance", name)
	}
	return tree.Remove(d.msb.sandboxDir(name))
}

//go:build linux || darwin

package sbx

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/moby/sys/atomicwriter"

	"acq/drivers"
	"acq/drivers/clitool"
	"acq/drivers/instances"
	"acq/drivers/shares"
	"acq/drivers/supervisor"
)

const creatingLock = "creating"

// A kit is all that sbx is told of a guest, in its second kit format. A built-in agent's would float, and bring rules of its own.
type kit struct {
	SchemaVersion string `json:"schemaVersion"`
	Kind          string `json:"kind"`
	Name          string `json:"name"`
	Security      struct {
		Privileged bool `json:"privileged"`
	} `json:"security"`
	Sandbox struct {
		Image      string   `json:"image"`
		Entrypoint []string `json:"entrypoint"`
	} `json:"sandbox"`
	Environment struct {
		Variables map[string]string `json:"variables"`
	} `json:"environment"`
}

func writeKit(dir string, config drivers.Config) error {
	image, err := name.ParseReference(config.Machine.ImageRef())
	if err != nil {
		return fmt.Errorf("%q is not the name of an OCI image", config.Machine.ImageRef())
	}
	k := kit{SchemaVersion: "2", Kind: "sandbox", Name: "acq"}
	// Volumes and the git guard are mounts inside the microVM.
	k.Security.Privileged = true
	// sbx needs the registry spelled out, and Docker's own as Docker spells it.
	k.Sandbox.Image, k.Sandbox.Entrypoint = image.Name(), []string{"/bin/sh"}
	if path, isDockers := strings.CutPrefix(k.Sandbox.Image, name.DefaultRegistry+"/"); isDockers {
		k.Sandbox.Image = "docker.io/" + path
	}
	k.Environment.Variables = placeholders(setSecrets(config))
	data, err := json.MarshalIndent(k, "", "  ")
	if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	return atomicwriter.WriteFile(filepath.Join(dir, "spec.yaml"), data, 0o600)
}

// storageDir returns the folder of a sandbox's volumes. It is the one mount that sbx fixes for life, so every other can change.
func (d *driver) storageDir(owner drivers.Owner) (string, error) {
	if err := os.MkdirAll(d.store.StorageDir(owner.Storage), 0o700); err != nil {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(d.store.StorageDir(owner.Storage))
	if strings.Contains(dir, ":") {
		return "", fmt.Errorf("sbx cannot mount %s, which has a colon; set ACQ_DATA_DIR to another folder", dir)
	}
	return dir, err
}

func (d *driver) Create(ctx context.Context, name string, config drivers.Config) (drivers.Ref, error) {
	ref, dir, m := drivers.Ref{Name: name}, d.store.InstanceDir(name), config.Machine
	if err := errors.Join(d.ready(), shares.CheckSources(shares.Folders(m.Workspaces))); err != nil {
		return ref, err
	}
	host, err := d.policy(ctx, false)
	storage, storageErr := d.storageDir(config.Owner)
	if err = errors.Join(err, storageErr); err != nil {
		return ref, err
	}
	if err = errors.Join(d.refuseGlobalSecrets(host.reachOf(m, config.Tunnel)), writeKit(dir.File("kit"), config)); err != nil {
		return ref, err
	}
	args := []string{"create", "--name", name, "--no-progress", "--skills", "off", "--static-mcp", "none", "--pull", "missing"}
	if m.CPUs > 0 {
		args = append(args, "--cpus", strconv.Itoa(m.CPUs))
	}
	if m.Memory > 0 {
		args = append(args, "--memory", fmt.Sprintf("%dm", int64(m.Memory+1<<20-1)>>20))
	}
	denied := host.rulesFor(m, config.Tunnel).deny
	for _, pattern := range denied {
		args = append(args, "--deny-network", pattern)
	}
	creating, err := clitool.AwaitCreate(dir.File(creatingLock))
	if err != nil {
		return ref, err
	}
	defer creating.Close()
	_, err = d.sbx.Holding(creating).Run(ctx, clitool.CreateTimeout, clitool.Secrets{}, append(args, dir.File("kit"), storage)...)
	if clitool.Says(err, "'"+name+"' already exists") {
		if _, err := d.policy(ctx, true); err != nil {
			return ref, err
		}
		return d.Start(ctx, ref, config)
	}
	if err != nil {
		return ref, explain(err)
	}
	d.noteRules(name, rules{allow: host.scoped[name].allow, deny: append(denied, host.scoped[name].deny...)})
	ref, status, err := d.locate(d.listing(ctx), ref)
	if !status.Present() {
		return ref, errors.Join(fmt.Errorf("sbx made it, but it is %s", status), err)
	}
	return d.boot(ctx, ref, config)
}

// halt returns ref's identity and its status before. The supervisor goes first, and ends the guest's work before it ends the git guard.
func (d *driver) halt(ctx context.Context, ref drivers.Ref) (drivers.Ref, drivers.Status, error) {
	if _, err := d.store.Read(ref); !errors.Is(err, instances.ErrForeign) {
		if err := supervisor.Stop(ctx, d.store.InstanceDir(ref.Name)); err != nil {
			return ref, drivers.Unknown, err
		}
	}
	ref, status, err := d.locate(d.listing(ctx), ref)
	switch {
	case status == drivers.Foreign:
		err = instances.ErrForeign
	// One that is in a state unknown to acq is known by its identity all the same.
	case status == drivers.Running, errors.As(err, new(strangeState)):
		status, err = drivers.Running, explain(d.sbx.Do(ctx, "stop", ref.Name))
	}
	return ref, status, err
}

func (d *driver) Start(ctx context.Context, ref drivers.Ref, config drivers.Config) (drivers.Ref, error) {
	ref, status, err := d.halt(ctx, ref)
	if err != nil {
		return ref, err
	}
	if status == drivers.Absent {
		return ref, fmt.Errorf("sbx no longer has %s", ref.Name)
	}
	return d.boot(ctx, ref, config)
}

// boot gives an instance in which nothing of the user's runs its settings, and then a supervisor.
func (d *driver) boot(ctx context.Context, ref drivers.Ref, config drivers.Config) (drivers.Ref, error) {
	dir, folders := d.store.InstanceDir(ref.Name), parentsFirst(shares.Folders(config.Machine.Workspaces))
	storage, err := d.storageDir(config.Owner)
	if err = errors.Join(err, shares.CheckSources(folders), os.MkdirAll(string(dir), 0o700)); err != nil {
		return ref, err
	}
	host, err := d.policy(ctx, false)
	if err == nil {
		err = d.refuseGlobalSecrets(host.reachOf(config.Machine, config.Tunnel))
	}
	if err != nil {
		return ref, err
	}
	if err := errors.Join(shares.MakeMountPoints(shares.PrivateFolders(config)), d.replaceFolders(ctx, ref.Name, folders)); err != nil {
		return ref, err
	}
	if err := d.configure(ctx, ref, config); err != nil {
		return ref, err
	}
	message := newBootMessage(d, ref.Name, config, storage)
	if err := supervisor.Spawn(dir, supervisorName, []string{}, message); err != nil {
		_, _, haltErr := d.halt(ctx, ref)
		return ref, errors.Join(explain(err), haltErr)
	}
	ref.Boot = message.Boot
	return ref, nil
}

// configure sets all that sbx changes in place. A secret is taken away before the rules widen, and given once they are in force.
func (d *driver) configure(ctx context.Context, ref drivers.Ref, config drivers.Config) error {
	held, err := d.holdings(ref.Name)
	if err != nil {
		return err
	}
	secrets := setSecrets(config)
	config.Machine.Secrets = secrets
	if err := d.revokeSecrets(ctx, held, secrets); err != nil {
		return err
	}
	held.Secrets, held.Tunnel = secrets, config.Tunnel
	saved, _ := d.store.Read(ref) // sbx has vouched for the identity, so a damaged file is replaced.
	saved.Identity, saved.Catalog = ref.Identity, catalogOf(d.sbx)
	if err := errors.Join(held.save(), saved.Configure(config, d.agentSocket)); err != nil {
		return err
	}
	if err := d.setRules(ctx, ref.Name, config.Machine, config.Tunnel); err != nil {
		return err
	}
	for _, secret := range secrets {
		if value := config.Secrets[secret.Name].Reveal(); value != "" {
			if err := d.storeSecret(ctx, ref.Name, secret, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *driver) Update(ctx context.Context, ref drivers.Ref, config drivers.Config) error {
	saved, err := d.store.Read(ref)
	if err = errors.Join(err, d.ready()); err != nil {
		return err
	}
	// While the relay answers, the name is this instance's.
	if _, err := supervisor.Boot(saved.Dir); err != nil {
		return err
	}
	// Only what it gains counts, so that it can always be narrowed.
	host, err := d.policy(ctx, false)
	if had := host.scoped[ref.Name].allow; err == nil && !slices.Contains(had, everything) {
		err = d.refuseGlobalSecrets(without(host.rulesFor(config.Machine, config.Tunnel).allow, had))
	}
	if err != nil {
		return err
	}
	if err := d.configure(ctx, saved.Ref(), config); err != nil {
		return err
	}
	return supervisor.Update(saved.Dir, supervisor.Settings{Machine: config.Machine})
}

func (d *driver) Stop(ctx context.Context, ref drivers.Ref) error {
	_, _, err := d.halt(ctx, ref)
	return err
}

func (d *driver) Remove(ctx context.Context, ref drivers.Ref) error {
	if creating, err := clitool.AwaitCreate(d.store.InstanceDir(ref.Name).File(creatingLock)); err == nil {
		creating.Close()
	} else if !errors.Is(err, os.ErrNotExist) {
		return err
	}
	_, status, err := d.halt(ctx, ref)
	if status.Present() {
		// It takes the instance's secrets with it, and needs no stop to have worked.
		err = explain(d.sbx.Do(ctx, "rm", "--force", ref.Name))
	}
	if err != nil {
		return err
	}
	return d.store.Remove(ref.Name)
}

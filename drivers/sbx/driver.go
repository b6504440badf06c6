//go:build linux || darwin

package sbx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"strings"
	"sync"

	"acq/drivers"
	"acq/drivers/clitool"
	"acq/drivers/instances"
	"acq/drivers/kvm"
	"acq/drivers/sbx/relay"
	"acq/drivers/supervisor"
	"acq/kits"
)

type driver struct {
	Options
	store       instances.Store
	agentSocket string
	// ready finds sbx and checks its version, once.
	ready   func() error
	sbx     clitool.Tool
	version string
	// globals asks sbx once.
	globals func() ([]globalSecret, error)

	mutex sync.Mutex
	known *hostPolicy
}

// New returns the driver. It does no I/O.
func New(options Options) (drivers.Driver, error) {
	d := &driver{Options: options, store: instances.Store{Dir: options.Dir}, agentSocket: drivers.Getenv(options.Environ, "SSH_AUTH_SOCK")}
	if runtime.GOOS == "darwin" {
		// A name ends in eight random characters, and the socket in its folder needs a short path.
		d.store.Folder = func(name string) string { return name[max(len(name)-8, 0):] }
	}
	d.ready = sync.OnceValue(func() (err error) {
		if d.sbx, err = findTool(options); err != nil {
			return err
		}
		supervisor.KeepFromChildren() // Any call may start sbx's daemon.
		d.version, err = checkVersion(context.Background(), d.sbx, options.CacheDir)
		return err
	})
	d.globals = sync.OnceValues(func() ([]globalSecret, error) { return d.globalSecrets(context.Background()) })
	return d, nil
}

func (d *driver) Capabilities(ctx context.Context) (drivers.Capabilities, error) {
	if err := d.ready(); err != nil {
		return drivers.Capabilities{}, err
	}
	if err := kvm.Check(Device); err != nil {
		return drivers.Capabilities{}, err
	}
	host, err := d.policy(ctx, false)
	capabilities := host.capabilities()
	if !supervisor.AgentAnswers(d.agentSocket) {
		capabilities.Caveats[drivers.FeatureSSHAgent] = supervisor.NoAgent
	}
	return capabilities, err
}

// Diagnose boots nothing, since that would pull an image.
func (d *driver) Diagnose(ctx context.Context) []drivers.Finding {
	const untried = "this driver has been run only against a stand-in, never against the real sbx"
	capabilities, err := d.Capabilities(ctx)
	if err == nil {
		_, err = d.sandboxes(ctx)
	}
	if err != nil {
		return []drivers.Finding{{Subject: Name, Detail: err.Error() + "\n" + untried}}
	}
	lines := []string{fmt.Sprintf("%s is version %s, and lists its sandboxes", d.sbx.Path, d.version), untried}
	for _, tier := range []drivers.Feature{drivers.FeatureStrict, drivers.FeatureBalanced, drivers.FeatureOpen} {
		if reason := capabilities.Refuses[tier]; reason != "" {
			lines = append(lines, fmt.Sprintf("it cannot provide %s: %s", tier, reason))
		}
	}
	if global, _ := d.globals(); len(global) > 0 {
		lines = append(lines, "sbx holds global secrets, so acq starts no sandbox that may reach their hosts; `sbx secret ls --global` lists them")
	}
	return []drivers.Finding{{Subject: Name, OK: true, Detail: strings.Join(lines, "\n")}}
}

func (d *driver) sandboxes(ctx context.Context) ([]sandbox, error) {
	if err := d.ready(); err != nil {
		return nil, err
	}
	return list[sandbox](ctx, d.sbx, "sandboxes", "ls")
}

// listing asks sbx for its sandboxes if they are needed, and at most once.
type listing func() ([]sandbox, error)

func (d *driver) listing(ctx context.Context) listing {
	return sync.OnceValues(func() ([]sandbox, error) { return d.sandboxes(ctx) })
}

// locate completes ref's identity. An instance that was made in another of sbx's catalogs would look absent.
func (d *driver) locate(list listing, ref drivers.Ref) (drivers.Ref, drivers.Status, error) {
	sandboxes, err := list()
	if err != nil {
		return ref, drivers.Unknown, err
	}
	identity, status, err := find(sandboxes, ref)
	if saved, _ := d.store.Read(ref); status == drivers.Absent && saved.Catalog != "" && saved.Catalog != catalogOf(d.sbx) {
		return ref, drivers.Unknown, fmt.Errorf("sbx does not list it, but it was made with %s; set those again", saved.Catalog)
	}
	return drivers.Ref{Name: ref.Name, Identity: cmp.Or(ref.Identity, identity)}, status, err
}

func (d *driver) List(ctx context.Context, project string, known map[string]bool) (present []drivers.Listing, failures error) {
	list := d.listing(ctx)
	for _, found := range d.store.List(project, known) {
		_, status, err := d.locate(list, found.Ref)
		if failures = errors.Join(failures, err); status.Present() {
			present = append(present, found)
		}
	}
	return present, failures
}

func (d *driver) Observe(ctx context.Context, queries []drivers.Query) []drivers.Observation {
	list := d.listing(ctx)
	return drivers.ObserveEach(queries, 4*runtime.NumCPU(), func(query drivers.Query) drivers.Observation {
		seen, err := d.observe(ctx, list, query)
		if err != nil {
			return drivers.Observation{Status: drivers.Unknown, Reason: err.Error()}
		}
		return seen
	})
}

func (d *driver) observe(ctx context.Context, list listing, query drivers.Query) (drivers.Observation, error) {
	saved, err := d.store.Read(query.Ref)
	seen := supervisor.Observe(d.store.InstanceDir(query.Ref.Name), saved.Ref(), query.Probe, d.agentSocket)
	// A relay that still answers is in the very instance that it was started in.
	if err == nil && seen.Status == drivers.Running {
		lost, err := d.lostRules(ctx, saved)
		seen.Lost = append(seen.Lost, lost...)
		return seen, err
	}
	ref, status, locateErr := d.locate(list, query.Ref)
	switch {
	case !status.Present():
		return drivers.Observation{Status: status}, locateErr
	case status == drivers.Stopped:
		return drivers.Observation{Status: status, Ref: ref, Warnings: seen.Warnings}, nil
	case err == nil && seen.Status == drivers.Unknown:
		return seen, nil
	}
	ref.Boot = "unsupervised"
	return drivers.Observation{Status: status, Ref: ref, Warnings: seen.Warnings, Lost: []drivers.Loss{
		{Path: supervisor.LossPath, Detail: "has ended, or the sandbox was started outside acq", Cure: drivers.Restart},
	}}, nil
}

func (d *driver) lostRules(ctx context.Context, saved instances.Instance) ([]drivers.Loss, error) {
	held, err := d.holdings(saved.Name)
	if err = errors.Join(err, d.ready()); err != nil {
		return nil, err
	}
	host, err := d.policy(ctx, false)
	if err != nil || len(host.scoped[saved.Name].callsTo(host.rulesFor(saved.Machine, held.Tunnel), saved.Name)) == 0 {
		return nil, err
	}
	return []drivers.Loss{{Path: "allow", Detail: "its rules were changed outside acq", Cure: drivers.Live}}, nil
}

func (d *driver) Exec(ctx context.Context, ref drivers.Ref, command drivers.Command) (int, error) {
	dir := d.store.InstanceDir(ref.Name)
	if err := dir.FollowAgent(d.agentSocket); err != nil {
		return 0, err
	}
	conn, err := supervisor.Attend(dir, ref.Boot)
	if err != nil {
		return 0, err
	}
	saved, _ := d.store.Read(ref) // The boot has vouched for the instance.
	env := placeholders(saved.Machine.Secrets)
	if dir.ForwardsAgent() {
		env["SSH_AUTH_SOCK"] = supervisor.GuestAgentSocket
	}
	maps.Copy(env, command.Env)
	command.Env = env
	return relay.Exec(ctx, conn, command)
}

func (d *driver) RemoveStorage(_ context.Context, storage string) error {
	return d.store.RemoveStorage(storage)
}

// Size leaves out an instance's disk, which sbx keeps.
func (d *driver) Size(_ context.Context, holdings drivers.Holdings) kits.Size {
	return d.store.Size(holdings)
}

//go:build linux || darwin

package msb

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"sync"

	"acq/drivers"
	"acq/drivers/clitool"
	"acq/drivers/instances"
	"acq/drivers/kvm"
	"acq/drivers/msb/guest"
	"acq/drivers/shares"
	"acq/drivers/supervisor"
	"acq/spec"
)

type driver struct {
	Options
	store       instances.Store
	agentSocket string
	// ready finds msb and passes it through the version gate, once.
	ready   func() error
	msb     tool
	version Version

	mutex sync.Mutex
	// sessions holds a connection for each boot that this process has used.
	sessions map[string]*guest.Session
	// booted holds the boots that this process has made, and so need not ask msb about.
	booted map[string]bool
}

// New returns the driver. It does no I/O.
func New(options Options) (drivers.Driver, error) {
	d := &driver{
		Options: options, agentSocket: drivers.Getenv(options.Environ, "SSH_AUTH_SOCK"),
		// A name ends in eight random characters, and the sockets in its folder need a short path.
		store:    instances.Store{Dir: options.Dir, Folder: func(name string) string { return name[max(len(name)-8, 0):] }},
		sessions: map[string]*guest.Session{}, booted: map[string]bool{},
	}
	d.ready = sync.OnceValue(func() (err error) {
		if d.msb, err = findTool(options); err != nil {
			return err
		}
		supervisor.KeepFromChildren()
		if d.version, err = clitool.Version(context.Background(), d.msb.Tool, options.CacheDir, parseVersion); err != nil {
			return err
		}
		return d.version.check()
	})
	return d, nil
}

func (d *driver) Capabilities(context.Context) (drivers.Capabilities, error) {
	if err := d.ready(); err != nil {
		return drivers.Capabilities{}, err
	}
	capabilities := d.version.Capabilities()
	if !supervisor.AgentAnswers(d.agentSocket) {
		capabilities.Caveats[drivers.FeatureSSHAgent] = supervisor.NoAgent
	}
	return capabilities, kvm.Check(kvm.Device)
}

func (d *driver) List(ctx context.Context, project string, known map[string]bool) ([]drivers.Listing, error) {
	var present []drivers.Listing
	var err error
	for _, listing := range d.store.List(project, known) {
		_, status, inspectErr := d.inspect(ctx, listing.Ref)
		if err = errors.Join(err, inspectErr); status.Present() {
			present = append(present, listing)
		}
	}
	return present, err
}

// inspect asks msb, unless the instance was made in another of its catalogs, where it would look absent.
func (d *driver) inspect(ctx context.Context, ref drivers.Ref) (inspection, drivers.Status, error) {
	if err := d.ready(); err != nil {
		return inspection{}, drivers.Unknown, err
	}
	if found, _ := d.store.Read(ref); found.Catalog != "" && found.Catalog != d.msb.catalog() {
		return inspection{}, drivers.Unknown, fmt.Errorf("it was made with msb's home at %s; set MSB_HOME to that", found.Catalog)
	}
	return d.msb.inspect(ctx, ref)
}

func (d *driver) Observe(ctx context.Context, queries []drivers.Query) []drivers.Observation {
	return drivers.ObserveEach(queries, 4*runtime.NumCPU(), func(query drivers.Query) drivers.Observation {
		seen, err := d.observe(ctx, query)
		if err != nil {
			return drivers.Observation{Status: drivers.Unknown, Reason: err.Error()}
		}
		return seen
	})
}

func (d *driver) observe(ctx context.Context, query drivers.Query) (drivers.Observation, error) {
	dir := d.store.InstanceDir(query.Ref.Name)
	seen := supervisor.Observe(dir, query.Ref, query.Probe, d.agentSocket)
	d.mutex.Lock()
	own := d.booted[seen.Ref.Boot+query.Ref.Identity]
	d.mutex.Unlock()
	if own {
		return seen, nil
	}
	found, status, err := d.inspect(ctx, query.Ref)
	if !status.Present() {
		return drivers.Observation{Status: status}, err
	}
	seen.Ref.Identity = found.CreatedAt
	if status == drivers.Stopped {
		ref := drivers.Ref{Name: found.Name, Identity: found.CreatedAt}
		return drivers.Observation{Status: status, Ref: ref, Image: found.Config.Image.OCI.Reference, Warnings: seen.Warnings}, nil
	}
	// A microVM outlives its supervisor, so a new one is enough.
	if seen.Status == drivers.Stopped || len(seen.Lost) > 0 && seen.Lost[0].Path == supervisor.LossPath {
		seen.Status, seen.Lost = drivers.Running, []drivers.Loss{{Path: supervisor.LossPath, Detail: "has ended, or is another acq's", Cure: drivers.Live}}
		if seen.Ref.Boot, seen.Guest, err = d.probeAlone(ctx, query); err != nil {
			return seen, err
		}
	}
	if saved, err := d.store.Read(query.Ref); err == nil {
		if what := found.Config.changeableDifference(settingsOf(savedConfig(saved))); what != "" {
			seen.Lost = append(seen.Lost, drivers.Loss{Path: "instance", Detail: "its " + what + " were changed outside acq", Cure: drivers.Restart})
		}
	}
	return seen, nil
}

// savedConfig is what an instance was last given. Its file lists only the secrets that were set.
func savedConfig(saved instances.Instance) drivers.Config {
	config := drivers.Config{Owner: saved.Owner, Machine: saved.Machine, Secrets: map[string]spec.SecretValue{}}
	for _, secret := range saved.Machine.Secrets {
		config.Secrets[secret.Name] = spec.SecretValue{}
	}
	return config
}

func (d *driver) probeAlone(ctx context.Context, query drivers.Query) (string, drivers.GuestReport, error) {
	session, err := d.connect(ctx, query.Ref.Name)
	if err != nil {
		return "", drivers.GuestReport{}, err
	}
	defer session.Close()
	answer, err := session.Probe(ctx, query.Probe, nil)
	return answer.Boot, answer.GuestReport, err
}

func (d *driver) Exec(ctx context.Context, ref drivers.Ref, command drivers.Command) (int, error) {
	dir := d.store.InstanceDir(ref.Name)
	// Asked first, because connecting to a stopped instance would boot it.
	boot, err := supervisor.Boot(dir)
	if errors.Is(err, drivers.ErrNotRunning) && !command.Session {
		seen, observeErr := d.observe(ctx, drivers.Query{Ref: ref})
		boot, err = seen.Ref.Boot, observeErr
	}
	if err == nil && (boot == "" || boot != ref.Boot) {
		err = drivers.ErrNotRunning
	}
	if err != nil {
		return 0, err
	}
	if dir.ForwardsAgent() {
		env := map[string]string{"SSH_AUTH_SOCK": supervisor.GuestAgentSocket}
		maps.Copy(env, command.Env)
		command.Env = env
	}
	session, err := d.session(ctx, ref)
	if err = errors.Join(err, dir.FollowAgent(d.agentSocket)); err != nil {
		return 0, err
	}
	saved, _ := d.store.Read(ref) // The boot has vouched for the instance.
	var shared []string
	for _, folder := range shares.Folders(saved.Machine.Workspaces) {
		shared = append(shared, folder.Path)
	}
	return session.Exec(ctx, ref.Boot, shared, command)
}

// session keeps a connection until the process or the boot ends.
func (d *driver) session(ctx context.Context, ref drivers.Ref) (*guest.Session, error) {
	d.mutex.Lock()
	session := d.sessions[ref.Boot]
	d.mutex.Unlock()
	if session != nil && !session.HasEnded() {
		return session, nil
	}
	session, err := d.connect(ctx, ref.Name)
	if err == nil {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.sessions[ref.Boot] = session
	}
	return session, err
}

func (d *driver) connect(ctx context.Context, name string) (*guest.Session, error) {
	if err := d.ready(); err != nil {
		return nil, err
	}
	seed, err := d.authorizedKey(ctx)
	if err != nil {
		return nil, err
	}
	session, err := d.msb.connect(name, seed)
	if err != nil {
		_ = os.Remove(d.authorizedKeyFile()) // The key may have been taken out of msb's list.
	}
	return session, err
}

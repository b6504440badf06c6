//go:build linux || darwin

package sbx

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"acq/drivers"
	"acq/drivers/clitool"
	"acq/drivers/inguest"
	"acq/drivers/sbx/relay"
	"acq/drivers/shares"
	"acq/drivers/supervisor"
	"acq/kits/program"
)

const supervisorName = "acq-sbx-supervisor"

// Main must be called first by a program that uses the driver. It returns unless the process was started as a supervisor.
func Main() {
	if filepath.Base(os.Args[0]) == supervisorName {
		os.Exit(supervisor.Run(attach))
	}
}

// A bootMessage is all that a supervisor is told. It holds no secret's value.
type bootMessage struct {
	Dir      supervisor.Dir       `json:"dir"`
	Name     string               `json:"name"`
	Boot     string               `json:"boot"`
	Tool     clitool.Tool         `json:"tool"`
	Storage  string               `json:"storage"`
	Volumes  []volume             `json:"volumes"`
	Settings supervisor.Settings  `json:"settings"`
	Guard    shares.GuardSettings `json:"guard"`
}

func newBootMessage(d *driver, name string, config drivers.Config, storage string) bootMessage {
	return bootMessage{
		Dir: d.store.InstanceDir(name), Name: name, Boot: rand.Text(), Tool: d.sbx, Storage: storage, Volumes: volumesOf(config),
		Settings: supervisor.Settings{Machine: config.Machine}, Guard: shares.NewGuardSettings(d.Environ, d.store.SetAsideDir(name)),
	}
}

// A machine is a running sandbox, as a [supervisor.Guest]. The supervisor never inspects and configures it at once.
type machine struct {
	*relay.Relay
	dir    supervisor.Dir
	mounts []string
	watch  *shares.Watch
	covers *inguest.Covers
	// mayReachAgent says that the sandbox asks for the ssh-agent.
	mayReachAgent bool
}

// attach boots the sandbox, as any `sbx exec` does.
func attach(message bootMessage) (_ *machine, err error) {
	ctx, workspaces := context.Background(), message.Settings.Machine.Workspaces
	m := &machine{dir: message.Dir}
	if m.watch, err = shares.NewWatch(workspaces); err != nil {
		return nil, err
	}
	args := append([]string{"exec", "--interactive", "--user", "root", "--workdir", "/", message.Name}, relay.Argv()...)
	if m.Relay, err = relay.Connect(message.Tool.Command(ctx, args...)); err != nil {
		return nil, fmt.Errorf("`sbx exec` failed: %w", err)
	}
	if err := m.mount(ctx, message); err != nil {
		return nil, err
	}
	m.covers = inguest.NewCovers(m.Shell)
	if err := m.watch.Guard(m.dir, message.Guard, m.covers.Mount); err != nil {
		return nil, err
	}
	server := &supervisor.Supervisor{Dir: m.dir, Boot: message.Boot, Guest: m, Alive: m.Alive, Attend: m.Attend, Configure: m.configure}
	if err := server.Serve(message.Settings); err != nil {
		m.Finish()
		return nil, err
	}
	return m, nil
}

func (m *machine) mount(ctx context.Context, message bootMessage) (err error) {
	folders := shares.Folders(message.Settings.Machine.Workspaces)
	if err := mountFolders(ctx, message.Tool, message.Name, folders); err != nil {
		return err
	}
	var own []string
	for _, v := range message.Volumes {
		own = append(own, v.Path)
	}
	if len(own) > 0 {
		if _, err := m.Shell(ctx, volumeScript(message.Storage, message.Volumes), nil); err != nil {
			return fmt.Errorf("mounting its volumes: %w", err)
		}
	}
	for _, folder := range folders {
		m.mounts = append(m.mounts, folder.Path)
	}
	_, m.mounts, err = inguest.Shell(m.Shell).Prepare(ctx, append(m.mounts, own...), own)
	return err
}

func (m *machine) Finish() {
	m.Close()
	m.watch.Close(m.dir)
}

//go:embed agent.pl
var agentScript string

var errAgentReached = errors.New("sbx forwards an ssh-agent that the sandbox does not ask for; " +
	"run `sbx settings set ssh.agentForwardingEnabled false` and `sbx daemon restart`, after which acq still forwards it where it is asked for")

// checkAgent is needed because a setting of sbx's, or another of its clients, can name an agent that acq has withheld.
func (m *machine) checkAgent() error {
	if m.mayReachAgent {
		return nil
	}
	output, err := m.Shell(context.Background(), "perl -e "+program.Quote(agentScript), nil)
	if err == nil && output != "" {
		return errAgentReached
	}
	return err
}

func (m *machine) configure(settings supervisor.Settings) error {
	m.mayReachAgent = settings.Machine.SSHAgent
	return m.checkAgent()
}

func (m *machine) Inspect(probe drivers.Probe, addresses []string) (supervisor.Inspection, error) {
	found, err := m.covers.Inspect(m.watch, m.mounts, probe, addresses)
	if err == nil && errors.Is(m.checkAgent(), errAgentReached) {
		found.Lost = append(found.Lost, drivers.Loss{Path: "ssh_agent", Detail: "sbx has forwarded one that the sandbox does not ask for", Cure: drivers.Restart})
	}
	return found, err
}

func (m *machine) Restore() error { return m.covers.Restore() }

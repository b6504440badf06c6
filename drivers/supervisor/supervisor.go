//go:build linux || darwin

// Package supervisor is the host side of one running sandbox: a daemon that runs its gateway,
// publishes its ports, forwards sockets into it and answers questions about it.
package supervisor

import (
	"errors"
	"net"
	"os"
	"slices"
	"sync"

	"acq/drivers"
	"acq/drivers/supervisor/wire"
	"acq/spec"
)

// A Guest is what a supervisor needs of the sandbox that it serves.
type Guest interface {
	// Dial connects to a port of the guest's loopback.
	Dial(port uint16) (net.Conn, error)
	// Listen listens in the guest, on the path of a Unix socket or on "HOST:PORT".
	Listen(address string) (net.Listener, error)
	// Inspect answers a probe, and says at which of the addresses the guest no longer listens.
	Inspect(probe drivers.Probe, addresses []string) (Inspection, error)
	// Restore makes good the losses that are cured [drivers.Live].
	Restore() error
}

// An Inspection is the result of [Guest.Inspect].
type Inspection struct {
	Report drivers.GuestReport
	Lost   []drivers.Loss
	Gone   []string
}

// Settings are what can change while a sandbox runs. They hold secrets, and are never stored.
type Settings struct {
	Machine spec.Machine      `json:"machine"`
	Secrets map[string]string `json:"secrets,omitempty"`
	Tunnel  bool              `json:"tunnel,omitempty"`
}

// SettingsOf picks the settings from a configuration.
func SettingsOf(config drivers.Config) Settings {
	settings := Settings{Machine: config.Machine, Secrets: map[string]string{}, Tunnel: config.Tunnel}
	for name, value := range config.Secrets {
		settings.Secrets[name] = value.Reveal()
	}
	return settings
}

// A Supervisor serves one boot of one guest.
type Supervisor struct {
	Dir   Dir
	Boot  string
	Guest Guest
	// Configure, if set, takes the settings that are not forwards: see [Gate].
	Configure func(Settings) error
	// Alive, if set, checks on a guest that can end without the supervisor.
	Alive func() error
	// Attend, if set, opens a connection into the guest, for the caller of [Attend] to run a command on.
	Attend func() (net.Conn, error)

	mutex     sync.Mutex
	wanted    []forward
	listeners map[forward]*listener
}

// Serve applies the first settings, and then answers on the socket from [Spawn].
func (s *Supervisor) Serve(settings Settings) error {
	s.listeners = map[forward]*listener{}
	if err := s.update(settings); err != nil {
		return err
	}
	return wire.Serve(os.NewFile(listenerFD, "listener"), s.handle)
}

type request struct {
	Protocol int            `json:"protocol"`
	Observe  *drivers.Probe `json:"observe,omitempty"`
	Update   *Settings      `json:"update,omitempty"`
	Attend   bool           `json:"attend,omitempty"`
}

// A reply keeps its first two fields in every protocol.
type reply struct {
	Protocol int    `json:"protocol"`
	Boot     string `json:"boot"`

	Failure wire.Failure        `json:"failure,omitempty"`
	Stopped bool                `json:"stopped,omitempty"`
	Report  drivers.GuestReport `json:"report,omitzero"`
	Lost    []drivers.Loss      `json:"lost,omitempty"`

	files []*os.File
}

func (s *Supervisor) handle(conn wire.Conn) {
	message, _, err := wire.Receive[request](conn)
	answer := reply{Protocol: wire.Protocol, Boot: s.Boot}
	var files []*os.File
	switch {
	case err != nil, message.Protocol != wire.Protocol:
	case message.Observe != nil:
		var found Inspection
		found, err = s.inspect(*message.Observe)
		answer.Report, answer.Lost = found.Report, found.Lost
	case message.Update != nil:
		err = errors.Join(s.update(*message.Update), s.Guest.Restore())
	case message.Attend && s.Attend != nil:
		files, err = s.attend()
		defer wire.CloseAll(files)
	case s.Alive != nil:
		err = s.Alive()
	}
	answer.Failure, answer.Stopped = wire.Fail(err), errors.Is(err, drivers.ErrNotRunning)
	_ = wire.Send(conn, answer, files...) // Nobody is left to tell.
}

func (s *Supervisor) attend() ([]*os.File, error) {
	conn, err := s.Attend()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	file, err := conn.(*net.UnixConn).File()
	if err != nil {
		return nil, err
	}
	return []*os.File{file}, nil
}

func (s *Supervisor) inspect(probe drivers.Probe) (Inspection, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	found, err := s.Guest.Inspect(probe, guestAddresses(s.wanted))
	for _, f := range s.wanted {
		if s.listeners[f] == nil || slices.Contains(found.Gone, f.guestAddress) {
			found.Lost = append(found.Lost, drivers.Loss{Path: f.name, Detail: "its listener is gone", Cure: drivers.Live})
		}
	}
	return found, err
}

func (s *Supervisor) update(settings Settings) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var err error
	if s.Configure != nil {
		err = s.Configure(settings)
	}
	return errors.Join(err, s.setForwards(settings.Machine))
}

//go:build linux || darwin

package msb

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"acq/drivers"
	"acq/drivers/inguest"
	"acq/drivers/msb/guest"
	"acq/drivers/shares"
	"acq/drivers/supervisor"
	"acq/drivers/supervisor/wire"
)

const supervisorName = "acq-msb-supervisor"

// Main must be called first by a program that uses the driver. It returns unless the process was started as a supervisor.
func Main() {
	if filepath.Base(os.Args[0]) == supervisorName {
		os.Exit(supervise())
	}
}

// A bootMessage is all that a supervisor is told. It holds no secret's value.
type bootMessage struct {
	Dir  supervisor.Dir `json:"dir"`
	Name string         `json:"name"`
	Tool tool           `json:"tool"`
	Key  []byte         `json:"key"`
	// Mounts are the guest's paths of all mounts, and Own those that start empty.
	Mounts   []string             `json:"mounts"`
	Own      []string             `json:"own"`
	Settings supervisor.Settings  `json:"settings"`
	Guard    shares.GuardSettings `json:"guard"`
}

// supervise is the life of a supervisor process, which ends with its microVM.
func supervise() int {
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	process, message, err := supervisor.Started[bootMessage]()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	vm, err := attach(message)
	process.Ready(err)
	if err != nil {
		return 1
	}
	select {
	case <-terminate:
	case <-vm.Ended():
	}
	vm.Close()
	vm.watch.Close(message.Dir)
	process.Lock.Close()
	return 0
}

// A machine is a running microVM, as a [supervisor.Guest].
type machine struct {
	*guest.Session
	message bootMessage
	watch   *shares.Watch
	covers  *inguest.Covers

	mutex   sync.Mutex
	bridges [guest.Routes]*bridge
}

func attach(message bootMessage) (*machine, error) {
	session, err := message.Tool.connect(message.Name, message.Key)
	if err != nil {
		return nil, err
	}
	vm := &machine{Session: session, message: message, covers: inguest.NewCovers(session.Shell)}
	boot, mounts, err := session.Prepare(context.Background(), message.Mounts, message.Own)
	if err != nil {
		return nil, err
	}
	vm.message.Mounts = mounts
	if vm.watch, err = shares.NewWatch(message.Settings.Machine.Workspaces); err != nil {
		return nil, err
	}
	if err := vm.watch.Guard(message.Dir, message.Guard, vm.covers.Mount); err != nil {
		return nil, err
	}
	server := &supervisor.Supervisor{Dir: message.Dir, Boot: boot, Guest: vm, Alive: session.Alive}
	return vm, server.Serve(message.Settings)
}

func (m *machine) Inspect(probe drivers.Probe, addresses []string) (supervisor.Inspection, error) {
	found, err := m.covers.Inspect(m.watch, m.message.Mounts, probe, addresses)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, b := range m.bridges {
		if b != nil && b.HasEnded() {
			found.Gone = append(found.Gone, b.address)
		}
	}
	return found, err
}

func (m *machine) Restore() error { return m.covers.Restore() }

// A bridge is a listener in the guest, whose connections arrive on one of the instance's routes.
type bridge struct {
	net.Listener
	*guest.Bridge
	address string
	release func()
}

func (b *bridge) Close() error {
	b.release()
	return errors.Join(b.Bridge.Close(), b.Listener.Close())
}

func (m *machine) Listen(address string) (net.Listener, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	route := slices.Index(m.bridges[:], nil)
	if route < 0 {
		return nil, fmt.Errorf("an msb sandbox takes at most %d host ports, sockets and ssh-agents together", guest.Routes)
	}
	socket, err := wire.Listen(routeSocket(m.message.Dir, route))
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	b := &bridge{address: address, release: func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.bridges[route] = nil
	}}
	if b.Bridge, err = m.Bridge(address, route); err != nil {
		return nil, err
	}
	if b.Listener, err = net.FileListener(socket); err != nil {
		return nil, errors.Join(err, b.Bridge.Close())
	}
	m.bridges[route] = b
	return b, nil
}

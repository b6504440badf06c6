//go:build linux

package local

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"acq/drivers/gateway"
	"acq/drivers/gateway/guestnet"
	"acq/drivers/gateway/policy"
	"acq/drivers/local/guest"
	"acq/drivers/local/rootfs"
	"acq/drivers/supervisor"
	"acq/drivers/supervisor/wire"
)

// supervise is the life of a supervisor process, and returns its exit status.
func supervise() int {
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	process, message, err := supervisor.Started[bootMessage]()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	first, folders, err := boot(message, process.Lock)
	process.Ready(err)
	if err != nil {
		return 1
	}
	time.AfterFunc(time.Second, debug.FreeOSMemory) // Most sandboxes are idle from here on.
	select {
	case <-terminate:
		_ = wire.Send(first.lifeline, struct{}{}) // It fails only if init has ended anyway.
		<-first.ended
	case <-first.ended:
	}
	folders.watch.Close(message.Dir)
	// Held until here, or the collector would close it.
	process.Lock.Close()
	return 0
}

func boot(message bootMessage, lock *os.File) (*initProcess, *sharedFolders, error) {
	account := guestAccount()
	if err := account.makeFolders(message.Own); err != nil {
		return nil, nil, err
	}
	folders, err := newSharedFolders(message)
	if err != nil {
		return nil, nil, err
	}
	first, err := startInit(account, folders.Socket, lock)
	if err != nil {
		return nil, nil, err
	}
	// The rest of this overlaps with init's own start.
	gate, err := gateway.New(gateway.Options{Dir: gatewayDir(message.Dir), Environ: message.Environ})
	if err != nil {
		return nil, nil, err
	}
	message.Layout.CA = gate.CACertificate()
	sources, err := account.openSources(message)
	defer wire.CloseAll(sources)
	if err != nil {
		return nil, nil, err
	}
	booted, network, err := wire.Call[guest.Booted](first.lifeline, 30*time.Second,
		guest.Boot{ID: message.Boot, Layout: message.Layout, OwnsRootFiles: account.standsIn}, sources...)
	if err != nil {
		booted, _, _ = wire.Receive[guest.Booted](first.lifeline) // It may have failed before it read.
		return nil, nil, errors.Join(errors.New("the guest did not boot"), booted.Failure.Err(), first.lastWords())
	}
	if err := booted.Failure.Err(); err != nil {
		return nil, nil, err
	}
	if err := errors.Join(guestnet.Serve(network, gate), folders.protect()); err != nil {
		return nil, nil, err
	}
	server := &supervisor.Supervisor{
		Dir: message.Dir, Boot: message.Boot, Guest: folders,
		Configure: supervisor.Gate(gate, policy.TrustEnv(rootfs.CABundle), folders.SetEnv),
	}
	return first, folders, server.Serve(message.Settings)
}

//go:build linux

// Package guestnet wires a guest's network namespace to a gateway.
//
// The guest's one link leads to a second namespace, which has no other link and holds only the gateway's
// two sockets. So they take no port from the guest, and when they are closed the link is gone.
package guestnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"acq/drivers/gateway"
	"acq/drivers/gateway/dns"
	"acq/drivers/gateway/splice"
	"acq/drivers/supervisor/wire"
)

// ResolvConf is the guest's /etc/resolv.conf. The time-out leaves the host's resolver room to try again.
const ResolvConf = "nameserver " + dns.Server + "\noptions timeout:15 attempts:2\n"

// Open sets up the caller's new network namespace, and returns the sockets for [Serve].
// It needs CAP_NET_ADMIN and CAP_SYS_ADMIN in the user namespace that owns it.
func Open() ([]*os.File, error) {
	guest, err := openNetlink(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	defer guest.close()
	guestNamespace, err := unix.IoctlRetInt(int(guest), unix.SIOCGSKNS)
	if err != nil {
		return nil, fmt.Errorf("opening the guest's network namespace: %w", err)
	}
	defer unix.Close(guestNamespace)

	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		runtime.UnlockOSThread()
		return nil, fmt.Errorf("making the gateway's network namespace: %w", err)
	}
	files, err := openGatewaySide(guest, guestNamespace)
	if err := unix.Setns(guestNamespace, unix.CLONE_NEWNET); err != nil {
		wire.CloseAll(files) // The thread stays locked, so that nothing else runs on it.
		return nil, fmt.Errorf("returning to the guest's network namespace: %w", err)
	}
	runtime.UnlockOSThread()
	return files, err
}

func openGatewaySide(guest netlink, guestNamespace int) ([]*os.File, error) {
	routes, err := openNetlink(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	defer routes.close()
	if err := connect(guest, routes, guestNamespace); err != nil {
		return nil, fmt.Errorf("linking the guest to its gateway, which needs the kernel's veth module: %w", err)
	}
	config := net.ListenConfig{Control: prepareListener}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", ":0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	if err := divert(uint16(listener.Addr().(*net.TCPAddr).Port)); err != nil {
		return nil, fmt.Errorf("diverting the guest's connections, which needs the kernel's nf_tables and nft_tproxy modules: %w", err)
	}
	resolver, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.ParseIP(dns.Server), Port: 53})
	if err != nil {
		return nil, err
	}
	defer resolver.Close()
	listenerFile, listenerErr := listener.(*net.TCPListener).File()
	resolverFile, resolverErr := resolver.File()
	files := []*os.File{listenerFile, resolverFile}
	if err := errors.Join(listenerErr, resolverErr); err != nil {
		wire.CloseAll(files)
		return nil, err
	}
	return files, nil
}

// prepareListener lets a listener take connections to any address.
func prepareListener(_, _ string, raw syscall.RawConn) (err error) {
	controlErr := raw.Control(func(socket uintptr) {
		err = unix.SetsockoptInt(int(socket), unix.SOL_IP, unix.IP_TRANSPARENT, 1)
	})
	return cmp.Or(controlErr, err, splice.Lossless(raw))
}

// Serve takes over the files from [Open], and serves the guest in goroutines for as long as the process lives.
func Serve(files []*os.File, gw *gateway.Gateway) error {
	defer wire.CloseAll(files)
	if len(files) != 2 {
		return fmt.Errorf("the guest sent %d network sockets, not 2", len(files))
	}
	listener, err := net.FileListener(files[0])
	if err != nil {
		return err
	}
	resolver, err := net.FilePacketConn(files[1])
	if err != nil {
		listener.Close()
		return err
	}
	go gw.ServeDNS(resolver)
	go wire.Accept(listener, func(conn net.Conn) { gw.ServeConn(conn.(*net.TCPConn)) })
	return nil
}

//go:build linux

package guestnet_test

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"acq/drivers/gateway/dns"
	"acq/drivers/gateway/guestnet"
	"acq/drivers/supervisor/wire"
)

// The tests run in a network namespace that has only a loopback, with these addresses on it.
// It stands in for the host and for the internet, so nothing that they send can leave.
const (
	publicAddr  = "192.175.48.10"
	publicAddr6 = "2620:4f:8000::10"
	privateAddr = "10.1.2.3"
	tunnelAddr  = "100.64.0.7"
)

const roleVariable = "GATEWAY_TEST_ROLE"

func TestMain(m *testing.M) {
	var err error
	switch os.Getenv(roleVariable) {
	case "guest":
		err = beGuest()
	case "host":
		if err = beHost(); err == nil {
			os.Exit(m.Run())
		}
	default:
		err = runAsHost()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runAsHost() error {
	dir, err := os.MkdirTemp("", "gateway")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	host := inNamespaces("host", dir, os.Args[1:]...)
	if err := host.Start(); err != nil && os.Getenv("CI") == "" {
		fmt.Println("skipped: this user cannot make namespaces:", err)
		return nil
	}
	return host.Wait()
}

func inNamespaces(role, dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "TMPDIR="+dir, "GORACE=atexit_sleep_ms=0", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	return cmd
}

func useResolver(resolvConf string) error {
	for name, content := range map[string]string{"resolv.conf": resolvConf, "nsswitch.conf": "passwd: files\nhosts: files dns\n"} {
		own := filepath.Join(os.TempDir(), name)
		if err := cmp.Or(os.WriteFile(own, []byte(content), 0o600), syscall.Mount(own, "/etc/"+name, "", syscall.MS_BIND, "")); err != nil {
			return err
		}
	}
	return nil
}

// asked holds every name that has reached the host's resolver.
var asked sync.Map

// beHost starts the host's resolver. A name's first label picks its answer.
func beHost() error {
	ip := exec.Command("ip", "-batch", "-")
	script := []string{"link set lo up\n"}
	for _, addr := range []string{publicAddr, privateAddr, tunnelAddr, publicAddr6} {
		script = append(script, "address add "+addr+" dev lo\n")
	}
	ip.Stdin, ip.Stderr = strings.NewReader(strings.Join(script, "")), os.Stderr
	if err := cmp.Or(ip.Run(), useResolver("nameserver "+tunnelAddr+"\nsearch corp.test\n")); err != nil {
		return err
	}
	socket, err := net.ListenPacket("udp", tunnelAddr+":53")
	if err != nil {
		return err
	}
	go dns.Lookup(func(name string) (netip.Addr, error) {
		asked.Store(name, true)
		label, _, _ := strings.Cut(name, ".")
		switch label {
		case "missing":
			return netip.Addr{}, dns.ErrNoSuchName
		case "broken":
			return netip.Addr{}, errors.New("broken")
		}
		return netip.ParseAddr(cmp.Or(map[string]string{"private": privateAddr, "loopback": "127.0.0.1", "tunnel": tunnelAddr}[label], publicAddr))
	}).ServePackets(socket)
	return nil
}

// An order asks a guest for one thing.
type order struct {
	Run, Env      []string
	Network, Dial string
	Listen        string
}

type outcome struct {
	Output string
	Err    wire.Failure
}

func beGuest() error {
	lifeline, err := wire.FromFile(os.NewFile(3, "lifeline"))
	if err != nil {
		return err
	}
	sockets, err := guestnet.Open()
	if err != nil {
		return err
	}
	orders, err := wire.Listen(filepath.Join(os.TempDir(), "orders"))
	if err := cmp.Or(err, useResolver(guestnet.ResolvConf)); err != nil {
		return err
	}
	if err := cmp.Or(wire.Serve(orders, obey), wire.Send(lifeline, struct{}{}, sockets...)); err != nil {
		return err
	}
	wire.CloseAll(sockets)
	_, _, _ = wire.Receive[struct{}](lifeline)
	return nil
}

func obey(conn wire.Conn) {
	o, _, err := wire.Receive[order](conn)
	var output []byte
	var socket interface{ Close() error }
	switch {
	case err != nil:
	case o.Run != nil:
		cmd := exec.Command(o.Run[0], o.Run[1:]...)
		cmd.Env, cmd.Dir = o.Env, os.TempDir()
		output, err = cmd.CombinedOutput()
	case o.Listen != "":
		socket, err = net.Listen("tcp", o.Listen)
	default:
		socket, err = net.DialTimeout(o.Network, o.Dial, 20*time.Second)
	}
	var files []*os.File
	if socket, ok := socket.(interface{ File() (*os.File, error) }); ok {
		file, _ := socket.File()
		files = append(files, file)
	}
	if socket != nil {
		socket.Close()
	}
	_ = wire.Send(conn, outcome{string(output), wire.Fail(err)}, files...)
	wire.CloseAll(files)
}

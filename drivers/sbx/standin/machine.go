//go:build linux

package standin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"acq/drivers"
	"acq/drivers/gateway/authority"
	"acq/drivers/local"
	"acq/drivers/supervisor/wire"
	"acq/kits"
	"acq/spec"
)

// machineName is the process that stands for one running microVM.
const machineName = "sbx-machine"

const (
	guestSocket = "/run/machine.sock"
	guestCA     = "/var/lib/machine/ca.pem"
	proxyPort   = 3128
)

// A local guest can neither mount nor have two IDs, as a microVM's can. These programs make up for that.
// Then comes the process whose end is the sandbox's, as in sbx.
const mainScript = `cd /usr/local/bin && mkdir -p /var/lib/machine && cat >` + guestCA + ` || exit
cat >mount <<'END'
#!/usr/bin/env perl
use IO::Socket::UNIX;
my $machine = IO::Socket::UNIX->new('` + guestSocket + `') or die $!;
print $machine join "\0", $0 =~ s{.*/}{}r, @ARGV;
shutdown $machine, 1;
my $answer = <$machine>;
$answer eq 'ok' or die "$0: $answer\n";
END
printf '#!/bin/sh\nshift 5; [ "$1" != -- ] || shift; exec unshare --map-user 1000 --map-group 1000 -- "$@"\n' >setpriv
cp mount umount && chmod 755 mount umount setpriv && echo ready && sleep infinity & wait`

func (b *sandbox) environment() map[string]string {
	env := map[string]string{"SSH_AUTH_SOCK": "/run/ssh-agent.sock", "CURL_CA_BUNDLE": guestCA, "SANDBOX_NAME": b.Name}
	env["http_proxy"] = fmt.Sprint("http://127.0.0.1:", proxyPort)
	env["https_proxy"] = env["http_proxy"]
	maps.Copy(env, b.Kit.Environment.Variables)
	return env
}

func (b *sandbox) running() bool {
	lock := flock.New(b.file("running"))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// guest returns the local sandbox, and its latest boot.
func (b *sandbox) guest() (guest drivers.Driver, ref drivers.Ref, err error) {
	if data, readErr := os.ReadFile(b.file("boot")); readErr == nil {
		err = json.Unmarshal(data, &ref)
	}
	guest, openErr := local.New(local.Options{Dir: b.file("local")})
	return guest, ref, errors.Join(err, openErr)
}

// boot starts the machine in a user namespace, from which it may mount in the guest's.
func (b *sandbox) boot() error {
	machine := &exec.Cmd{Path: "/proc/self/exe", Args: []string{machineName, b.Name}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{
		Setsid: true, Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_SYS_PTRACE},
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getegid(), Size: 1}},
	}}
	messages, err := machine.StderrPipe()
	if err = errors.Join(err, machine.Start()); err != nil {
		return err
	}
	if said, _ := io.ReadAll(messages); string(said) != "ready" {
		return fmt.Errorf("the sandbox did not start: %s", said)
	}
	return nil
}

// ask has the running machine do something.
func (b *sandbox) ask(words ...string) error {
	conn, err := wire.Dial(b.file("socket"))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, strings.Join(words, "\x00"))
	err = errors.Join(err, conn.CloseWrite())
	if answer, _ := io.ReadAll(conn); string(answer) != "ok" {
		return errors.Join(err, errors.New(string(answer)))
	}
	return nil
}

func (b *sandbox) halt() error {
	_ = b.ask("stop") // It may not run.
	lock := flock.New(b.file("running"))
	defer lock.Close()
	return lock.RLock()
}

// A machine serves one boot.
type machine struct {
	*sandbox
	guest drivers.Driver
	ref   drivers.Ref
	// mounts is the guest's mount namespace.
	mounts *os.File
	stop   context.CancelFunc
}

func runMachine(name string) error {
	b, err := lookUp(name)
	if err != nil {
		return err
	}
	running := flock.New(b.file("running"))
	defer running.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	m := &machine{sandbox: b, stop: stop}
	m.guest, _, err = b.guest()
	if err = errors.Join(err, running.Lock()); err != nil {
		return err
	}
	if err = m.start(); err == nil {
		fmt.Fprint(os.Stderr, "ready")
		err = unix.Dup3(unix.Stdout, unix.Stderr, 0)
		m.awaitIdle(ctx)
	}
	return errors.Join(err, m.guest.Stop(context.Background(), m.ref))
}

func (m *machine) start() error {
	ctx := context.Background()
	root, err := authority.Open(m.file(""))
	outlet, listenErr := net.Listen("tcp", "127.0.0.1:0")
	socket, socketErr := wire.Listen(m.file("socket"))
	if err = errors.Join(err, listenErr, socketErr); err != nil {
		return err
	}
	go wire.Accept(outlet, proxy{m.Name, root}.serve)
	config := drivers.Config{Owner: drivers.Owner{Project: m.file(""), Sandbox: m.Name, Storage: "none"}, Machine: spec.Machine{
		Image: drivers.HostImage, Network: spec.Network{Tier: spec.Strict},
		HostPorts: []spec.HostPort{{Name: "proxy", Host: uint16(outlet.Addr().(*net.TCPAddr).Port), Guest: proxyPort}},
		Sockets:   []spec.Socket{{Host: m.file("socket"), Guest: guestSocket}, {Host: m.file("agent"), Guest: "/run/ssh-agent.sock"}},
	}}
	if m.ref, err = m.guest.Create(ctx, "guest", config); err != nil {
		return err
	}
	output, writer := io.Pipe()
	go func() {
		_, err := m.guest.Exec(ctx, m.ref, drivers.Command{
			Argv: []string{"/bin/sh", "-c", mainScript, m.ID}, User: kits.Agent, Stdin: bytes.NewReader(root.PEM()), Stdout: writer, Merged: true,
		})
		writer.CloseWithError(err)
		m.stop()
	}()
	var said string
	if _, err := fmt.Fscanln(output, &said); said != "ready" {
		return fmt.Errorf("the main process said %q: %w", said, err)
	}
	ref, err := json.Marshal(m.ref)
	if err = errors.Join(err, os.WriteFile(m.file("boot"), ref, 0o600), m.findMounts()); err != nil {
		return err
	}
	if m.Workspace != "" {
		err = m.attach(mount{Host: m.Workspace, Target: m.Workspace})
	}
	for _, saved := range m.Mounts {
		err = errors.Join(err, m.attach(saved))
	}
	return errors.Join(err, wire.Serve(socket, func(conn wire.Conn) {
		request, _ := io.ReadAll(conn)
		fmt.Fprint(conn, cmp.Or(m.obey(strings.Split(string(request), "\x00")), errors.New("ok")))
	}))
}

// awaitIdle returns when the sandbox is stopped, or has had no client for some time.
func (m *machine) awaitIdle(ctx context.Context) {
	clients := flock.New(m.file("clients"))
	for used := time.Now(); ; {
		if limit, _ := time.ParseDuration(cmp.Or(setting("idle"), "30s")); time.Since(used) > limit {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
		if idle, err := clients.TryLock(); err == nil && !idle {
			used = time.Now()
		}
		clients.Close()
	}
}

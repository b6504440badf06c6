package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"acq/drivers/gateway/authority"
)

const project = `secret "bench" {
  env   = "BENCH_KEY"
  hosts = ["bench.localhost:%[4]s"]
}

sandbox "bench" {
  driver        = "local"
  tier          = "strict"
  allow_private = ["bench.localhost:%[1]s", "bench.localhost:%[2]s", "bench.localhost:%[3]s", "bench.localhost:%[4]s"]
  secrets       = [secret.bench]
  workspace {
    path = "."
    mode = "ro"
  }
}
`

// A bench is the servers, a sandbox and mitmproxy, with all their files in one temporary folder.
type bench struct {
	dir       string
	ports     ports
	applied   bool
	mitmproxy *exec.Cmd
	proxyAddr string
}

// A path runs the client by one way to a server.
type path func(job, port string) *exec.Cmd

func (b *bench) file(name string) string { return filepath.Join(b.dir, name) }

func setUp(acq string) (b *bench, err error) {
	b = &bench{}
	if b.dir, err = os.MkdirTemp("", "acq-bench"); err != nil {
		return b, err
	}
	root, err := authority.Open(b.dir)
	if err != nil {
		return b, err
	}
	if b.ports, err = startServers(root); err != nil {
		return b, err
	}
	self, selfErr := os.Executable()
	if err := errors.Join(selfErr,
		os.Mkdir(b.file("project"), 0o755),
		copyProgram(b.file("acq"), acq), // A copy of its own tells its processes from those of any other acq.
		copyProgram(b.file("project/client"), self),
		os.WriteFile(b.file("project/root.pem"), root.PEM(), 0o644),
		os.WriteFile(b.file("project/sandbox.hcl"), fmt.Appendf(nil, project, b.ports.source, b.ports.echo, b.ports.https, b.ports.api), 0o644),
	); err != nil {
		return b, err
	}
	if err := b.startMitmproxy(); err != nil {
		return b, fmt.Errorf("starting mitmdump, from the mitmproxy package: %w", err)
	}
	b.applied = true
	return b, errors.Join(b.do("lock"), b.do("trust"), b.do("apply", "--auto-approve"))
}

func copyProgram(to, from string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o755)
}

func (b *bench) tearDown() (err error) {
	if b.mitmproxy != nil {
		err = b.mitmproxy.Process.Kill()
		_ = b.mitmproxy.Wait() // It reports the kill.
	}
	if b.applied {
		err = errors.Join(err, b.do("destroy", "--auto-approve"))
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}

func (b *bench) command(env []string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = b.file("project"), os.Stderr
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.file("home"), "SSL_CERT_FILE=" + b.file("project/root.pem")}, env...)
	return cmd
}

func (b *bench) acq(args ...string) *exec.Cmd {
	env := []string{"ACQ_SECRET_BENCH=" + realKey, "ACQ_KEYRING=off", "ACQ_STATE_DIR=" + b.file("state"), "ACQ_DATA_DIR=" + b.file("data")}
	return b.command(env, append([]string{b.file("acq")}, args...)...)
}

func (b *bench) do(args ...string) error {
	cmd := b.acq(args...)
	cmd.Stderr = nil
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("acq %s: %w\n%s", args[0], err, output)
	}
	return nil
}

func (b *bench) direct(job, port string) *exec.Cmd {
	return b.command([]string{"BENCH_KEY=" + realKey}, b.file("project/client"), "client", job, "localhost:"+port)
}

func (b *bench) sandboxed(job, port string) *exec.Cmd {
	// The guest's bundle lacks the servers' root, so its client takes that from the project's folder.
	return b.acq("exec", "bench", "--", "env", "SSL_CERT_DIR=.", "./client", "client", job, "bench.localhost:"+port)
}

func (b *bench) proxied(job, port string) *exec.Cmd {
	cmd := b.direct(job, port)
	cmd.Env = append(cmd.Env, "BENCH_KEY=placeholder", "BENCH_PROXY="+b.proxyAddr, "SSL_CERT_FILE="+b.file("mitmproxy/mitmproxy-ca-cert.pem"))
	return cmd
}

func (b *bench) startMitmproxy() error {
	listener, port, err := listen()
	if err != nil {
		return err
	}
	listener.Close()
	cmd := b.command(nil, "mitmdump", "--quiet", "--listen-host", "127.0.0.1", "--listen-port", port,
		"--set", "confdir="+b.file("mitmproxy"), "--set", "ssl_verify_upstream_trusted_ca="+b.file("project/root.pem"),
		"--modify-headers", "/~q/Authorization/Bearer "+realKey)
	if err := cmd.Start(); err != nil {
		return err
	}
	b.mitmproxy, b.proxyAddr = cmd, listener.Addr().String()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		conn, err := net.Dial("tcp", b.proxyAddr)
		if err == nil {
			return conn.Close()
		}
		if time.Since(start) > time.Minute {
			return err
		}
	}
}

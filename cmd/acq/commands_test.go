//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"acq/drivers/gateway/authority"
	"acq/drivers/supervisor"
	"acq/kits"
)

type commandTable = map[string]func(ts *testscript.TestScript, negated bool, args []string)

// scriptCommands are what the scenarios have beside testscript's own.
func scriptCommands() commandTable {
	commands := commandTable{}
	for name, run := range map[string]func(*testscript.TestScript, []string){
		"exits": exits, "settled": settled, "replace": replace, "eventually": eventually,
		"capture": capture, "port": port, "serve": serve, "crash": crash, "route": route,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			run(ts, args)
		}
	}
	return commands
}

// exits STATUS COMMAND… runs a command that must end with exactly that status.
func exits(ts *testscript.TestScript, args []string) {
	var failure *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); !errors.As(err, &failure) || strconv.Itoa(failure.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// settled [FLAG…] requires an empty plan.
func settled(ts *testscript.TestScript, args []string) {
	if err := ts.Exec("acq", append([]string{"plan", "--detailed-exitcode"}, args...)...); err != nil || !strings.HasSuffix(ts.ReadFile("stdout"), "No changes.\n") {
		ts.Fatalf("the plan is not empty: %v", err)
	}
}

// replace FILE OLD NEW edits a file.
func replace(ts *testscript.TestScript, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s lacks %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o644))
}

// eventually COMMAND… repeats a command until it succeeds.
func eventually(ts *testscript.TestScript, args []string) {
	for deadline := time.Now().Add(2 * time.Minute); ts.Exec(args[0], args[1:]...) != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("it never succeeded")
		}
	}
}

// capture VARIABLE keeps the last command's output.
func capture(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// port VARIABLE SANDBOX keeps the host's end of a sandbox's first port.
func port(ts *testscript.TestScript, args []string) {
	ts.Check(ts.Exec("acq", "ports", args[1], "--json"))
	var ports []kits.Port
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &ports))
	ts.Setenv(args[0], strconv.Itoa(int(ports[0].Host)))
}

// serve VARIABLE [tls | unix ADDRESS] starts a server on the host, at $LISTEN or on loopback, and keeps its port.
// It answers with
// the request's Authorization, and also writes that to $HOME/VARIABLE.seen. With tls, the host trusts it under any name.
func serve(ts *testscript.TestScript, args []string) {
	seen := filepath.Join(ts.Getenv("HOME"), args[0]+".seen")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := os.WriteFile(seen, []byte(r.Header.Get("Authorization")+"\n"), 0o644); err != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, "the host answers "+r.Header.Get("Authorization")+"\n")
	}))
	network, address := "tcp", cmp.Or(ts.Getenv("LISTEN"), "127.0.0.1:0")
	if len(args) == 3 {
		network, address = args[1], args[2]
	}
	listener, err := net.Listen(network, address)
	ts.Check(errors.Join(err, server.Listener.Close()))
	server.Listener = listener
	_, number, _ := net.SplitHostPort(listener.Addr().String())
	ts.Setenv(args[0], number)
	ts.Defer(server.Close)
	if len(args) != 2 {
		server.Start()
		return
	}
	root, err := authority.Open(ts.Getenv("HOME"))
	ts.Check(err)
	server.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return root.Certificate(hello.ServerName) }}
	server.StartTLS()
	roots := filepath.Join(ts.Getenv("HOME"), "roots.pem")
	ts.Check(os.WriteFile(roots, root.PEM(), 0o644))
	ts.Setenv("SSL_CERT_FILE", roots)
}

// route SANDBOX NAME sends all of the guest's curl to the address that NAME resolves to there.
// Tests use names under localhost, for which nothing leaves the machine, and curl would not look those up.
func route(ts *testscript.TestScript, args []string) {
	const script = `set -- $(getent hosts "$0") && [ $# -gt 0 ] && echo "--connect-to ::$1:" >~/.curlrc`
	ts.Check(ts.Exec("acq", "exec", args[0], "--", "sh", "-c", script, args[1]))
}

// crash kills the script's supervisors as a power cut would, and waits until their guests are gone.
func crash(ts *testscript.TestScript, _ []string) {
	locks, err := filepath.Glob(ts.Getenv("DATA") + "/*/instances/*/pid")
	ts.Check(err)
	for _, path := range locks {
		lock, err := os.Open(path)
		ts.Check(err)
		holder := syscall.Flock_t{Type: syscall.F_WRLCK}
		ts.Check(syscall.FcntlFlock(lock.Fd(), syscall.F_GETLK, &holder))
		if holder.Type != syscall.F_UNLCK {
			ts.Check(syscall.Kill(int(holder.Pid), syscall.SIGKILL))
		}
		ts.Check(errors.Join(lock.Close(), supervisor.Stop(context.Background(), supervisor.Dir(filepath.Dir(path)))))
	}
}

package conformance

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"

	"acq/drivers"
	"acq/kits"
)

func execPassesStreamsAndStatus(g *guest) {
	g.create()
	var stderr bytes.Buffer
	got := g.exec(`read -r line; echo "$line $NAME $PWD"; echo aside >&2; exit 7`,
		drivers.Command{Stdin: strings.NewReader("in\n"), Stderr: &stderr, Env: map[string]string{"NAME": "a 'b' $c"}, Dir: "/tmp"})
	g.same("output", got, "7 in a 'b' $c /tmp")
	g.same("errors", stderr.String(), "aside\n")
	g.same("merged", g.exec("for i in 1 2 3; do printf o$i; printf e$i >&2; done", drivers.Command{Merged: true}), "0 o1e1o2e2o3e3")
	g.same("bytes", g.exec("", drivers.Command{Argv: []string{"printf", "[%s]", "caf\xe9", "", "a\n'b'\n"}}), "0 [caf\xe9][][a\n'b'\n]")
	g.expect("kill -KILL $$", "137")
	g.expect("kill -TERM $$", "143")
	g.expect("kill -KILL 0", "137")
	g.expect("exit 137", "137")
	g.expect("cat; test -t 1", "1")
	g.expect("sleep 1000 >/dev/null 2>&1 & echo detached >/dev/stdout", "0 detached")
	g.same("a missing program", g.exec("", drivers.Command{Argv: []string{"no-such-program"}}), "127")
	g.same("a file that cannot be run", g.exec("", drivers.Command{Argv: []string{"/etc/passwd"}}), "126")
}

func execMovesBytesExactly(g *guest) {
	g.create()
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(sent)
	var received bytes.Buffer
	g.same("status", g.exec("cat", drivers.Command{Stdin: bytes.NewReader(sent), Stdout: &received}), "0")
	if !bytes.Equal(sent, received.Bytes()) {
		g.Errorf("%d bytes came back changed, as %d", len(sent), received.Len())
	}
}

func execHasBothUsers(g *guest) {
	g.create()
	const script = "echo $(id -un) $HOME $PWD"
	g.expect(script, "0 agent /home/agent /home/agent")
	g.same("root", g.exec(script, drivers.Command{User: kits.Root}), "0 root /root /root")
	g.expect("sudo id -u", "0 0")
}

// interact runs a script, and calls act once that has printed its first line. It returns the rest, and then the status.
func (g *guest) interact(ctx context.Context, script string, command drivers.Command, act func()) (string, error) {
	reader, writer := io.Pipe()
	command.Argv, command.User, command.Stdout = []string{"/bin/sh", "-c", script}, kits.Agent, writer
	go func() {
		status, err := g.driver.Exec(ctx, g.ref, command)
		fmt.Fprint(writer, status)
		writer.CloseWithError(err)
	}()
	output := bufio.NewReader(reader)
	_, err := output.ReadString('\n')
	g.must(err)
	act()
	rest, err := io.ReadAll(output)
	return string(rest), err
}

func execPassesSignals(g *guest) {
	g.create()
	signals := make(chan drivers.Signal, 1)
	got, err := g.interact(g.Context(), "trap 'echo caught; exit 3' TERM; echo ready; while :; do sleep 0.1; done", drivers.Command{Signals: signals, Session: true}, func() {
		g.same("sessions", fmt.Sprint(g.observe(g.ref, drivers.Probe{}).Guest.Sessions), "1")
		signals <- drivers.SignalTerminate
	})
	g.must(err)
	g.same("after TERM", got, "caught\n3")
}

func execGivesATerminal(g *guest) {
	g.create()
	resized := make(chan drivers.WindowSize, 1)
	keys, typist := io.Pipe()
	defer typist.Close()
	got, err := g.interact(g.Context(), `[ "$(stty size)" = "24 80" ] && echo ready; until [ "$(stty size)" = "50 132" ]; do sleep 0.01; done; echo resized >&2`,
		drivers.Command{Stdin: keys, Merged: true, Terminal: &drivers.Terminal{Size: drivers.WindowSize{Rows: 24, Columns: 80}, Resized: resized}},
		func() { resized <- drivers.WindowSize{Rows: 50, Columns: 132} })
	g.must(err)
	g.same("after a resize", got, "resized\r\n0")

	keys, typist = io.Pipe()
	defer typist.Close()
	got, err = g.interact(g.Context(), "stty -echo; echo ready; exec sleep 1000", drivers.Command{Stdin: keys, Terminal: &drivers.Terminal{}},
		func() { fmt.Fprint(typist, "\x03") })
	g.must(err)
	g.same("after Ctrl-C", got, "130")

	got, err = g.interact(g.Context(), "trap '' HUP; sleep 1000 & echo ready; exit 4", drivers.Command{Terminal: &drivers.Terminal{}}, func() {})
	g.must(err)
	g.same("with a job that holds the terminal", got, "4")
}

func execEndsWithItsContext(g *guest) {
	g.create()
	ctx, cancel := context.WithCancel(g.Context())
	defer cancel()
	if _, err := g.interact(ctx, "echo $$ >/tmp/pid; echo ready; exec sleep 1000", drivers.Command{}, cancel); !errors.Is(err, context.Canceled) {
		g.Errorf("got %v, want the context's error", err)
	}
	g.expect(`for i in $(seq 100); do kill -0 "$(cat /tmp/pid)" || exit 0; sleep 0.1; done; exit 1`, "0")
}

func execEndsWhenItsOutputFails(g *guest) {
	g.create()
	reader, output := io.Pipe()
	full := errors.New("the disk is full")
	reader.CloseWithError(full)
	if _, err := g.driver.Exec(g.Context(), g.ref, drivers.Command{Argv: []string{"yes"}, User: kits.Agent, Stdout: output}); !errors.Is(err, full) {
		g.Errorf("got %v, want the writer's error", err)
	}
}

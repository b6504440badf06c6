package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"acq/apply"
	"acq/drivers"
	"acq/kits"
)

type sessionFlags struct{ user, workdir string }

func addSessionFlags(command *cobra.Command) *sessionFlags {
	flags := &sessionFlags{}
	command.Flags().StringVarP(&flags.user, "user", "u", string(kits.Agent), "run as `USER`, agent or root")
	command.Flags().StringVarP(&flags.workdir, "workdir", "w", "", "start in `DIR`, and not in the first workspace")
	return flags
}

func (a *app) execCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "exec NAME -- COMMAND…", Short: "Run a command in a sandbox, starting it if need be",
		Example: "  acq exec dev -- make test\n  acq exec dev --user root -- id", ValidArgsFunction: a.completeName,
	}
	flags := addSessionFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if dash := command.ArgsLenAtDash(); len(args) < 2 || dash == 0 {
			return usagef("exec takes a sandbox's name, then --, then a command")
		}
		return a.session(command.Context(), label(args[0]), args[1:], flags)
	}
	return command
}

func (a *app) shellCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "shell NAME", Short: "Open a shell in a sandbox, starting it if need be", Example: "  acq shell dev",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeName,
	}
	flags := addSessionFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.session(command.Context(), label(args[0]), launch(nil, nil), flags)
	}
	return command
}

func (f *sessionFlags) check() error {
	user, err := kits.ParseUser(f.user)
	if f.user = string(user); err == nil && f.workdir != "" {
		f.workdir, err = kits.GuestDir(f.workdir)
	}
	if err != nil {
		return usageError{err}
	}
	return nil
}

func (a *app) session(ctx context.Context, name string, argv []string, flags *sessionFlags) error {
	if err := flags.check(); err != nil {
		return err
	}
	engine, dir, err := a.locate(name)
	if err != nil {
		return err
	}
	return a.sessionIn(ctx, engine, dir, name, argv, flags)
}

// sessionIn runs a person's command with acq's own streams, terminal and signals.
func (a *app) sessionIn(ctx context.Context, engine *apply.Engine, dir, name string, argv []string, flags *sessionFlags) error {
	return engine.Ready(ctx, dir, name, func() error {
		command := drivers.Command{Argv: argv, User: kits.User(flags.user), Dir: flags.workdir, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Session: true}
		command.Merged = sameFile(os.Stdout, os.Stderr)
		detach, err := a.attach(&command)
		if err != nil {
			return err
		}
		status, err := engine.Exec(ctx, dir, name, command)
		detach()
		if status == 128+int(drivers.SignalInterrupt) && command.Terminal != nil {
			signal.Reset(os.Interrupt)
			dieOfInterrupt() // A shell leaves a loop only if its command died of the Ctrl-C.
		}
		if err == nil && status != 0 {
			return exitStatus(status)
		}
		return err
	})
}

func sameFile(a, b *os.File) bool {
	first, _ := a.Stat()
	second, _ := b.Stat()
	return os.SameFile(first, second)
}

// attach gives a command acq's signals and, if acq has one, its terminal.
func (a *app) attach(command *drivers.Command) (detach func(), err error) {
	restore := func() {}
	resized := make(chan drivers.WindowSize)
	switch {
	case !isTerminal(os.Stdin):
	case !inForeground(os.Stdin):
		command.Stdin = nil // Reading would suspend acq.
	case isTerminal(os.Stdout):
		modes, err := term.MakeRaw(int(os.Stdin.Fd()))
		if err != nil {
			return nil, err
		}
		restore = func() { _ = term.Restore(int(os.Stdin.Fd()), modes) }
		command.Terminal, command.Env = &drivers.Terminal{Size: windowSize(), Resized: resized}, map[string]string{}
		for _, name := range []string{"TERM", "COLORTERM"} {
			if value := a.getenv(name); value != "" {
				command.Env[name] = value
			}
		}
	}
	received, relayed, ended := make(chan os.Signal, 8), make(chan drivers.Signal), make(chan struct{})
	command.Signals = relayed
	numbers := guestSignals()
	for host := range numbers {
		if !signal.Ignored(host) && (numbers[host] != resize || command.Terminal != nil) {
			signal.Notify(received, host)
		}
	}
	go relaySignals(received, numbers, relayed, resized, ended)
	return func() {
		go signal.Stop(received) // It takes a thread's turn for each signal, and acq is usually about to end.
		close(ended)
		restore()
	}, nil
}

// resize stands for the signal that a terminal's size has changed.
const resize drivers.Signal = 0

func relaySignals(received <-chan os.Signal, numbers map[os.Signal]drivers.Signal,
	signals chan<- drivers.Signal, sizes chan<- drivers.WindowSize, ended <-chan struct{},
) {
	for {
		var number drivers.Signal
		select {
		case host := <-received:
			number = numbers[host]
		case <-ended:
			return
		}
		// Of these two, the one that is nil is never ready.
		toSignals, toSizes := signals, sizes
		if number == resize {
			toSignals = nil
		} else {
			toSizes = nil
		}
		select {
		case toSignals <- number:
		case toSizes <- windowSize():
		case <-ended:
		}
	}
}

func windowSize() drivers.WindowSize {
	columns, rows := terminalSize(os.Stdout)
	return drivers.WindowSize{Rows: uint16(rows), Columns: uint16(columns)}
}

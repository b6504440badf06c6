package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"acq/cmd/view"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func terminalSize(file *os.File) (columns, rows int) {
	if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
		return columns, rows
	}
	return 80, 24
}

func (a *app) color(file *os.File) view.Color {
	return view.Color(a.getenv("NO_COLOR") == "" && a.getenv("TERM") != "dumb" && isTerminal(file))
}

func (a *app) canPrompt() bool {
	return !a.settings.NoPrompt() && isTerminal(os.Stdin) && isTerminal(os.Stderr)
}

var errDeclined = errors.New("cancelled; nothing was changed")

// confirm asks a question that only "yes" or "y" answers.
func confirm(question string) error {
	if !ask(question, false) {
		return errDeclined
	}
	return nil
}

// ask takes an empty line for the usual answer.
func ask(question string, usual bool) bool {
	fmt.Fprintf(os.Stderr, "%s %s ", question, map[bool]string{false: "[y/N]", true: "[Y/n]"}[usual])
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr) // Ctrl-D ends no line.
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "" && usual || slices.Contains([]string{"y", "yes"}, answer)
}

// interruptible returns a context that the first Ctrl-C ends. The second ends acq.
func (a *app) interruptible(parent context.Context) (context.Context, func()) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	quiet := context.AfterFunc(ctx, func() {
		stop()
		a.progress.Say("Stopping after the present step. Interrupt again to stop at once.")
	})
	return ctx, func() {
		quiet()
		stop()
	}
}

package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"acq/cmd/transfer"
	"acq/cmd/view"
	"acq/drivers"
	"acq/kits"
	"acq/kits/program"
)

// splitGuestPath splits NAME:PATH. A host path with a colon is written with a slash before it, as in ./a:b.
func splitGuestPath(argument string) (sandbox, path string) {
	sandbox, path, found := strings.Cut(argument, ":")
	if !found || sandbox == "" || strings.ContainsAny(sandbox, `/\`) || filepath.VolumeName(argument) != "" {
		return "", argument
	}
	if rest, inHome := strings.CutPrefix(path+"/", "~/"); inHome {
		return sandbox, strings.TrimSuffix(kits.AgentHome+"/"+rest, "/")
	}
	if !strings.HasPrefix(path, "/") {
		path = "./" + path
	}
	return sandbox, path
}

func (a *app) cpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cp SOURCE DESTINATION", Short: "Copy a file or folder into or out of a sandbox",
		Example: "  acq cp notes.md dev:/home/agent/\n  acq cp dev:/home/agent/out ./out", Args: cobra.ExactArgs(2), ValidArgsFunction: a.completeCopy,
		RunE: func(command *cobra.Command, args []string) error {
			from, source := splitGuestPath(args[0])
			to, destination := splitGuestPath(args[1])
			if (from == "") == (to == "") {
				return usagef("exactly one of the two paths must be in a sandbox, written as NAME:PATH")
			}
			name := from + to
			engine, dir, err := a.locate(name)
			if err != nil {
				return err
			}
			run := func(argv []string, stdin io.Reader, stdout io.Writer) error {
				messages := &view.CleanWriter{To: os.Stderr}
				defer messages.Close()
				return engine.Ready(command.Context(), dir, name, func() error {
					status, err := engine.Exec(command.Context(), dir, name, drivers.Command{
						Argv: argv, User: kits.Agent, Env: map[string]string{"PATH": program.SystemPath}, Stdin: stdin, Stdout: stdout, Stderr: messages,
					})
					if err == nil && status != 0 {
						return fmt.Errorf("the copy failed in sandbox.%s", name)
					}
					return err
				})
			}
			if from != "" {
				return transfer.FromGuest(run, source, destination)
			}
			return transfer.ToGuest(run, source, destination)
		},
	}
}

// Acq keeps coding-agent sandboxes equal to a file in the repository.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"acq/cmd/view"
	"acq/spec/project"
	"acq/state"
)

const version = "0.2.0"

func main() {
	runHelper()
	go state.Prepare() // Nearly every command reads a record, once its command line is parsed.
	os.Exit(run(os.Args[1:]))
}

// An exitStatus ends acq with that status, and nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// A usageError is a wrong command line that only a command itself can tell.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func run(args []string) int {
	a := newApp(os.Environ())
	root := a.commandFor(args)
	root.SetArgs(args)
	command, err := root.ExecuteContextC(context.Background())
	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	}
	a.report(err)
	if a.started && !errors.As(err, new(usageError)) {
		return 1
	}
	fmt.Fprintf(os.Stderr, "Run `%s --help` for usage.\n", command.CommandPath())
	if command.Name() == "plan" {
		return 1 // There, 2 means that changes are pending.
	}
	return 2
}

func (a *app) report(err error) {
	var diagnostics *project.Diagnostics
	var several *multierror.Error
	color := a.color(os.Stderr)
	switch {
	case errors.As(err, &several):
		for _, one := range several.Errors {
			view.Error(os.Stderr, color, one)
		}
	case errors.As(err, &diagnostics):
		columns, _ := terminalSize(os.Stderr)
		fmt.Fprint(os.Stderr, diagnostics.Render(bool(color), columns))
	case errors.Is(err, project.ErrNotFound):
		view.Error(os.Stderr, color, fmt.Errorf("%w; `acq init` writes one", err))
	default:
		view.Error(os.Stderr, color, err)
	}
}

// commandFor spares exec, which scripts run in loops, the making of all other commands.
func (a *app) commandFor(args []string) *cobra.Command {
	if len(args) == 0 || args[0] != "exec" {
		return a.rootCommand()
	}
	root := a.bareRoot()
	root.AddCommand(a.execCommand())
	return root
}

func (a *app) bareRoot() *cobra.Command {
	var dir string
	var wantsVersion bool
	root := &cobra.Command{
		Use:           "acq",
		Short:         "Keep coding-agent sandboxes equal to sandbox.hcl",
		Example:       "  acq run claude .\n\n  acq init\n  acq apply\n  acq shell dev",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			a.started = true
			if dir != "" {
				return os.Chdir(dir)
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			if wantsVersion {
				return printVersion(command, nil)
			}
			return needsSubcommand(command, args)
		},
	}
	// Cobra's own flag needs a template for this wording, and a template keeps every unused method in the binary.
	root.Flags().BoolVarP(&wantsVersion, "version", "v", false, "version for acq")
	root.PersistentFlags().StringVarP(&dir, "chdir", "C", "", "change to `DIR` first")
	root.PersistentFlags().StringVar(&a.backend, "backend", "", "use this `DRIVER`, whatever the file says")
	root.PersistentFlags().StringVar(&a.backend, "driver", "", "the same as --backend `DRIVER`")
	return root
}

func (a *app) rootCommand() *cobra.Command {
	root := a.bareRoot()
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Reconcile:", []*cobra.Command{
			a.initCommand(), a.validateCommand(), a.fmtCommand(), a.lockCommand(),
			a.planCommand(), a.applyCommand(), a.destroyCommand(), a.trustCommand(), a.importCommand(), a.forgetCommand(), a.pruneCommand(),
		}},
		{"CI:", a.ciCommands()},
		{"Use:", append([]*cobra.Command{
			a.runCommand(), a.createCommand(), a.rmCommand(),
			a.execCommand(), a.shellCommand(), a.cpCommand(), a.lsCommand(), a.portsCommand(), a.logsCommand(), a.policyCommand(),
		}, a.powerCommands()...)},
		{"Keep:", []*cobra.Command{a.snapshotCommand(), a.snapshotsCommand(), a.restoreCommand(), a.recreateCommand()}},
		{"Set up:", append(a.settingCommands(),
			a.secretCommand(), a.githubScopeCommand(), a.rotateKeyCommand(), a.kitCommand(), a.doctorCommand(), versionCommand(),
			refusedCommand("uninstall", "delete your sandboxes with `acq rm`, your keys with `acq secret rm`, and then this one file"),
		)},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.SetCompletionCommandGroupID("Set up:")
	root.SetHelpCommandGroupID("Set up:")
	return root
}

func needsSubcommand(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usagef("unknown command %q for %q", args[0], command.CommandPath())
	}
	fmt.Fprint(os.Stderr, command.UsageString())
	return exitStatus(2)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print acq's version", Example: "  acq version", Args: cobra.NoArgs,
		RunE: printVersion,
	}
}

func printVersion(*cobra.Command, []string) error {
	_, err := fmt.Println("acq", version)
	return err
}

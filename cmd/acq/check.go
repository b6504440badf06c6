package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"acq/cmd/view"
	"acq/drivers/msb"
	"acq/drivers/sbx"
	"acq/spec/check"
	"acq/spec/project"
	"acq/spec/reach"
)

// ciCommands need no backend, state or secret.
func (a *app) ciCommands() []*cobra.Command { return []*cobra.Command{a.checkCommand()} }

// isVM goes by name, since a runner has no backend to ask. A driver that is not listed counts as sharing the kernel.
func isVM(driver string) bool { return driver == msb.Name || driver == sbx.Name }

func (a *app) driverNames() (names []string) {
	for _, backend := range a.backends(folders{}, nil) {
		names = append(names, backend.Name)
	}
	return names
}

func (a *app) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "check", Short: "Check the file and its pins, and show what a change lets agents reach", Args: cobra.NoArgs,
		Example: "  acq check\n  acq check --base origin/main --fail-on-widen --format github\n  acq check --outdated",
	}
	options := check.Options{Comparer: reach.Comparer{IsVM: isVM}}
	flags := command.Flags()
	flags.StringVar(&options.Base, "base", "", "compare each sandbox's reach with the git revision `REF`")
	flags.BoolVar(&options.FailOnWiden, "fail-on-widen", false, "exit with 1 if a sandbox reaches more than at --base")
	flags.BoolVar(&options.Outdated, "outdated", false, "ask the pins' sources, and list the pins that could move")
	format := flags.String("format", "text", "print as `FORMAT`: text, json, markdown or github")
	completeFlag(command, "format", completeWords("text", "json", "markdown", "github"))
	asJSON := addJSONFlag(command)
	command.MarkFlagsMutuallyExclusive("format", "json")
	file := a.addFileFlags(command, false)
	flags.Lookup("locked").Hidden = true // A check always is.

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if *asJSON {
			*format = "json"
		}
		write := map[string]func(view.Check, io.Writer) error{
			"text": func(report view.Check, w io.Writer) error { return report.Text(w, a.color(os.Stdout)) },
			"json": view.Check.JSON, "markdown": view.Check.Markdown, "github": view.Check.GitHub,
		}[*format]
		switch {
		case write == nil:
			return usagef("--format takes text, json, markdown or github, and got %q", *format)
		case options.Base == "" && (options.FailOnWiden || flags.Changed("base")):
			return usagef("--base needs a git revision to compare with, such as origin/main, and --fail-on-widen needs --base")
		}
		if options.Project, err = a.checkOptions(file); err != nil {
			return err
		}
		options.Drivers = a.driverNames()
		report, err := check.Run(command.Context(), options)
		if err == nil {
			err = write(view.Check{Report: report}, os.Stdout)
		}
		if err != nil || report.Passed() {
			return err
		}
		if options.FailOnWiden && report.Widened() > 0 && *format == "text" {
			fmt.Fprintln(os.Stderr, "Take back the lines marked +. If they are meant, have a reviewer approve them,\nand check this change without --fail-on-widen.")
		}
		if *format == "json" || *format == "markdown" {
			fmt.Fprintln(os.Stderr, view.Check{Report: report}.Verdict()) // The report has most likely gone to a file.
		}
		return exitStatus(1)
	}
	return command
}

// checkOptions does without an engine and a home folder.
func (a *app) checkOptions(flags *fileFlags) (options project.Options, err error) {
	options = project.Options{
		Version: version, Environ: a.environ, Progress: a.progress.Say,
		Reserved: []string{"~/.local/state/acq", "~/.local/share/acq", "~/.config/acq", "~/.cache/acq"},
	}
	if options.Vars, err = flags.values(); err != nil {
		return options, err
	}
	if dirs, _ := a.folders(); filepath.IsAbs(dirs.cache) {
		options.CacheDir = dirs.cache
	}
	if options.CatalogCommit, err = a.settings.CatalogCommit(); err != nil {
		return options, err
	}
	options.Dir, err = project.Find(".")
	return options, err
}

func (f *fileFlags) values() (map[string]string, error) {
	values := map[string]string{}
	for _, assignment := range f.vars {
		name, value, valid := strings.Cut(assignment, "=")
		if !valid {
			return nil, usagef("--var takes NAME=VALUE, and got %q", assignment)
		}
		values[name] = value
	}
	return values, nil
}

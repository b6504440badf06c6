package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"
)

const helpColumns = 80

// addHelp replaces cobra's layout, which wraps nothing, and has its own two commands behave as acq's do.
func addHelp(root *cobra.Command) {
	root.SetUsageFunc(func(command *cobra.Command) error {
		writeUsage(command.OutOrStderr(), command)
		return nil
	})
	root.SetHelpFunc(func(command *cobra.Command, _ []string) {
		fmt.Fprintf(command.OutOrStdout(), "%s\n\n", wordwrap.WrapString(command.Short, helpColumns))
		writeUsage(command.OutOrStdout(), command)
	})
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Use, command.Short, command.Long, command.Example = "help [COMMAND]", "Show a command's flags and examples", "", "  acq help secret set"
			command.Run, command.RunE = nil, showHelp
		case "completion":
			describeCompletion(command)
		}
	}
}

func showHelp(help *cobra.Command, args []string) error {
	command, rest, err := help.Root().Find(args)
	if err == nil && len(rest) > 0 && command.HasSubCommands() {
		return usageError{unknownCommand(command, rest[0])}
	} else if err != nil {
		return err
	}
	command.InitDefaultHelpFlag()
	return command.Help()
}

func describeCompletion(command *cobra.Command) {
	command.Short, command.Long, command.RunE = "Print a shell's completion script", "", needsSubcommand
	for _, shell := range command.Commands() {
		shell.Short, shell.Long = "Print the script for "+shell.Name(), ""
		shell.Example = "  " + map[string]string{
			"bash":       "source <(acq completion bash)",
			"zsh":        `acq completion zsh > "${fpath[1]}/_acq"`,
			"fish":       "acq completion fish > ~/.config/fish/completions/acq.fish",
			"powershell": "acq completion powershell | Out-String | Invoke-Expression",
		}[shell.Name()]
	}
}

// synopsis is a command's path and arguments.
func synopsis(command *cobra.Command) string {
	if command.HasSubCommands() {
		return command.CommandPath() + " COMMAND"
	}
	return command.CommandPath() + strings.TrimPrefix(command.Use, command.Name())
}

// examplesOf gives a group the first example of each of its commands.
func examplesOf(command *cobra.Command) string {
	if command.Example != "" {
		return command.Example
	}
	var examples []string
	for _, below := range command.Commands() {
		if first, _, _ := strings.Cut(below.Example, "\n"); first != "" {
			examples = append(examples, first)
		}
	}
	return strings.Join(examples, "\n")
}

func writeUsage(w io.Writer, command *cobra.Command) {
	fmt.Fprintf(w, "Usage:\n  %s [flags]\n", synopsis(command))
	section := func(title, text string) {
		if text != "" {
			fmt.Fprintf(w, "\n%s\n%s\n", title, strings.TrimRight(text, " \n"))
		}
	}
	if len(command.Aliases) > 0 {
		section("Aliases:", "  "+command.NameAndAliases())
	}
	section("Examples:", examplesOf(command))
	for _, group := range append(command.Groups(), &cobra.Group{Title: "Commands:"}) {
		section(group.Title, listCommands(command, group.ID))
	}
	section("Flags:", command.LocalFlags().FlagUsagesWrapped(helpColumns))
	section("Global flags:", command.InheritedFlags().FlagUsagesWrapped(helpColumns))
	if command.HasSubCommands() {
		fmt.Fprintf(w, "\n`%s COMMAND --help` has each one's flags and examples.\n", command.CommandPath())
	}
}

func listCommands(parent *cobra.Command, group string) string {
	var members []*cobra.Command
	width := 0
	for _, command := range parent.Commands() {
		if command.GroupID == group && !command.Hidden {
			members, width = append(members, command), max(width, len(command.Name()))
		}
	}
	var list strings.Builder
	indent := strings.Repeat(" ", width+4)
	for _, command := range members {
		short := wordwrap.WrapString(command.Short, uint(helpColumns-len(indent)))
		fmt.Fprintf(&list, "  %-*s  %s\n", width, command.Name(), strings.ReplaceAll(short, "\n", "\n"+indent))
	}
	return list.String()
}

package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"acq/spec"
	"acq/spec/project"
)

// Completion changes nothing, asks no driver, and keeps its errors to itself.

const noFiles = cobra.ShellCompDirectiveNoFileComp

func completeFlag(command *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = command.RegisterFlagCompletionFunc(name, complete) // The flag exists.
}

func completeFrom(words func() []string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) { return words(), noFiles }
}

func completeWords(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, noFiles)
}

// completeInOrder has a function for each argument.
func completeInOrder(each ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(each) {
			return nil, noFiles
		}
		return each[len(args)](command, args, prefix)
	}
}

// completePath leaves it to the shell.
func completePath(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

// sandboxNames lists those that a command here can mean, whether or not they exist yet.
func (a *app) sandboxNames() (names []string) {
	engine, dir, err := a.openHere()
	if err != nil {
		return nil
	}
	records, _ := engine.State.All()
	for _, r := range records {
		if r.Project == dir || r.Flags != nil {
			names = append(names, r.Name)
		}
	}
	if _, options, err := a.loadOptions(&fileFlags{}); err == nil {
		for _, declared := range project.Declarations(options) {
			names = append(names, declared.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// completeNames offers each sandbox that is not an argument yet.
func (a *app) completeNames(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	_ = command.Root().PersistentPreRunE(command, args) // For -C.
	return slices.DeleteFunc(a.sandboxNames(), func(name string) bool { return slices.Contains(args, name) }), noFiles
}

// completeName is for a command whose first argument is a sandbox.
func (a *app) completeName(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return completeInOrder(a.completeNames)(command, args, prefix)
}

// completeCopy offers NAME: once its first letter is typed, and otherwise the host's files.
func (a *app) completeCopy(command *cobra.Command, _ []string, prefix string) (names []string, directive cobra.ShellCompDirective) {
	all, _ := a.completeNames(command, nil, prefix)
	for _, name := range all {
		if prefix != "" && strings.HasPrefix(name, prefix) {
			names, directive = append(names, name+":"), cobra.ShellCompDirectiveNoSpace
		}
	}
	return names, directive
}

// completeSnapshot offers those of the sandbox that is the first argument.
func (a *app) completeSnapshot(command *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 || command.Root().PersistentPreRunE(command, args) != nil {
		return nil, noFiles
	}
	if engine, dir, err := a.locate(label(args[0])); err == nil {
		all, _ := engine.State.SnapshotsOf(dir, label(args[0]))
		for _, snapshot := range all {
			names = append(names, snapshot.Name)
		}
	}
	return names, noFiles
}

// completeKit offers those of the sandbox that is the first argument.
func (a *app) completeKit(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	_ = command.Root().PersistentPreRunE(command, args) // For -C.
	if _, found, err := a.openRecord(args[0]); err == nil {
		return slices.Sorted(maps.Keys(found.Instance.Kits)), noFiles
	}
	return nil, noFiles
}

func (a *app) storedSecrets() (names []string) {
	if engine, err := a.engine(); err == nil {
		entries, _ := engine.Secrets.List()
		for _, entry := range entries {
			names = append(names, entry.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (a *app) knownSecrets() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(a.storedSecrets(), spec.BuiltinSecretNames()...))))
}

// completeSecret is for "(-g | SANDBOX) NAME".
func (a *app) completeSecret(names func() []string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if global, _ := command.Flags().GetBool("global"); global {
			return completeInOrder(completeFrom(names))(command, args, prefix)
		}
		return completeInOrder(a.completeNames, completeFrom(names))(command, args, prefix)
	}
}

// completeShared covers the flags that mean the same wherever they are, and keeps file names from a command that takes no argument.
func (a *app) completeShared(command *cobra.Command) {
	for name, complete := range map[string]cobra.CompletionFunc{
		"backend": completeFrom(a.driverNames), "driver": completeFrom(a.driverNames),
		"user": completeWords("agent", "root"), "secret": completeFrom(a.storedSecrets),
	} {
		if command.Flags().Lookup(name) != nil || command.PersistentFlags().Lookup(name) != nil {
			completeFlag(command, name, complete)
		}
	}
	if command.ValidArgsFunction == nil && command.Args(command, nil) == nil && command.Args(command, []string{""}) != nil {
		command.ValidArgsFunction = cobra.NoFileCompletions
	}
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"acq/cmd/settings"
	"acq/cmd/view"
	"acq/kits/catalog"
	"acq/kits/netrule"
	"acq/kits/suggest"
)

// settingCommands are those that read and edit config.yaml.
func (a *app) settingCommands() []*cobra.Command {
	commands := []*cobra.Command{a.backendCommand(), a.kitSourceCommand(), a.providerCredentialCommand(), a.configureCommand()}
	for _, command := range commands {
		command.PersistentPreRunE = func(command *cobra.Command, args []string) error {
			err := command.Root().PersistentPreRunE(command, args)
			_, folders := a.folders()
			return errors.Join(err, folders)
		}
	}
	return commands
}

// saved reports an edit of config.yaml, and a variable that hides it.
func (a *app) saved(err error, variable string) error {
	if err == nil {
		fmt.Printf("Saved %s.\n", view.Line(a.settings.Path))
		if a.getenv(variable) != "" {
			a.progress.Say(variable + " is set, and outranks it.")
		}
	}
	return err
}

type listedBackend struct {
	Name    string `json:"name"`
	Default bool   `json:"default"`
	Usable  bool   `json:"usable"`
	Detail  string `json:"detail"`
}

func (a *app) backendCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the drivers, and mark the one that a new sandbox gets", Example: "  acq backend list", Args: cobra.NoArgs}
	asJSON := addJSONFlag(list)
	list.RunE = func(command *cobra.Command, _ []string) error {
		engine, err := a.engine()
		chosen, configErr := a.settings.Backend()
		if err = errors.Join(err, configErr); err != nil {
			return err
		}
		chosen = cmp.Or(a.backend, chosen)
		var listed []listedBackend
		for _, backend := range engine.Backends {
			entry := listedBackend{Name: backend.Name}
			capabilities, err := capabilitiesOf(command.Context(), backend)
			if entry.Usable = err == nil; entry.Usable {
				entry.Detail, chosen = string(capabilities.Isolation), cmp.Or(chosen, backend.Name)
			} else {
				entry.Detail = err.Error()
			}
			entry.Default = chosen == backend.Name
			listed = append(listed, entry)
		}
		return view.List(os.Stdout, *asJSON, listed, []string{"NAME", "DEFAULT", "USABLE", "DETAIL"}, func(b listedBackend) []string {
			return []string{b.Name, yesNo(b.Default), yesNo(b.Usable), b.Detail}
		})
	}
	command := &cobra.Command{Use: "backend", Short: "Choose the driver for new sandboxes", RunE: needsSubcommand}
	command.AddCommand(list, &cobra.Command{
		Use: "set DRIVER", Short: "Store the default driver", Example: "  acq backend set msb", Args: cobra.ExactArgs(1),
		ValidArgsFunction: completeInOrder(completeFrom(a.driverNames)),
		RunE: func(_ *cobra.Command, args []string) error {
			names := a.driverNames()
			if !slices.Contains(names, args[0]) {
				return fmt.Errorf("this acq has no driver named %q. %s", args[0], suggest.Hint(args[0], names))
			}
			return a.saved(a.settings.Set(settings.Backend, args[0]), "ACQ_BACKEND")
		},
	}, &cobra.Command{
		Use: "unset", Short: "Go back to the first driver that is usable", Example: "  acq backend unset", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.saved(a.settings.Set(settings.Backend, ""), "ACQ_BACKEND")
		},
	})
	return command
}

func yesNo(yes bool) string { return map[bool]string{true: "yes", false: "no"}[yes] }

// listCommand is an `ls` of one setting.
func listCommand[T any](parent, short string, read func() ([]T, error), header []string, row func(T) []string) *cobra.Command {
	command := &cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: short, Example: "  acq " + parent + " ls", Args: cobra.NoArgs}
	asJSON := addJSONFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		items, err := read()
		if err != nil {
			return err
		}
		return view.List(os.Stdout, *asJSON, items, header, row)
	}
	return command
}

func (a *app) kitSourceCommand() *cobra.Command {
	var ref, dir string
	put := func(command *cobra.Command, args []string) error {
		source, err := settings.NewKitSource(args[0], ref, dir)
		if command.Name() == "add" && ref == "" {
			return usagef("say which commit, tag or branch with --ref")
		} else if err != nil {
			return err
		}
		return a.saved(a.settings.PutKitSource(source), "ACQ_KIT_SOURCES")
	}
	add := &cobra.Command{
		Use: "add REPO --ref REF [--dir DIR]", Short: "Add a repository, whose kits are then called REPO/KIT",
		Example: "  acq kit-source add github.com/team/kits --ref v2 --dir kits", Args: cobra.ExactArgs(1), RunE: put,
	}
	add.Flags().StringVar(&ref, "ref", "", "the commit, tag or branch, as `REF`")
	add.Flags().StringVar(&dir, "dir", "", "the folder `DIR` that holds its kits")
	command := &cobra.Command{Use: "kit-source", Short: "Name the repositories that your kits come from", RunE: needsSubcommand}
	command.AddCommand(add,
		&cobra.Command{Use: "rm REPO", Short: "Remove a repository", Example: "  acq kit-source rm github.com/team/kits", Args: cobra.ExactArgs(1), RunE: put},
		listCommand(command.Use, "List the repositories", a.settings.KitSources, []string{"REPOSITORY", "REF", "DIR"}, func(s settings.KitSource) []string {
			return []string{s.Repository, cmp.Or(s.Ref, "-"), cmp.Or(s.Dir, ".")}
		}))
	return command
}

func (a *app) providerCredentialCommand() *cobra.Command {
	const variable = "ACQ_PROVIDER_CREDENTIAL_BINDINGS"
	set := &cobra.Command{
		Use: "set ID VARIABLE --host HOST[,HOST]", Short: "Pin the variable and the hosts of a provider's key",
		Example: "  acq provider-credential set acme ACME_API_KEY --host api.acme.example", Args: cobra.ExactArgs(2),
	}
	hosts := set.Flags().StringSlice("host", nil, "the only `HOSTS` that may receive the key")
	set.RunE = func(_ *cobra.Command, args []string) error {
		binding, err := settings.NewBinding(args[0], args[1], *hosts)
		if len(*hosts) == 0 {
			return usagef("say with --host where the key may go")
		} else if err != nil {
			return err
		}
		return a.saved(a.settings.PutProviderBinding(binding), variable)
	}
	command := &cobra.Command{Use: "provider-credential", Short: "Say where a model provider's key may go", RunE: needsSubcommand}
	command.AddCommand(set,
		&cobra.Command{
			Use: "rm ID", Short: "Remove a provider's pin", Example: "  acq provider-credential rm acme", Args: cobra.ExactArgs(1),
			RunE: func(_ *cobra.Command, args []string) error {
				return a.saved(a.settings.PutProviderBinding(settings.Binding{ID: args[0]}), variable)
			},
		},
		listCommand(command.Use, "List the pins", a.settings.ProviderBindings, []string{"ID", "ENV", "HOSTS"}, func(b settings.Binding) []string {
			return []string{b.ID, b.Env, cmp.Or(netrule.Join(b.Hosts), "-")}
		}))
	return command
}

func (a *app) configureCommand() *cobra.Command {
	return &cobra.Command{
		Use: "configure", Short: "Choose the kits that `acq run` adds; without a terminal, print config.yaml's settings", Example: "  acq configure", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if a.canPrompt() {
				if err := a.pickSettings(); err != nil {
					return err
				}
			}
			a.progress.Say("# " + a.settings.Path)
			for _, key := range settings.Keys() {
				value, err := a.settings.Get(key)
				if err != nil {
					return err
				}
				fmt.Println(strings.TrimSpace(fmt.Sprintf("%s: %s", key, view.Line(value))))
			}
			return nil
		},
	}
}

// pickSettings stores nothing until every question is answered.
func (a *app) pickSettings() error {
	stored, err := a.settings.Get(settings.ExtraKits)
	scopes, scopeErr := a.settings.ScopeGitHubToken()
	if err = errors.Join(err, scopeErr); err != nil {
		return err
	}
	extra := strings.Fields(stored)
	for _, kit := range catalog.Kits() {
		if kit.Role != "opt-in" {
			continue
		}
		had := slices.Contains(extra, kit.Name)
		if wanted := ask(fmt.Sprintf("Add %s, which %s, to new sandboxes?", kit.Name, kit.Purpose), had); wanted && !had {
			extra = append(extra, kit.Name)
		} else if !wanted {
			extra = slices.DeleteFunc(extra, func(name string) bool { return name == kit.Name })
		}
	}
	scopes = ask("Offer each new sandbox a GitHub token of its own?", scopes)
	return errors.Join(a.settings.Set(settings.ExtraKits, strings.Join(extra, " ")), a.settings.Set(settings.ScopeGitHubToken, yesNo(scopes)))
}

// refusedCommand answers one of the bash tool's verbs that acq does not have.
func refusedCommand(name, instead string) *cobra.Command {
	return &cobra.Command{
		Use: name, Hidden: true, DisableFlagParsing: true,
		RunE: func(command *cobra.Command, _ []string) error {
			return fmt.Errorf("there is no `%s`; %s", command.CommandPath(), instead)
		},
	}
}

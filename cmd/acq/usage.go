package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"acq/kits/suggest"
	"acq/spec/project"
)

// guide gives every command its help, its completions, and errors that say what to type instead of cobra's own.
func (a *app) guide(root *cobra.Command) *cobra.Command {
	addHelp(root)
	root.SetFlagErrorFunc(explainFlag)
	eachCommand(root, func(command *cobra.Command) { command.Args = explainArguments(command.Args) })
	prepare := root.PersistentPreRunE
	root.PersistentPreRunE = func(command *cobra.Command, args []string) error {
		if command.Name() == cobra.ShellCompRequestCmd {
			eachCommand(root, a.completeShared) // No other command pays for it.
		}
		return prepare(command, args)
	}
	return root
}

func eachCommand(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, below := range command.Commands() {
		if !below.Hidden {
			eachCommand(below, visit)
		}
	}
}

func explainArguments(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case command.HasSubCommands() && len(args) > 0:
			return unknownCommand(command, args[0])
		case check == nil || check(command, args) == nil:
			return conflictingFlags(command)
		case check(command, nil) == nil && command.Flags().Lookup("target") != nil:
			return fmt.Errorf("too many arguments; `%s --target NAME` works on one sandbox", command.CommandPath())
		}
		// The arguments are not repeated, since one may be a secret.
		amount := "few"
		for n := range args {
			if check(command, args[:n]) == nil {
				amount = "many"
			}
		}
		example, _, _ := strings.Cut(strings.TrimSpace(command.Example), "\n")
		return fmt.Errorf("too %s arguments for `%s`, as in `%s`", amount, synopsis(command), example)
	}
}

func conflictingFlags(command *cobra.Command) error {
	err := command.ValidateFlagGroups()
	if err != nil {
		if given := regexp.MustCompile(`\[(\S+) ([^] ]+)[^]]*\] were all set`).FindStringSubmatch(err.Error()); given != nil {
			return fmt.Errorf("--%s and --%s do not go together; leave one out", given[1], given[2])
		}
	}
	return err
}

func unknownCommand(parent *cobra.Command, word string) error {
	// What other tools call them.
	synonyms := map[string]string{
		"up": "apply", "down": "destroy", "diff": "plan", "new": "init", "ssh": "shell", "attach": "shell", "enter": "shell", "copy": "cp",
		"list": "ls", "ps": "ls", "status": "ls", "show": "ls", "add": "set", "delete": "rm", "remove": "rm", "unset": "rm", "login": "secret",
	}
	var names []string
	for _, command := range parent.Commands() {
		if !command.Hidden {
			names = append(names, command.Name())
		}
	}
	meant, _ := suggest.Nearest(word, names)
	if slices.Contains(names, synonyms[word]) {
		meant = synonyms[word]
	} else if !parent.HasParent() && slices.Contains(project.AgentNames(), word) {
		meant = "run " + word + " ."
	}
	problem := fmt.Sprintf("unknown command %q for %q", word, parent.CommandPath())
	if meant != "" {
		return fmt.Errorf("%s. Did you mean `%s %s`?", problem, parent.CommandPath(), meant)
	}
	return errors.New(strings.TrimSuffix(problem+". "+suggest.Hint(word, names), ". "))
}

func explainFlag(command *cobra.Command, err error) error {
	before := command.Flags().Args()
	if command.HasSubCommands() && len(before) > 0 {
		return unknownCommand(command, before[0])
	}
	if invalid, is := errors.AsType[*pflag.InvalidValueError](err); is && strings.Contains(invalid.GetFlag().Value.Type(), "int") {
		return fmt.Errorf("--%s takes a whole number, and got %q", invalid.GetFlag().Name, invalid.GetValue())
	}
	unknown, is := errors.AsType[*pflag.NotExistError](err)
	if !is {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, flag.Name)
		}
	})
	// A long flag with one dash is read as many short ones.
	word, dashes := unknown.GetSpecifiedName(), "--"
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		word, dashes = letters, "-"
	}
	word, _, _ = strings.Cut(word, "=")
	meant, _ := suggest.Nearest(word, names)
	if (word == "y" || word == "yes") && slices.Contains(names, "auto-approve") {
		meant = "auto-approve"
	}
	switch passesOn := strings.Contains(command.Use, "-- "); {
	case meant != "" && (!passesOn || len(word) > 3):
		return fmt.Errorf("unknown flag %s%s. Did you mean --%s?", dashes, word, meant)
	case passesOn:
		return fmt.Errorf("unknown flag %s%s; what is for the program in the sandbox goes after --, as in `%s`", dashes, word, synopsis(command))
	}
	return fmt.Errorf("unknown flag %s%s", dashes, word)
}

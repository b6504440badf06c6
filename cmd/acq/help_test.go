package main

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

func commandTree() *cobra.Command {
	a := newApp(nil)
	return a.guide(a.rootCommand())
}

// accept goes as far as a command line goes before anything is done.
func accept(line string) (*cobra.Command, error) {
	command, rest, err := commandTree().Find(strings.Fields(line)[1:])
	if err != nil {
		return nil, err
	}
	if err := command.ParseFlags(rest); err != nil {
		return nil, command.FlagErrorFunc()(command, err)
	}
	return command, command.ValidateArgs(command.Flags().Args())
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	eachCommand(commandTree(), func(command *cobra.Command) {
		shown := false
		for _, example := range regexp.MustCompile(`\bacq [^|<>)\n]*`).FindAllString(examplesOf(command), -1) {
			found, err := accept(example)
			if err != nil {
				t.Errorf("%s: %v", example, err)
				continue
			}
			shown = shown || strings.HasPrefix(found.CommandPath()+" ", command.CommandPath()+" ")
		}
		if !shown {
			t.Errorf("%s has no example of itself", command.CommandPath())
		}
	})
}

func TestHelpFitsEightyColumns(t *testing.T) {
	eachCommand(commandTree(), func(command *cobra.Command) {
		var help strings.Builder
		command.SetOut(&help)
		if err := command.Help(); err != nil || !strings.Contains(help.String(), "\nExamples:\n") {
			t.Errorf("%s: %v\n%s", command.CommandPath(), err, &help)
		}
		for line := range strings.SplitSeq(help.String(), "\n") {
			if utf8.RuneCountInString(line) > 80 {
				t.Errorf("%s: %s", command.CommandPath(), line)
			}
		}
	})
}

func TestWhatTakesASandboxCompletesIt(t *testing.T) {
	takesOne := regexp.MustCompile(`^\S+ [^-]*\b(NAME|SANDBOX)\b|\| SANDBOX`)
	eachCommand(commandTree(), func(command *cobra.Command) {
		if takesOne.MatchString(command.Use) && command.ValidArgsFunction == nil {
			t.Errorf("%s completes no argument", command.CommandPath())
		}
	})
}

func TestAWrongCommandLineSaysWhatToType(t *testing.T) {
	for line, want := range map[string]string{
		"acq aply":                      "Did you mean `acq apply`?",
		"acq aply --auto-approve":       "Did you mean `acq apply`?",
		"acq up":                        "Did you mean `acq apply`?",
		"acq claude":                    "Did you mean `acq run claude .`?",
		"acq secret add -g github":      "Did you mean `acq secret set`?",
		"acq policy everything":         "Choose from: check, log, ls, suggest.",
		"acq completion bsh":            "Did you mean `acq completion bash`?",
		"acq apply --auto-aprove":       "unknown flag --auto-aprove. Did you mean --auto-approve?",
		"acq apply -auto-approve":       "unknown flag -auto-approve. Did you mean --auto-approve?",
		"acq apply -y":                  "Did you mean --auto-approve?",
		"acq apply --parallelism many":  `--parallelism takes a whole number, and got "many"`,
		"acq check --json --format=txt": "--format and --json do not go together",
		"acq exec dev ls -l":            "goes after --",
		"acq run claude . --resume":     "goes after --",
		"acq shell":                     "too few arguments for `acq shell NAME`, as in `acq shell dev`",
		"acq shell dev bash":            "too many arguments for `acq shell NAME`",
		"acq destroy dev":               "`acq destroy --target NAME`",
	} {
		if _, err := accept(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

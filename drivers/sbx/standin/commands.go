//go:build linux

package standin

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// A call is one command line, parsed.
type call struct {
	*cobra.Command
	args []string
}

func (c call) text(flag string) string {
	if values := c.list(flag); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (c call) list(flag string) []string {
	values, _ := c.Flags().GetStringArray(flag)
	return values
}

func (c call) has(flag string) bool { return c.Flags().Changed(flag) }

// needs fails without a flag, in place of the table or the prompt that sbx would show.
func (c call) needs(flag string) error {
	if !c.has(flag) {
		return fmt.Errorf("the stand-in needs --%s here", flag)
	}
	return nil
}

// serve knows a part of what Docker documents. A flag that ends in "=" takes a value.
func serve(args []string) error {
	log, err := os.OpenFile(os.Getenv("HOME")+"/sbx.calls", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	fmt.Fprintln(log, strings.ReplaceAll(strings.Join(args, " "), "\n", " "))
	log.Close()
	root := &cobra.Command{Use: "sbx", SilenceErrors: true, SilenceUsage: true, RunE: func(*cobra.Command, []string) error { return errors.New("no command") }}
	if since("0.51.0") {
		root.Version = version() + " 0123456789abcdef"
		root.PersistentFlags().Bool("no-input", false, "")
	}
	for _, known := range []struct {
		words string
		args  cobra.PositionalArgs
		flags string
		run   func(call) error
	}{
		{"login", cobra.NoArgs, "", login},
		{"logout", cobra.NoArgs, "yes", login},
		{"settings set", cobra.ExactArgs(2), "", setSetting},
		{"create", cobra.RangeArgs(1, 2), "name= cpus= memory= deny-network= pull= skills= static-mcp= no-progress", create},
		{"ls", cobra.NoArgs, "json", listSandboxes},
		{"inspect", cobra.ExactArgs(1), "json", inspect},
		{"exec", cobra.MinimumNArgs(2), "interactive user= workdir=", execute},
		{"mount", cobra.ExactArgs(2), "", addMount},
		{"umount", cobra.ExactArgs(2), "", removeMount},
		{"stop", cobra.ExactArgs(1), "", stop},
		{"rm", cobra.ExactArgs(1), "force", remove},
		{"policy init", cobra.ExactArgs(1), "", initPolicy},
		{"policy reset", cobra.NoArgs, "force", resetPolicy},
		{"policy ls", cobra.NoArgs, "json include-inactive", listRules},
		{"policy allow network", cobra.ExactArgs(1), "sandbox=", addRule},
		{"policy deny network", cobra.ExactArgs(1), "sandbox=", addRule},
		{"policy rm network", cobra.NoArgs, "sandbox= resource= id= force", removeRule},
		{"secret set-custom", cobra.NoArgs, "sandbox= host= env= placeholder= value-stdin", setSecret},
		{"secret ls", cobra.NoArgs, "sandbox= placeholder= global json", listSecrets},
		{"secret rm", cobra.NoArgs, "sandbox= placeholder= force", removeSecret},
	} {
		command := root
		for word := range strings.FieldsSeq(known.words) {
			if !slices.ContainsFunc(command.Commands(), func(c *cobra.Command) bool { return c.Use == word }) {
				command.AddCommand(&cobra.Command{Use: word, RunE: root.RunE})
			}
			command, _, _ = command.Find([]string{word})
		}
		for flag := range strings.FieldsSeq(known.flags) {
			if name, valued := strings.CutSuffix(flag, "="); valued {
				command.Flags().StringArray(name, nil, "")
			} else {
				command.Flags().Bool(name, false, "")
			}
		}
		command.Flags().SetInterspersed(known.words != "exec")
		command.Args, command.RunE = known.args, func(command *cobra.Command, args []string) error {
			if s, err := load(); err != nil || s.SignedOut && known.words != "login" {
				return errors.Join(err, errors.New("not signed in to Docker"))
			}
			if fault("no-" + strings.ReplaceAll(known.words, " ", "-")) {
				return errors.New("the daemon did not answer")
			}
			return known.run(call{command, args})
		}
	}
	root.SetArgs(args)
	return root.Execute()
}

func login(c call) error {
	return change(func(s *state) error {
		s.SignedOut = c.Name() == "logout"
		return nil
	})
}

func setSetting(c call) error {
	return change(func(s *state) error {
		if c.args[0] != "ssh.agentSocketPath" && c.args[0] != "ssh.agentForwardingEnabled" {
			return fmt.Errorf("unknown setting %q", c.args[0])
		}
		if s.Settings == nil {
			s.Settings = map[string]string{}
		}
		s.Settings[c.args[0]] = c.args[1]
		return nil
	})
}

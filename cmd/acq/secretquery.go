package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"acq/cmd/view"
	"acq/kits/netrule"
	"acq/spec"
	"acq/state/secrets"
)

type listedSecret struct {
	Name    string         `json:"name"`
	Project string         `json:"project,omitempty"`
	Sandbox string         `json:"sandbox,omitempty"`
	Source  string         `json:"source"`
	Env     string         `json:"env,omitempty"`
	Hosts   []netrule.Rule `json:"hosts,omitempty"`
}

func (a *app) secretListCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "ls [-g | SANDBOX]", Short: "List secrets, never their values", Example: "  acq secret ls", Args: cobra.MaximumNArgs(1),
	}
	global, asJSON := addGlobalFlag(command), addJSONFlag(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		engine, scope, err := a.secretScope(*global, args, false)
		if err != nil {
			return err
		}
		entries, err := engine.Secrets.List()
		if err != nil {
			return err
		}
		var listed []listedSecret
		for _, e := range entries {
			if e.Scope == scope || !*global && len(args) == 0 {
				builtin, _ := spec.BuiltinSecret(e.Name)
				if len(e.Binding.Hosts) == 0 {
					e.Binding.Hosts = builtin.Hosts
				}
				listed = append(listed, listedSecret{e.Name, e.Scope.Project, e.Scope.Sandbox, e.Source, cmp.Or(e.Binding.Env, builtin.Env), e.Binding.Hosts})
			}
		}
		return view.List(os.Stdout, *asJSON, listed, []string{"NAME", "SCOPE", "SOURCE", "ENV", "HOSTS"}, func(s listedSecret) []string {
			scope := "global"
			if s.Sandbox != "" {
				scope = fmt.Sprintf("%s (%s)", s.Sandbox, s.Project)
			}
			return []string{s.Name, scope, s.Source, cmp.Or(s.Env, "-"), cmp.Or(netrule.Join(s.Hosts), "-")}
		})
	}
	return command
}

func (a *app) secretHasCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "has [-g | SANDBOX] NAME", Short: "Exit with 0 if a secret is set, 1 if not, and 3 if the store cannot be read",
		Example: "  acq secret has dev github || acq secret set -g github",
	}
	global := addGlobalFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		engine, scope, name, err := a.namedSecret(*global, args, false)
		if err != nil {
			return err
		}
		entry, set, err := engine.Secrets.Lookup(scope, name)
		if set {
			_, err = engine.Secrets.Value(command.Context(), entry)
		}
		switch {
		case err != nil:
			a.report(err)
			return exitStatus(3)
		case !set:
			return exitStatus(1)
		}
		return nil
	}
	return command
}

func (a *app) secretImportCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "import [NAME] [-g | SANDBOX]", Short: "Store built-in services' tokens from their usual variables, such as GITHUB_TOKEN",
		Example: "  acq secret import github\n  acq secret import --all --dry-run", Args: cobra.MaximumNArgs(2),
	}
	global := addGlobalFlag(command)
	all := command.Flags().Bool("all", false, "import each one that is not stored yet, without asking")
	force := command.Flags().BoolP("force", "f", false, "replace stored values, without asking")
	dryRun := command.Flags().Bool("dry-run", false, "only say what would be imported")
	command.RunE = func(command *cobra.Command, args []string) error {
		candidates := secrets.Importable(a.environ)
		ask := !*all && !*force && !*dryRun
		if len(args) == 2 || len(args) == 1 && (*global || slices.Contains(spec.BuiltinSecretNames(), args[0])) {
			name := args[0]
			if candidates = slices.DeleteFunc(candidates, func(c secrets.Candidate) bool { return c.Name != name }); len(candidates) == 0 {
				return fmt.Errorf("no variable here holds a token for %q; acq imports %q", name, spec.BuiltinSecretNames())
			}
			args, ask = args[1:], false
		}
		engine, scope, err := a.secretScope(*global, args, false)
		if err == nil {
			err = a.checkSandboxExists(command.Context(), engine, scope)
		}
		if err != nil {
			return err
		}
		stored, err := engine.Secrets.List()
		switch {
		case err != nil:
			return err
		case len(candidates) == 0:
			fmt.Println("No variable here holds a built-in service's token.")
		case ask && !canPrompt():
			return errors.New("there is no terminal to ask on; name a secret, or pass --all")
		}
		for _, c := range candidates {
			exists := slices.ContainsFunc(stored, func(e secrets.Entry) bool {
				return e.Name == c.Name && e.Scope == scope && e.Source != secrets.Environment
			})
			switch {
			case exists && !*force:
				fmt.Printf("Skipped %s: it is stored already, and --force replaces it.\n", c.Name)
			case *dryRun:
				fmt.Printf("Would import %s from %s.\n", c.Name, c.Variable)
			case !ask || confirm(fmt.Sprintf("Import %s from %s?", c.Name, c.Variable)) == nil:
				err = errors.Join(err, a.storeSecret(command.Context(), engine, scope, c.Name, secrets.Binding{}, c.Value))
			}
		}
		return err
	}
	return command
}

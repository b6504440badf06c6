package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"acq/cmd/view"
	"acq/kits/netrule"
	"acq/spec"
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
		Use: "ls [-g | SANDBOX]", Short: "List secrets, never their values", Example: "  acq secret ls", Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeName,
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
		a.suggestSecrets(engine, scope.Sandbox)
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
		Example: "  acq secret has dev github || acq secret set -g github", ValidArgsFunction: a.completeSecret(a.knownSecrets),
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

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/spec"
	"acq/state/bashacq"
	"acq/state/secrets"
)

// An importable is a value that acq could store. It is read only once it is wanted.
type importable struct {
	name, from string
	scope      secrets.Scope
	read       func() (spec.SecretValue, secrets.Binding, error)
}

func (i importable) String() string {
	if i.scope.Sandbox != "" {
		return i.name + " for sandbox." + i.scope.Sandbox
	}
	return i.name
}

func (a *app) secretImportCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "import [NAME] [-g | SANDBOX]", Short: "Store tokens from their usual variables, such as GITHUB_TOKEN, and from the bash tool's stores",
		Example: "  acq secret import github\n  acq secret import --all --dry-run", Args: cobra.MaximumNArgs(2),
		ValidArgsFunction: completeInOrder(completeFrom(spec.BuiltinSecretNames), a.completeNames),
	}
	global := addGlobalFlag(command)
	all := command.Flags().Bool("all", false, "import each one that is not stored yet, without asking")
	force := command.Flags().BoolP("force", "f", false, "replace stored values, without asking")
	dryRun := command.Flags().Bool("dry-run", false, "only say what would be imported")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		engine, candidates, named, err := a.importables(ctx, *global, args)
		if err != nil {
			return err
		}
		ask := !*all && !*force && !*dryRun && !named
		stored, err := engine.Secrets.List()
		switch {
		case err != nil:
			return err
		case len(candidates) == 0:
			fmt.Println("No variable here holds a built-in service's token, and the bash tool has stored none.")
		case ask && !a.canPrompt():
			return errors.New("there is no terminal to ask on; name a secret, or pass --all")
		}
		for _, c := range candidates {
			exists := slices.ContainsFunc(stored, func(e secrets.Entry) bool {
				return e.Name == c.name && e.Scope == c.scope && e.Source != secrets.Environment
			})
			switch {
			case c.scope.Sandbox != "" && c.scope.Project == "":
				fmt.Printf("Skipped %s: its folder is not known; run `acq import %s` there first.\n", c, c.scope.Sandbox)
			case exists && !*force:
				fmt.Printf("Skipped %s: it is stored already, and --force replaces it.\n", c)
			case *dryRun:
				fmt.Printf("Would import %s from %s.\n", c, c.from)
			case !ask || confirm(fmt.Sprintf("Import %s from %s?", c, c.from)) == nil:
				value, binding, failure := c.read()
				if failure == nil {
					failure = a.storeSecret(ctx, engine, c.scope, c.name, binding, value, false)
				}
				if failure != nil {
					err = errors.Join(err, fmt.Errorf("%s: %w", c, failure))
				}
			}
		}
		return err
	}
	return command
}

// importables reads "[NAME] [SCOPE]". A variable outranks the bash tool's value for the same scope.
func (a *app) importables(ctx context.Context, global bool, args []string) (engine *apply.Engine, found []importable, named bool, err error) {
	if engine, err = a.engine(); err != nil {
		return nil, nil, false, err
	}
	keys, err := engine.Secrets.BashKeys(ctx)
	if err != nil {
		a.progress.Say(fmt.Sprintf("Warning: the keyring was not searched: %v", err))
	}
	listed := a.bash().ListSecrets(keys...)
	var name string
	if len(args) == 2 || len(args) == 1 && (global || slices.Contains(spec.BuiltinSecretNames(), args[0]) ||
		slices.ContainsFunc(listed, func(s bashacq.Secret) bool { return s.Service == args[0] })) {
		name, args = args[0], args[1:]
	}
	_, scope, err := a.secretScope(global, args, false)
	if err == nil {
		err = a.checkSandboxExists(ctx, engine, scope)
	}
	if err != nil {
		return nil, nil, false, err
	}
	for _, c := range secrets.Importable(a.environ) {
		found = append(found, importable{c.Name, c.Variable, scope, func() (spec.SecretValue, secrets.Binding, error) {
			// The token may be for a company's own server, which the bash tool has noted.
			binding, err := a.bashBinding(bashacq.Secret{Service: c.Name, Sandbox: scope.Sandbox})
			return c.Value, binding, err
		}})
	}
	for _, secret := range listed {
		c := a.importableFromBash(ctx, engine, secret)
		inScope := secret.Sandbox == scope.Sandbox && cmp.Or(c.scope.Project, scope.Project) == scope.Project
		if inScope {
			c.scope = scope
		}
		if (inScope || !global && len(args) == 0) && !slices.ContainsFunc(found, func(o importable) bool { return o.name == c.name && o.scope == c.scope }) {
			found = append(found, c)
		}
	}
	if found = slices.DeleteFunc(found, func(c importable) bool { return cmp.Or(name, c.name) != c.name }); len(found) == 0 && name != "" {
		return nil, nil, false, fmt.Errorf("no variable here holds a token for %q, nor does the bash tool; acq knows the variables of %q", name, spec.BuiltinSecretNames())
	}
	return engine, found, name != "", nil
}

// importableFromBash gives a sandbox's value to the project that the bash tool noted, and never to another of the same name.
func (a *app) importableFromBash(ctx context.Context, engine *apply.Engine, secret bashacq.Secret) importable {
	c := importable{name: secret.Service, from: "the bash tool", scope: secrets.Scope{Sandbox: secret.Sandbox}}
	here, _ := realWorkdir() // Without it, only a noted folder counts.
	for _, sandbox := range a.bash().Sandboxes() {
		if sandbox.Name == secret.Sandbox {
			c.scope.Project = cmp.Or(c.scope.Project, bashProject(sandbox, here))
		}
	}
	if secret.Sandbox != "" && c.scope.Project == "" && a.hasRecordHere(engine, secret.Sandbox) {
		c.scope.Project = here
	}
	c.read = func() (spec.SecretValue, secrets.Binding, error) {
		binding, err := a.bashBinding(secret)
		value, valueErr := a.bash().Value(ctx, engine.Secrets, secret)
		return value, binding, errors.Join(err, valueErr)
	}
	return c
}

func (a *app) bashBinding(secret bashacq.Secret) (secrets.Binding, error) {
	env, hosts, err := a.bash().Binding(secret)
	if err != nil {
		return secrets.Binding{}, err
	}
	return parseBinding(env, hosts)
}

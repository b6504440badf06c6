package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"acq/apply"
	"acq/cmd/flagspec"
	"acq/cmd/view"
	"acq/kits/netrule"
	"acq/plan"
	"acq/spec"
	"acq/spec/project"
	"acq/state/secrets"
)

func (a *app) secretCommand() *cobra.Command {
	command := &cobra.Command{Use: "secret", Short: "Store the keys that sandboxes use and never hold", RunE: needsSubcommand}
	command.AddCommand(a.secretSetCommand(), a.secretRemoveCommand(), a.secretListCommand(), a.secretHasCommand(), a.secretImportCommand(),
		refusedCommand("set-custom", "use `acq secret set -g NAME --host HOST --env VARIABLE`"))
	return command
}

func addGlobalFlag(command *cobra.Command) *bool {
	return command.Flags().BoolP("global", "g", false, "the value for all sandboxes that have none of their own")
}

// errValueAsArgument does not repeat the arguments, since one may be the value.
var errValueAsArgument = usagef("too many arguments; a value is read from standard input, never from the command line")

// secretScope reads "-g" or "SANDBOX". With neither it gives the global scope, unless one is required.
func (a *app) secretScope(global bool, sandbox []string, required bool) (*apply.Engine, secrets.Scope, error) {
	switch {
	case global && len(sandbox) > 0, len(sandbox) > 1:
		return nil, secrets.Scope{}, errValueAsArgument
	case len(sandbox) == 0 && required && !global:
		return nil, secrets.Scope{}, usagef("say whose secret this is: -g for all sandboxes, or a sandbox's name before the secret's")
	case len(sandbox) == 0:
		engine, err := a.engine()
		return engine, secrets.Scope{}, err
	}
	engine, dir, err := a.locateSecrets(sandbox[0])
	return engine, secrets.Scope{Project: dir, Sandbox: sandbox[0]}, err
}

// locateSecrets is locate for a sandbox that need not exist: this folder's own may be yet to come, and values outlive one.
func (a *app) locateSecrets(name string) (*apply.Engine, string, error) {
	engine, dir, err := a.openHere()
	here, _ := realWorkdir() // openHere reports it.
	if err != nil {
		return nil, "", err
	}
	stored, _ := engine.Secrets.List() // The command reports it.
	options, _ := a.optionsFor(engine, dir, &fileFlags{})
	switch {
	case flagspec.IsNameIn(name, here):
		return engine, here, nil
	case project.Survey(options).Declares(name), slices.ContainsFunc(stored, func(e secrets.Entry) bool { return e.Scope == secrets.Scope{Project: dir, Sandbox: name} }):
		return engine, dir, nil
	}
	return a.locate(name)
}

// namedSecret reads "[SCOPE] NAME".
func (a *app) namedSecret(global bool, args []string, required bool) (*apply.Engine, secrets.Scope, string, error) {
	if len(args) == 0 {
		return nil, secrets.Scope{}, "", usagef("name the secret, as in `-g anthropic`; the built-in ones are %s", strings.Join(spec.BuiltinSecretNames(), ", "))
	}
	name := args[len(args)-1]
	engine, scope, err := a.secretScope(global, args[:len(args)-1], required)
	if err == nil {
		err = secrets.CheckName(name)
	}
	return engine, scope, name, err
}

func describeScope(scope secrets.Scope) string {
	if scope == (secrets.Scope{}) {
		return "all sandboxes"
	}
	return "sandbox." + scope.Sandbox
}

func (a *app) secretSetCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "set (-g | SANDBOX) NAME", Short: "Store a value from a prompt or standard input, and give it to running sandboxes",
		Example: "  acq secret set -g github\n  acq secret set dev gitlab --host git.corp.example < token", ValidArgsFunction: a.completeSecret(a.knownSecrets),
	}
	global := addGlobalFlag(command)
	hosts := command.Flags().StringSlice("host", nil, "the only `HOSTS` that this value may be sent to")
	env := command.Flags().String("env", "", "the guest's `VARIABLE`, for a built-in service or a sandbox that is made from flags")
	restart := command.Flags().Bool("restart", false, "restart a sandbox that is made from flags, if it cannot take a new secret otherwise")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		engine, scope, name, err := a.namedSecret(*global, args, true)
		if err != nil {
			return err
		}
		binding, err := parseBinding(*env, *hosts)
		if err != nil {
			return err
		}
		if err := a.checkSandboxExists(ctx, engine, scope); err != nil {
			return err
		}
		noteMisspeltSecret(name, binding)
		value, err := readSecret(name)
		if err != nil {
			return err
		}
		return a.storeSecret(ctx, engine, scope, name, binding, value, *restart)
	}
	return command
}

// checkSandboxExists catches a mistyped name. A file that does not load cannot tell.
func (a *app) checkSandboxExists(ctx context.Context, engine *apply.Engine, scope secrets.Scope) error {
	if found, _ := engine.State.Read(scope.Project, scope.Sandbox); found != nil || scope.Sandbox == "" || flagspec.IsNameIn(scope.Sandbox, scope.Project) {
		return nil
	}
	_, file, err := a.load(ctx, &fileFlags{})
	if err == nil && !slices.ContainsFunc(file.Sandboxes, func(s spec.Sandbox) bool { return s.Name == scope.Sandbox }) {
		return fmt.Errorf("this project has no sandbox named %q; use -g to store a value for all sandboxes", scope.Sandbox)
	}
	return nil
}

func parseBinding(env string, hosts []string) (binding secrets.Binding, err error) {
	if binding.Env = env; env != "" {
		if err := spec.CheckSecretEnv(env); err != nil {
			return binding, fmt.Errorf("--env: %w", err)
		}
	}
	for _, host := range hosts {
		rule, err := netrule.Parse(host)
		if err != nil {
			return binding, fmt.Errorf("--host: %w", err)
		}
		binding.Hosts = append(binding.Hosts, rule)
	}
	binding.Hosts = slices.Compact(slices.Sorted(slices.Values(binding.Hosts)))
	return binding, nil
}

func readSecret(name string) (spec.SecretValue, error) {
	var typed []byte
	var err error
	if isTerminal(os.Stdin) {
		typed, err = promptHidden("Value of " + name + " (not shown): ")
	} else {
		typed, err = io.ReadAll(io.LimitReader(os.Stdin, 2*secrets.MaxValue))
	}
	if err != nil {
		return spec.SecretValue{}, err
	}
	if strings.TrimSpace(string(typed)) == "" {
		return spec.SecretValue{}, errors.New("the value is empty, so nothing was stored; paste it at the prompt in a terminal, or pipe it in")
	}
	return secrets.ParseValue(typed)
}

// promptHidden turns the terminal's echo on again even after Ctrl-C.
func promptHidden(prompt string) ([]byte, error) {
	terminal := int(os.Stdin.Fd())
	modes, err := term.GetState(terminal)
	if err != nil {
		return nil, err
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	fmt.Fprint(os.Stderr, prompt)
	defer fmt.Fprintln(os.Stderr)
	var typed []byte
	read := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(terminal)
		read <- err
	}()
	select {
	case err := <-read:
		return typed, err
	case <-interrupted.Done():
		return nil, errors.Join(errDeclined, term.Restore(terminal, modes))
	}
}

func (a *app) storeSecret(ctx context.Context, engine *apply.Engine, scope secrets.Scope, name string, binding secrets.Binding, value spec.SecretValue, restart bool) error {
	entry, err := engine.Secrets.Set(ctx, scope, name, binding, value)
	if err != nil {
		return err
	}
	fmt.Printf("Stored %s for %s, in the %s.\n", name, describeScope(scope), map[string]string{secrets.Keyring: "keyring", secrets.File: "encrypted file"}[entry.Source])
	if a.settings.NoRefeed() {
		a.progress.Say("ACQ_SECRET_NO_LIVE_REFEED is set, so running sandboxes keep what they have until their next run or apply.")
		return nil
	}
	return errors.Join(a.rotate(ctx, engine, scope, name), a.offerSecrets(ctx, engine, scope, restart))
}

// rotate brings the change to each sandbox that has the secret, and says how that went.
func (a *app) rotate(ctx context.Context, engine *apply.Engine, scope secrets.Scope, name string) error {
	if variable := secrets.Variable(name); a.getenv(variable) != "" {
		a.progress.Say(variable + " is set, and outranks what is stored.")
	}
	users, failures := engine.UsersOf(scope, name)
	quiet := *engine
	quiet.Progress = func(event apply.Event) {
		if event.Kind == apply.Notice {
			engine.Progress(event)
		}
	}
	for _, user := range users {
		p, err := quiet.Do(ctx, apply.Request{Project: user.Project, Goal: plan.Rotate, Targets: []string{user.Name}, Secret: name})
		result := "updated"
		switch {
		case err != nil:
			a.report(err)
			result, failures = "NOT updated", errors.Join(failures, fmt.Errorf("the store was changed, but sandbox.%s still has the old value", user.Name))
		case !p.Pending():
			result = p.Sandboxes()[0].Notes[0]
		}
		fmt.Printf("sandbox.%s (%s): %s\n", user.Name, view.Line(user.Project), result)
	}
	return failures
}

func (a *app) secretRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "rm (-g | SANDBOX) NAME", Short: "Delete a value, and take it from running sandboxes", Example: "  acq secret rm -g github",
		ValidArgsFunction: a.completeSecret(a.storedSecrets),
	}
	global := addGlobalFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		engine, scope, name, err := a.namedSecret(*global, args, true)
		if err != nil {
			return err
		}
		found, err := engine.Secrets.Remove(command.Context(), scope, name)
		if err != nil {
			return err
		}
		if !found {
			return fmt.Errorf("%s is not stored for %s; `acq secret ls` lists what is", name, describeScope(scope))
		}
		fmt.Printf("Removed %s for %s.\n", name, describeScope(scope))
		return a.rotate(command.Context(), engine, scope, name)
	}
	return command
}

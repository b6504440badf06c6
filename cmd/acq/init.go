package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/view"
	"acq/drivers"
	"acq/kits/program"
	"acq/kits/suggest"
	"acq/spec"
	"acq/spec/hostpath"
	"acq/spec/project"
	"acq/spec/starter"
	"acq/state/secrets"
)

func (a *app) initCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "init [--agent AGENT | --tools | --from NAME]", Short: "Write a first sandbox.hcl for the project in this folder",
		Example: "  acq init\n  acq init --agent codex\n  acq init --tools\n  acq init --from claude-api", Args: cobra.NoArgs,
	}
	agent := command.Flags().String("agent", "", "the sandbox's `AGENT`, or shell for none; by default the one whose key you have stored, or that you have installed, or claude")
	tools := command.Flags().Bool("tools", false, "for a project that has its file: write only a sandbox.local.hcl that lends it your own Node, Go, Python or Rust")
	from := command.Flags().String("from", "", "declare the sandbox `NAME`, which flags or the bash tool made, in its own folder")
	command.MarkFlagsMutuallyExclusive("agent", "tools", "from")
	completeFlag(command, "agent", completeFrom(project.AgentNames))
	completeFlag(command, "from", a.completeNames)
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case command.Flags().Changed("from"):
			return a.initFrom(command.Context(), label(*from))
		case *tools:
			return a.initTools(command.Context())
		case *agent != "" && !slices.Contains(project.AgentNames(), *agent):
			return usagef("there is no agent named %q. %s", *agent, suggest.Hint(*agent, project.AgentNames()))
		}
		return a.initProject(command.Context(), *agent)
	}
	return command
}

func (a *app) initProject(ctx context.Context, agent string) error {
	engine, err := a.engine()
	dir, dirErr := realWorkdir()
	if err = errors.Join(err, dirErr); err != nil {
		return err
	}
	if _, err := os.Lstat(project.FileName); err == nil {
		return fmt.Errorf("%s is already here, and was left as it is; `acq apply` creates its sandboxes", project.FileName)
	}
	options := a.starterOptions(ctx, engine, dir)
	for _, private := range append([]string{options.Home}, options.Reserved...) {
		if hostpath.Within(hostpath.Real(private), dir) {
			return fmt.Errorf("a sandbox of this folder would show an agent all of %s; change to a project's folder", private)
		}
	}
	stored := func(secret string) bool {
		_, set, _ := engine.Secrets.Lookup(secrets.Scope{Project: dir, Sandbox: starter.Sandbox}, secret) // A plan reports it.
		return set
	}
	if options.Agent, _ = spec.AgentNamed(agent); agent == "" {
		options.Agent = starter.LikelyAgent(options, stored)
	}
	if options.Agent.Name = cmp.Or(agent, options.Agent.Name); options.Agent.Image != "" {
		options.Host = nil
	}
	proposal := starter.Propose(ctx, options)
	if err := appendFile(project.FileName, os.O_EXCL, proposal.Shared); err != nil {
		return err
	}
	what := strings.Replace(options.Agent.Name, spec.Shell, "a shell", 1)
	fmt.Printf("Wrote %s, for %s.\n", project.FileName, what)
	if err := a.lendTools(proposal); errors.Is(err, errHasLocalFile) {
		fmt.Fprintln(os.Stderr, "Note:", view.Clean(err.Error()))
	} else if err != nil {
		return err
	}
	next := [][]string{
		{"  acq apply", "creates the sandbox, and a lockfile to commit"},
		{"  acq run " + starter.Sandbox, "starts " + what + " in it"},
	}
	if key, has := spec.BuiltinSecret(options.Agent.Secret); has {
		if err := grantKey(ctx, engine, dir, key); err != nil {
			return err
		}
		if !stored(key.Name) {
			next = slices.Insert(next, 0, []string{"  acq secret set -g " + key.Name, "stores your key, unless you sign in"})
		}
	}
	fmt.Println("\nNext:")
	return view.Table(os.Stdout, next)
}

// grantKey lets an agent's key go to its maker, as `acq run AGENT` does. No file of the project's has a say in either.
func grantKey(ctx context.Context, engine *apply.Engine, dir string, key spec.Secret) error {
	var grants []spec.Grant
	for _, host := range key.Hosts {
		grants = append(grants, spec.SecretGrant(key.Name, host))
	}
	if err := engine.State.ChangeGrants(ctx, apply.GrantScope(dir), grants, nil); err != nil {
		return err
	}
	return showGrants("Granted:", grants, false)
}

func (a *app) initTools(ctx context.Context) error {
	engine, options, err := a.loadOptions(&fileFlags{})
	if err != nil {
		return err
	}
	proposal := a.proposeLoan(ctx, engine, options)
	if proposal.Local == nil {
		fmt.Println("There is no tool to lend, so nothing was written.")
		a.sayNotes(proposal.Notes)
		return nil
	}
	if err := os.Chdir(options.Dir); err != nil {
		return err
	}
	if err = a.lendTools(proposal); err == nil {
		fmt.Println("Next: `acq apply`.")
	}
	return err
}

// proposeLoan is for the project's sandboxes that run the host's programs.
func (a *app) proposeLoan(ctx context.Context, engine *apply.Engine, options project.Options) starter.Proposal {
	var labels []string
	for _, declared := range project.Declarations(options) {
		if !declared.OwnImage {
			labels = append(labels, declared.Label)
		}
	}
	if machine := a.starterOptions(ctx, engine, options.Dir); machine.Host != nil && len(labels) > 0 {
		return starter.Lend(ctx, machine, slices.Compact(labels))
	}
	return starter.Proposal{Notes: []string{`only a sandbox whose image is "host" can run your tools; others need them in their image.`}}
}

var errHasLocalFile = errors.New(project.LocalFileName + " is already here, and was left as it is")

// lendTools writes a proposal's sandbox.local.hcl, whose grants are left for the user to give.
func (a *app) lendTools(proposal starter.Proposal) error {
	defer a.sayNotes(proposal.Notes)
	if err := ignoreLocalFile(); err != nil || proposal.Local == nil {
		return err
	}
	err := appendFile(project.LocalFileName, os.O_EXCL, proposal.Local)
	if errors.Is(err, os.ErrExist) {
		if differs, _ := editFile(".", project.LocalFileName, false, func([]byte) ([]byte, error) { return proposal.Local, nil }); !differs {
			return nil
		}
		_, blocks, _ := bytes.Cut(proposal.Local, []byte("\n\n"))
		return fmt.Errorf("%w. To lend the sandbox your %s, merge this into it:\n\n%s", errHasLocalFile, strings.Join(proposal.Lent, ", "), blocks)
	}
	if err == nil {
		fmt.Printf("Wrote %s, which lends the sandbox your %s.\n", project.LocalFileName, strings.Join(proposal.Lent, ", "))
		fmt.Println("`acq apply` asks you to allow that; without a terminal, `acq trust` does.")
	}
	return err
}

func (a *app) sayNotes(notes []string) {
	for _, note := range notes {
		a.progress.Say("Note: " + note)
	}
}

func (a *app) starterOptions(ctx context.Context, engine *apply.Engine, dir string) starter.Options {
	dirs, _ := a.folders() // The engine was made from them.
	options := starter.Options{Dir: dir, Home: hostpath.Real(dirs.home), Reserved: dirs.reserved(), Environ: a.environ}
	chosen := cmp.Or(engine.Forced, engine.Preferred)
	for _, backend := range engine.Backends {
		if cmp.Or(chosen, backend.Name) != backend.Name {
			continue
		}
		if capabilities, err := capabilitiesOf(ctx, backend); err == nil {
			if capabilities.DefaultImage == drivers.HostImage {
				options.Host = &starter.HostImage{Folders: []string{"/usr", "/bin", "/sbin"}, Path: filepath.SplitList(program.SystemPath + ":/usr/local/go/bin")}
			}
			return options
		}
	}
	a.progress.Say("Note: this machine cannot run the sandbox yet; `acq doctor` says what it lacks.")
	return options
}

func capabilitiesOf(ctx context.Context, backend *apply.Backend) (drivers.Capabilities, error) {
	driver, err := backend.Open()
	if err != nil {
		return drivers.Capabilities{}, err
	}
	return driver.Capabilities(ctx)
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"acq/cmd/view"
	"acq/drivers/gateway/policy"
	"acq/kits/netrule"
	"acq/spec"
)

func (a *app) policyCommand() *cobra.Command {
	command := &cobra.Command{Use: "policy", Short: "See what sandboxes may reach, and what they tried", RunE: needsSubcommand}
	command.AddCommand(a.policyListCommand(), a.policyCheckCommand(), a.policyLogCommand(), a.policySuggestCommand())
	return command
}

// A sandboxNetwork is the policy that is in force or, before the first apply, the one in the file.
type sandboxNetwork struct {
	name    string
	network spec.Network
	tunnel  bool
}

// networks returns the named sandbox's policy, or with no name that of each.
func (a *app) networks(ctx context.Context, flags *fileFlags, name string) (all []sandboxNetwork, err error) {
	engine, dir, err := a.openHere()
	if name != "" {
		engine, dir, err = a.locate(name)
	}
	if err != nil {
		return nil, err
	}
	records, err := recordsOf(engine, dir)
	for _, r := range records {
		if r.Instance != nil && cmp.Or(name, r.Name) == r.Name {
			all = append(all, sandboxNetwork{r.Name, r.Instance.Machine.Network, r.Instance.Tunnel})
		}
	}
	if err != nil || len(all) > 0 {
		return all, err
	}
	_, file, err := a.load(ctx, flags)
	if err != nil {
		return nil, err
	}
	for _, sandbox := range file.Sandboxes {
		if cmp.Or(name, sandbox.Name) == sandbox.Name {
			all = append(all, sandboxNetwork{name: sandbox.Name, network: sandbox.Machine.Network})
		}
	}
	if len(all) == 0 && name != "" {
		return nil, a.undeclared(name)
	}
	return all, nil
}

type listedRule struct {
	Sandbox string `json:"sandbox"`
	spec.Allowed
}

func (a *app) policyListCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "ls [NAME]", Short: "List the rules in force, and where each comes from", Example: "  acq policy ls dev",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeName,
	}
	flags, asJSON := a.addFileFlags(command, false), addJSONFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		all, err := a.networks(command.Context(), flags, cmp.Or(args...))
		if err != nil {
			return err
		}
		var rules []listedRule
		for _, s := range all {
			for _, allowed := range s.network.Allow {
				rules = append(rules, listedRule{s.name, allowed})
			}
			baseline := s.network.Baseline
			if s.network.Tier == spec.Open {
				baseline = append(slices.Clone(baseline), "*") // Every public address.
			}
			for _, rule := range baseline {
				rules = append(rules, listedRule{s.name, spec.Allowed{Rule: rule, From: "tier." + string(s.network.Tier)}})
			}
		}
		return view.List(os.Stdout, *asJSON, rules, []string{"SANDBOX", "RULE", "FROM"}, func(r listedRule) []string {
			return []string{r.Sandbox, string(r.Rule), r.From}
		})
	}
	return command
}

func (a *app) policyCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "check NAME HOST[:PORT]", Short: "Name the rule that decides on a host, and exit with 1 if it is denied",
		Example: "  acq policy check dev github.com:22", Args: cobra.ExactArgs(2), ValidArgsFunction: a.completeName,
	}
	flags, asJSON := a.addFileFlags(command, false), addJSONFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		destination, err := netrule.Parse(args[1])
		if err == nil && (destination.IsCIDR() || destination[0] == '*') {
			err = errors.New("name one host or address, not a range")
		}
		if err != nil {
			return usageError{err}
		}
		all, err := a.networks(command.Context(), flags, args[0])
		if err != nil {
			return err
		}
		decision := policy.Check(all[0].network, all[0].tunnel, destination.Target(), destination.Port())
		if *asJSON {
			err = view.JSON(os.Stdout, decision)
		} else {
			fmt.Printf("%s %s: %s\n", verdict(decision.Allowed), destination, view.Line(decision.Reason))
			if !decision.Allowed && isTerminal(os.Stderr) {
				a.progress.Say("To allow it, add it to the sandbox's allow (or allow_private) in sandbox.hcl, and run `acq apply`.")
			}
		}
		if err == nil && !decision.Allowed {
			return exitStatus(1)
		}
		return err
	}
	return command
}

func verdict(allowed bool) string {
	if allowed {
		return "allowed"
	}
	return "denied"
}

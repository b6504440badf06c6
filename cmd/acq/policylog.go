package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"acq/cmd/view"
	"acq/drivers/gateway/netlog"
	"acq/drivers/gateway/policy"
	"acq/kits/netrule"
	"acq/spec"
	"acq/spec/project"
	"acq/state/record"
)

func (a *app) openNetworkLog(name string) (*record.Sandbox, string, error) {
	engine, found, err := a.openRecord(name)
	if err != nil {
		return nil, "", err
	}
	dir, err := engine.GatewayDir(found.Instance)
	return found, dir, err
}

func destinationOf(event netlog.Event) string {
	if event.Port == 0 {
		return event.Host
	}
	return net.JoinHostPort(event.Host, strconv.Itoa(int(event.Port)))
}

func (a *app) policyLogCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "log NAME", Short: "Show a sandbox's connections, and what was denied", Example: "  acq policy log dev --follow",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeName,
	}
	asJSON, follow := addJSONFlag(command), command.Flags().BoolP("follow", "f", false, "keep printing; with --json, one object on each line")
	command.RunE = func(command *cobra.Command, args []string) error {
		_, dir, err := a.openNetworkLog(args[0])
		if err != nil {
			return err
		}
		show := func(event netlog.Event) {
			if *asJSON {
				_ = view.JSON(os.Stdout, event) // A closed pipe ends acq.
				return
			}
			result := verdict(event.Allowed)
			if event.Failure != "" {
				result = "failed"
			}
			fmt.Printf("%s  %-7s  %s  %s\n", event.Time.Local().Format(time.DateTime), result, view.Line(destinationOf(event)), view.Line(event.Reason))
		}
		if *follow {
			return netlog.Follow(command.Context(), dir, show)
		}
		events, err := netlog.Read(dir)
		if err == nil && *asJSON {
			return view.JSON(os.Stdout, append([]netlog.Event{}, events...))
		}
		for _, event := range events {
			show(event)
		}
		return err
	}
	return command
}

// suggestions returns a rule for each single host that was denied and that `allow` would let through.
func suggestions(events []netlog.Event, instance *record.Instance) []netrule.Rule {
	rules := []netrule.Rule{}
	for _, event := range events {
		// The guest chose the name, so it must be a plain one: no wildcard, range or port.
		// A denial that has a rule was for a private address, which `allow` does not open.
		if _, err := policy.Canonical(event.Host); event.Allowed || event.Rule != "" || err != nil {
			continue
		}
		rule, err := netrule.Parse(destinationOf(event))
		if err != nil {
			continue
		}
		allows := func(network spec.Network) bool {
			return policy.Check(network, instance.Tunnel, rule.Target(), rule.Port()).Allowed
		}
		if !allows(instance.Machine.Network) && allows(spec.Network{Tier: spec.Strict, Allow: []spec.Allowed{{Rule: rule}}}) {
			rules = append(rules, rule)
		}
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}

func (a *app) policySuggestCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "suggest NAME", Short: "Turn what was denied into `allow` entries", Example: "  acq policy suggest dev --write",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeName,
	}
	asJSON, write := addJSONFlag(command), command.Flags().Bool("write", false, "add them to sandbox.hcl")
	command.RunE = func(_ *cobra.Command, args []string) error {
		found, dir, err := a.openNetworkLog(args[0])
		if err != nil {
			return err
		}
		events, err := netlog.Read(dir)
		if err != nil {
			return err
		}
		rules := suggestions(events, found.Instance)
		advice := "The sandbox chose these names: allow only those that you know. --write adds them to " + project.FileName + "."
		switch {
		case len(rules) == 0:
			advice = "Nothing was denied that `allow` would let through."
		case found.Flags != nil:
			advice = "sandbox." + found.Name + " was made from flags; `acq init --from " + found.Name + "` writes the file that --write adds these to."
			if *write {
				err = errors.New(advice)
			}
		case *write:
			advice = "Added to " + project.FileName + ". The sandbox chose these names: review them, then run `acq apply`."
			_, err = editFile(found.Project, project.FileName, true, func(text []byte) ([]byte, error) { return project.AllowHosts(text, found.Name, rules) })
		}
		if err != nil {
			return err
		}
		if *asJSON {
			return view.JSON(os.Stdout, rules)
		}
		for _, rule := range rules {
			fmt.Printf("%q\n", rule)
		}
		a.progress.Say(advice)
		return nil
	}
	return command
}

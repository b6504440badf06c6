package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/view"
	"acq/spec"
	"acq/state"
)

func (a *app) trustCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "trust [--list | --revoke [KIND [SUBJECT]]]", Short: "Give the grants that the file asks for",
		Example: "  acq trust\n  acq trust --list\n  acq trust --revoke ssh_agent\n  acq trust --tunnel",
	}
	flags, asJSON := a.addFileFlags(command, false), addJSONFlag(command)
	list := command.Flags().Bool("list", false, "list the grants that you have given")
	revoke := command.Flags().Bool("revoke", false, "take back all grants, those of one kind, or one")
	tunnel := command.Flags().Bool("tunnel", false, "for this machine: let allowed names resolve into 100.64.0.0/10, as in a corporate tunnel")
	command.MarkFlagsMutuallyExclusive("list", "revoke")
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) > 0 && !*revoke {
			return usagef("trust takes arguments only with --revoke")
		}
		ctx := command.Context()
		if !*list && !*revoke && !*tunnel {
			return a.trustFile(ctx, flags, *asJSON)
		}
		engine, dir, err := a.openHere()
		if err != nil {
			return err
		}
		scope := state.Machine
		if !*tunnel {
			scope = apply.GrantScope(dir)
		}
		given, err := engine.State.Grants(scope)
		switch {
		case err != nil:
			return err
		case *list:
			return showGrants("Given:", given, *asJSON)
		case *revoke:
			return revokeGrants(ctx, engine.State, scope, given, args, *asJSON)
		}
		grants := []spec.Grant{{Kind: spec.GrantTunnel}}
		if err := engine.State.ChangeGrants(ctx, scope, grants, nil); err != nil {
			return err
		}
		return showGrants("Granted:", grants, *asJSON)
	}
	return command
}

func (a *app) trustFile(ctx context.Context, flags *fileFlags, asJSON bool) error {
	engine, file, err := a.load(ctx, flags)
	if err != nil {
		return err
	}
	grants, err := engine.NeededGrants(ctx, file)
	if err == nil {
		grants, err = engine.MissingGrants(file.Dir, grants)
	}
	if err == nil && len(grants) > 0 {
		err = engine.State.ChangeGrants(ctx, apply.GrantScope(file.Dir), grants, nil)
	}
	if err != nil {
		return err
	}
	return showGrants("Granted:", grants, asJSON)
}

func revokeGrants(ctx context.Context, store state.Store, scope string, given []spec.Grant, words []string, asJSON bool) error {
	// A grant is named as it is printed, or by the first words of that.
	prefix := strings.Join(words, " ")
	chosen := slices.DeleteFunc(given, func(g spec.Grant) bool { return prefix != "" && !strings.HasPrefix(g.String()+" ", prefix+" ") })
	if len(chosen) == 0 && prefix != "" {
		return fmt.Errorf("no grant starts with %q; `acq trust --list` shows them", prefix)
	}
	if err := store.ChangeGrants(ctx, scope, nil, chosen); err != nil {
		return err
	}
	if len(chosen) > 0 {
		fmt.Fprintln(os.Stderr, "A sandbox that is running keeps these until it stops; `acq stop NAME` ends that now.")
	}
	return showGrants("Revoked:", chosen, asJSON)
}

func showGrants(title string, grants []spec.Grant, asJSON bool) error {
	switch {
	case asJSON:
		return view.JSON(os.Stdout, append([]spec.Grant{}, grants...))
	case len(grants) == 0:
		fmt.Println(title, "nothing")
	default:
		fmt.Println(title)
		view.Grants(os.Stdout, grants)
	}
	return nil
}

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"acq/cmd/flagspec"
	"acq/cmd/view"
	"acq/kits"
	"acq/kits/catalog"
	"acq/kits/hybrid"
	"acq/plan"
	"acq/spec"
	"acq/spec/project"
	"acq/state/record"
)

func (a *app) kitCommand() *cobra.Command {
	command := &cobra.Command{Use: "kit", Short: "List and check kits, and change those of a sandbox that is made from flags", RunE: needsSubcommand}
	command.AddCommand(a.kitListCommand(), a.kitValidateCommand(), a.kitApplyCommand(), a.kitCheckCommand(), a.kitUpdateCommand())
	return command
}

type listedKit struct {
	catalog.Kit
	Source string `json:"source"`
}

func (a *app) kitListCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the published kits, and your extra ones", Example: "  acq kit list", Args: cobra.NoArgs,
	}
	asJSON := addJSONFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		commit, err := a.settings.CatalogCommit()
		extra, extraErr := a.settings.ExtraKits()
		if err = errors.Join(err, extraErr); err != nil {
			return err
		}
		var listed []listedKit
		for _, kit := range catalog.Kits() {
			if slices.Contains(extra, catalog.Prefix+kit.Name) {
				kit.Role = "extra"
			}
			source, _ := catalog.Source(kit.Name, commit) // The catalog has it.
			listed = append(listed, listedKit{kit, source.String()})
		}
		for _, source := range extra {
			if !strings.HasPrefix(source, catalog.Prefix) {
				listed = append(listed, listedKit{catalog.Kit{Name: source, Role: "extra", Purpose: "-"}, source})
			}
		}
		a.progress.Say(fmt.Sprintf("The catalog is %s at %s.", catalog.Repository, commit))
		return view.List(os.Stdout, *asJSON, listed, []string{"NAME", "ROLE", "PURPOSE"}, func(k listedKit) []string { return []string{k.Name, k.Role, k.Purpose} })
	}
	return command
}

func (a *app) kitValidateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "validate KIT", Short: "Check a kit's folder, its spec.yaml, or a remote kit", Example: "  acq kit validate ./kits/node", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ref := args[0]
			if info, err := os.Stat(ref); err == nil && info.IsDir() {
				ref += string(filepath.Separator) // A folder may have a published kit's name.
			} else if err == nil && info.Name() == hybrid.SpecName {
				ref = filepath.Dir(ref) + string(filepath.Separator)
			} else if err == nil {
				return fmt.Errorf("%s is neither a folder nor a %s", ref, hybrid.SpecName)
			}
			engine, err := a.engine()
			if err != nil {
				return err
			}
			source, err := a.settings.Kit(ref)
			if err != nil {
				return err
			}
			options, err := a.flagOptions(engine, ".", "check", &record.Flags{Agent: spec.Shell, Tier: spec.Open, Kits: []string{source}})
			if err != nil {
				return err
			}
			file, err := project.Load(command.Context(), options)
			if err != nil {
				return withoutFile(err)
			}
			for _, note := range file.Sandboxes[0].Notes {
				a.progress.Say("Note: " + note)
			}
			fmt.Println(view.Line(args[0]), "is valid.")
			return nil
		},
	}
}

func (a *app) kitApplyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "apply NAME KIT", Short: "Add a kit to a sandbox that is made from flags", Example: "  acq kit apply claude-api ./kits/node",
		Args: cobra.ExactArgs(2), ValidArgsFunction: completeInOrder(a.completeNames, completePath),
	}
	how := steering{required: true}
	command.Flags().BoolVar(&how.approve, "auto-approve", false, "do not ask; this gives no grant")
	command.Flags().BoolVar(&how.trust, "trust", false, "give, and print, the grants that the kit asks for")
	command.RunE = func(command *cobra.Command, args []string) error {
		engine, t, flags, err := a.madeFromFlags(args[0], "add a kit block, list it in kits")
		if err != nil {
			return err
		}
		source, err := a.settings.Kit(args[1])
		if err != nil {
			return err
		}
		if source = flagspec.Relative(t.project, source); !slices.Contains(flags.Kits, source) {
			flags.Kits = append(slices.Clone(flags.Kits), source)
		}
		flags.SSHAgent = flagspec.Signs(flags) && (flags.SSHAgent || a.settings.OffersSSHAgent())
		return a.convergeFlags(command.Context(), engine, t, flags, how)
	}
	return command
}

// A currency says whether a sandbox's published kits are those that this acq would pin.
type currency string

const (
	current currency = "current"
	stale   currency = "stale"
	unknown currency = "unknown"
)

func (a *app) currency(r *record.Sandbox) currency {
	commit, err := a.settings.CatalogCommit()
	switch {
	case err != nil || !r.Instance.Complete:
		return unknown
	case slices.ContainsFunc(r.Instance.Setup.Kits, func(kit kits.Kit) bool {
		return strings.HasPrefix(kit.Origin.Source, catalog.Prefix) && kit.Origin.Commit != commit
	}):
		return stale
	}
	return current
}

func updateAdvice(r *record.Sandbox) string {
	if r.Flags == nil {
		return "`acq lock --upgrade`"
	}
	return "`acq kit update " + r.Name + "`"
}

func (a *app) kitCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check NAME", Short: "Say whether a sandbox's published kits are current, stale or unknown", Example: "  acq kit check claude-api",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeName,
		RunE: func(_ *cobra.Command, args []string) error {
			_, found, err := a.openRecord(args[0])
			if err != nil {
				return err
			}
			state := a.currency(found)
			if fmt.Println(state); state == stale {
				a.progress.Say(updateAdvice(found) + " moves them.")
			}
			return nil
		},
	}
}

func (a *app) kitUpdateCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "update NAME", Short: "Move the pins of a sandbox that is made from flags: its kits, agent, image and tier",
		Example: "  acq kit update claude-api --yes", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeName,
	}
	how := steering{required: true, upgrade: true, asks: func(s plan.Sandbox) bool { return s.Action != plan.None }}
	command.Flags().BoolVarP(&how.approve, "yes", "y", false, "do not ask; this gives no grant")
	command.Flags().BoolVar(&how.trust, "trust", false, "give, and print, the grants that the new kits ask for")
	command.RunE = func(command *cobra.Command, args []string) error {
		engine, t, flags, err := a.madeFromFlags(args[0], "move its pins with `acq lock --upgrade`")
		switch {
		case err != nil:
			return err
		case !how.approve && !a.canPrompt():
			return errors.New("there is no terminal to ask on, so nothing was changed; pass --yes to update")
		}
		if err = a.convergeFlags(command.Context(), engine, t, flags, how); errors.Is(err, errDeclined) {
			a.progress.Say("Nothing was changed.")
			return nil
		} else if err == nil {
			fmt.Printf("sandbox.%s is up to date.\n", t.name)
		}
		return err
	}
	return command
}

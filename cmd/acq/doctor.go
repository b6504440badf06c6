package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/view"
	"acq/drivers"
	"acq/drivers/gateway"
	"acq/spec"
	"acq/state"
)

func (a *app) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Check that this machine can run sandboxes", Example: "  acq doctor", Args: cobra.NoArgs,
	}
	asJSON := addJSONFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		engine, err := a.engine()
		if err != nil {
			return err
		}
		findings := []drivers.Finding{checkState(engine)}
		if offer := tunnelOffer(engine); offer != "" {
			findings = append(findings, drivers.Finding{Subject: "resolver", OK: true, Detail: offer})
		}
		// One driver that works is enough.
		healthy, usable := findings[0].OK, false
		for _, backend := range engine.Backends {
			found := diagnose(command.Context(), backend)
			usable = usable || !slices.ContainsFunc(found, func(f drivers.Finding) bool { return !f.OK })
			findings = append(findings, found...)
		}
		if err := showFindings(findings, *asJSON); err != nil || healthy && usable {
			return err
		}
		return exitStatus(1)
	}
	return command
}

func diagnose(ctx context.Context, backend *apply.Backend) []drivers.Finding {
	driver, err := backend.Open()
	if err != nil {
		return []drivers.Finding{{Subject: backend.Name, Detail: err.Error()}}
	}
	return driver.Diagnose(ctx)
}

func checkState(engine *apply.Engine) drivers.Finding {
	records, err := engine.State.All()
	_, secretsErr := engine.Secrets.List()
	if err = errors.Join(err, secretsErr); err != nil {
		return drivers.Finding{Subject: "state", Detail: err.Error()}
	}
	return drivers.Finding{Subject: "state", OK: true, Detail: fmt.Sprintf("%s; sandboxes on record: %d", engine.State.Dir, len(records))}
}

// tunnelOffer is empty unless the host looks to be in a corporate tunnel that the user has not accepted.
func tunnelOffer(engine *apply.Engine) string {
	if given, _ := engine.State.Grants(state.Machine); slices.Contains(given, spec.Grant{Kind: spec.GrantTunnel}) || !gateway.TunnelResolver() {
		return ""
	}
	return "this machine's resolver is in 100.64.0.0/10, as a corporate tunnel's is; if allowed hosts are refused as not public, run `acq trust --tunnel`"
}

func showFindings(findings []drivers.Finding, asJSON bool) error {
	if asJSON {
		return view.JSON(os.Stdout, findings)
	}
	for _, finding := range findings {
		text := strings.TrimSpace(view.Clean(finding.Detail + "\n" + finding.Fix))
		fmt.Printf("%-2s  %s: %s\n", map[bool]string{true: "ok", false: "no"}[finding.OK], finding.Subject, strings.ReplaceAll(text, "\n", "\n    "))
	}
	return nil
}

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
	"acq/cmd/settings"
	"acq/cmd/view"
	"acq/drivers"
	"acq/drivers/gateway"
	"acq/kits"
	"acq/spec"
	"acq/state"
)

func (a *app) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor [NAME]", Short: "Check that this machine can run sandboxes, or that one has the tools which kits expect",
		Example: "  acq doctor\n  acq doctor dev", Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeName,
	}
	asJSON := addJSONFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) > 0 {
			return a.checkImage(command.Context(), args[0], *asJSON)
		}
		engine, err := a.engine()
		if err != nil {
			return err
		}
		findings := []drivers.Finding{checkState(engine)}
		if _, err := a.settings.Get(settings.Backend); err != nil {
			findings = append(findings, drivers.Finding{Subject: "config", Detail: err.Error()})
		}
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

// checkImage only advises: a sandbox may need none of these tools.
func (a *app) checkImage(ctx context.Context, name string, asJSON bool) error {
	engine, found, err := a.openRecord(name)
	if err != nil {
		return err
	}
	var findings []drivers.Finding
	for _, tool := range []string{"bash", "curl", "git", "node", "sudo", "update-ca-certificates"} {
		var status int
		if err := engine.Ready(ctx, found.Project, found.Name, func() (err error) {
			status, err = engine.Exec(ctx, found.Project, found.Name, drivers.Command{
				Argv: []string{"/bin/sh", "-c", `PATH=$PATH:/usr/sbin command -v "$0" >/dev/null`, tool}, User: kits.Agent, Dir: "/",
			})
			return err
		}); err != nil {
			return err
		}
		finding := drivers.Finding{Subject: tool, OK: status == 0, Detail: "is in the sandbox"}
		if !finding.OK {
			finding.Detail, finding.Fix = "is missing, and published kits may need it", "Use an image that has it, or install it with a kit."
		}
		findings = append(findings, finding)
	}
	return showFindings(findings, asJSON)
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

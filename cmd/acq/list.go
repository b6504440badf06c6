package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/flagspec"
	"acq/cmd/view"
	"acq/drivers"
	"acq/kits"
	"acq/kits/program"
	"acq/plan"
	"acq/spec/project"
	"acq/state/record"
)

type listedSandbox struct {
	Name     string      `json:"name"`
	Project  string      `json:"project"`
	Status   string      `json:"status"`
	Driver   string      `json:"driver"`
	Instance string      `json:"instance"`
	Ports    []kits.Port `json:"ports"`
	Warnings []string    `json:"warnings,omitempty"`
}

func listSandbox(r *record.Sandbox, seen drivers.Observation) listedSandbox {
	listed := listedSandbox{Name: r.Name, Project: r.Project, Status: "kept", Ports: []kits.Port{}, Warnings: seen.Warnings}
	if i := r.Instance; i != nil {
		listed.Status, listed.Driver, listed.Instance = string(seen.Status), i.Driver, i.Ref.Name
		listed.Ports = append(listed.Ports, i.Machine.Ports...)
		if !i.Complete {
			listed.Warnings = append(listed.Warnings, plan.Unfinished)
		}
	}
	if seen.Reason != "" {
		listed.Warnings = append(listed.Warnings, seen.Reason)
	}
	for _, i := range r.Instances() {
		if i.Quarantine != "" {
			listed.Warnings = append(listed.Warnings, i.Ref.Name+" is quarantined, because "+i.Quarantine)
			if i == r.Instance || r.Instance == nil {
				listed.Status = "quarantined"
			}
		}
	}
	return listed
}

// recordsOf returns a project's records. Those that cannot be read are reported beside the rest.
func recordsOf(engine *apply.Engine, dir string) (records []*record.Sandbox, failures error) {
	names, failures := engine.State.Names(dir)
	for _, name := range names {
		found, err := engine.State.Read(dir, name)
		if failures = errors.Join(failures, err); found != nil {
			records = append(records, found)
		}
	}
	return records, failures
}

func (a *app) lsCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "ls", Short: "List the project's sandboxes, or outside a project all of yours", Example: "  acq ls\n  acq ls --all --json", Args: cobra.NoArgs,
	}
	asJSON, all := addJSONFlag(command), command.Flags().BoolP("all", "a", false, "list the sandboxes of every project")
	command.RunE = func(command *cobra.Command, _ []string) error {
		engine, dir, err := a.open()
		var records []*record.Sandbox
		columns := 5
		switch {
		case errors.Is(err, project.ErrNotFound), err == nil && *all:
			records, err = engine.State.All()
		case err != nil:
			return err
		default:
			records, err = recordsOf(engine, dir)
			columns--
		}
		var listed []listedSandbox
		for i, seen := range engine.Observe(command.Context(), records) {
			listed = append(listed, listSandbox(records[i], seen))
			for _, warning := range listed[i].Warnings {
				a.progress.Say(fmt.Sprintf("Warning: sandbox.%s: %s", records[i].Name, warning))
			}
		}
		if len(listed) == 0 && err == nil && !*asJSON && isTerminal(os.Stdout) {
			defer a.progress.Say("There are none yet. `acq apply` creates those of a sandbox.hcl, and `acq run claude .` one without a file.")
		}
		if columns == 5 {
			for _, s := range a.unimported(engine, "") {
				a.progress.Say(fmt.Sprintf("Note: the bash tool has %s on %s; `acq import %[1]s` brings it over.", s.Name, s.Backend))
			}
		}
		return errors.Join(err, view.List(os.Stdout, *asJSON, listed, []string{"NAME", "STATUS", "DRIVER", "PORTS", "PROJECT"}[:columns],
			func(s listedSandbox) []string {
				var ports []string
				for _, port := range s.Ports {
					ports = append(ports, fmt.Sprintf("%d->%d", port.Host, port.Guest))
				}
				return []string{s.Name, s.Status, cmp.Or(s.Driver, "-"), cmp.Or(strings.Join(ports, ","), "-"), s.Project}[:columns]
			}))
	}
	return command
}

// openRecord returns the record of a sandbox of this project that has an instance.
func (a *app) openRecord(name string) (*apply.Engine, *record.Sandbox, error) {
	engine, dir, err := a.locate(label(name))
	if err != nil {
		return nil, nil, err
	}
	found, err := engine.Record(dir, label(name))
	return engine, found, err
}

func (a *app) portsCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "ports NAME [--publish HOST:GUEST]", Short: "List a sandbox's published ports, or add one", Example: "  acq ports dev --json\n  acq ports claude-api --publish 3000:3000",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeName,
	}
	asJSON := addJSONFlag(command)
	publish := command.Flags().StringArray("publish", nil, "add a port to a sandbox that is made from flags, as `HOST:GUEST`")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := a.publish(command.Context(), args[0], *publish); err != nil {
			return err
		}
		_, found, err := a.openRecord(args[0])
		if err != nil {
			return err
		}
		return view.List(os.Stdout, *asJSON, found.Instance.Machine.Ports, []string{"NAME", "GUEST", "HOST"}, func(p kits.Port) []string {
			return []string{p.Name, strconv.Itoa(int(p.Guest)), fmt.Sprintf("127.0.0.1:%d", p.Host)}
		})
	}
	return command
}

func (a *app) publish(ctx context.Context, name string, mappings []string) error {
	if len(mappings) == 0 {
		return nil
	}
	engine, t, flags, err := a.madeFromFlags(name, "add a port block")
	if err != nil {
		return err
	}
	if flags.Ports, err = flagspec.Publish(flags.Ports, mappings); err != nil {
		return usageError{err}
	}
	return a.convergeFlags(ctx, engine, t, flags, steering{required: true})
}

func (a *app) logsCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "logs NAME [KIT]", Short: "Show the output of a sandbox's kits and services",
		Example: "  acq logs dev\n  acq logs dev site --follow", Args: cobra.RangeArgs(1, 2), ValidArgsFunction: completeInOrder(a.completeNames, a.completeKit),
	}
	follow := command.Flags().BoolP("follow", "f", false, "keep printing")
	lines := command.Flags().UintP("lines", "n", 200, "show the last `N` lines of each log")
	journal := command.Flags().Bool("journal", false, "show the latest steps that acq took, and not the guest's output")
	command.MarkFlagsMutuallyExclusive("journal", "follow")
	command.RunE = func(command *cobra.Command, args []string) error {
		engine, found, err := a.openRecord(args[0])
		if err != nil {
			return err
		}
		if *journal {
			return view.List(os.Stdout, false, found.Journal, []string{"TIME", "STEP", "RESULT"}, func(e record.Entry) []string {
				return []string{e.Time.Local().Format(time.DateTime), e.Step, map[bool]string{false: "done", true: "failed"}[e.Failed]}
			})
		}
		names, err := logNames(found.Instance, args[1:])
		if err != nil {
			return err
		} else if len(names) == 0 {
			a.progress.Say("It has no kits, and so no output. --journal shows acq's own steps.")
			return nil
		}
		output := &view.CleanWriter{To: os.Stdout}
		defer output.Close()
		_, err = engine.Exec(command.Context(), found.Project, found.Name, drivers.Command{
			Argv: program.Logs(names, strconv.FormatUint(uint64(*lines), 10), *follow), User: kits.Agent, Dir: "/", Stdout: output,
			Env: map[string]string{"PATH": program.SystemPath},
		})
		if errors.Is(err, drivers.ErrNotRunning) {
			return fmt.Errorf("its logs are inside sandbox.%[1]s, which is not running; `acq start %[1]s` starts it", found.Name)
		}
		return err
	}
	return command
}

// logNames lists the logs of the chosen kit, or of all.
func logNames(instance *record.Instance, chosen []string) (names []string, err error) {
	all := slices.Sorted(maps.Keys(instance.Kits))
	if len(chosen) == 0 {
		chosen = all
	}
	for _, name := range chosen {
		kit, has := instance.Kits[strings.TrimPrefix(name, "kit.")]
		if !has && len(all) == 0 {
			return nil, fmt.Errorf("the sandbox has no kit named %q, nor any other; --journal shows acq's own steps", name)
		} else if !has {
			return nil, fmt.Errorf("the sandbox has no kit named %q; it has: %s", name, strings.Join(all, ", "))
		}
		names = append(append(names, strings.TrimPrefix(name, "kit.")), kit.Services...)
	}
	return names, nil
}

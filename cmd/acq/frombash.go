package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"acq/apply"
	"acq/cmd/flagspec"
	"acq/cmd/view"
	"acq/kits/catalog"
	"acq/spec"
	"acq/spec/hostpath"
	"acq/spec/project"
	"acq/state/bashacq"
	"acq/state/record"
	"acq/state/secrets"
)

func (a *app) bash() bashacq.Files {
	dirs, _ := a.folders() // The engine was made from them.
	return a.settings.Bash(a.standardFolder(dirs.home, "XDG_STATE_HOME", ".local/state"), a.standardFolder(dirs.home, "XDG_DATA_HOME", ".local/share"))
}

// bashProject is the folder of a sandbox of the bash tool, or "". An old note has none, but the name may be that of here.
func bashProject(sandbox bashacq.Sandbox, here string) string {
	if sandbox.Workspace != "" {
		return hostpath.Real(sandbox.Workspace)
	}
	if flagspec.IsNameIn(sandbox.Name, here) {
		return here
	}
	return ""
}

// unimported lists the bash tool's sandboxes for which acq has no record. A name limits them to it.
func (a *app) unimported(engine *apply.Engine, name string) []bashacq.Sandbox {
	var records []*record.Sandbox
	noted := a.bash().Sandboxes()
	if len(noted) > 0 {
		records, _ = engine.State.All() // One that cannot be read refuses the import.
	}
	return slices.DeleteFunc(noted, func(s bashacq.Sandbox) bool {
		return cmp.Or(name, s.Name) != s.Name || cmp.Or(a.backend, s.Backend) != s.Backend ||
			slices.ContainsFunc(records, func(r *record.Sandbox) bool {
				return r.Name == s.Name && r.Project == cmp.Or(bashProject(s, ""), r.Project)
			})
	})
}

// importFromBash makes a record from the bash tool's notes, and returns its project.
func (a *app) importFromBash(ctx context.Context, engine *apply.Engine, noted []bashacq.Sandbox) (string, error) {
	sandbox := noted[0]
	if len(noted) > 1 {
		return "", fmt.Errorf("the bash tool has %s on %s and on %s; choose with --backend", sandbox.Name, sandbox.Backend, noted[1].Backend)
	}
	here, err := realWorkdir()
	if err != nil {
		return "", err
	}
	dir := bashProject(sandbox, here)
	if dir == "" && flagspec.AgentOf(sandbox.Name) != "" {
		return "", fmt.Errorf("the bash tool did not note the workspace of %s; run this in that folder", sandbox.Name)
	}
	if dir, err = a.workspaceFolder(cmp.Or(dir, here)); err != nil {
		return "", err
	}
	flags, err := a.flagsFromBash(engine, sandbox, dir)
	if err != nil {
		return "", err
	}
	uncopied, err := engine.Succeed(ctx, dir, sandbox.Name, sandbox.Backend, flags)
	if err != nil {
		return "", err
	}
	name := view.Line(sandbox.Name)
	fmt.Printf("Imported sandbox.%s from the bash tool: %s in %s, with %d kits. `acq run %[1]s` starts it.\n", name, view.Line(flags.Agent), view.Line(dir), len(flagspec.Sources(flags)))
	fmt.Printf("The bash tool notes no port or further workspace; give those again. Its own instance is left as it is on %s.\n", view.Line(sandbox.Backend))
	switch r, _ := engine.State.Read(dir, sandbox.Name); {
	case r != nil && r.Seed != nil:
		fmt.Println("The sandbox will start with a copy of that instance's whole disk, so leave it stopped until then.")
	case uncopied == nil:
		fmt.Printf("Its agents' history and logins were copied. For its whole disk, stop it with %s, run `acq rm %s`, and import it again.\n", sandbox.Backend, name)
	case errors.Is(uncopied, apply.ErrStopped):
		fmt.Printf("Its agents' history was NOT copied, since %v. For that, start it with %s, run `acq rm %s`, and import it again.\n", uncopied, sandbox.Backend, name)
	default:
		fmt.Printf("Its agents' history was NOT copied: %s.\n", view.Line(uncopied.Error()))
	}
	if sandbox.Clone != "" {
		fmt.Printf("Its clone stays in %s; `git fetch sandbox-%s` brings its commits to your checkout.\n", view.Line(sandbox.Clone), name)
	}
	a.suggestSecrets(engine, sandbox.Name)
	return dir, nil
}

func (a *app) flagsFromBash(engine *apply.Engine, sandbox bashacq.Sandbox, dir string) (*record.Flags, error) {
	flags := &record.Flags{
		Agent: cmp.Or(sandbox.Agent, flagspec.AgentOf(sandbox.Name), spec.Shell), Workspaces: []record.Workspace{{Path: "."}},
		Clone: sandbox.Clone != "", DefaultKits: new(true),
	}
	if !slices.Contains(project.AgentNames(), flags.Agent) {
		return nil, fmt.Errorf("%s has the agent %q, which this acq does not know", sandbox.Name, flags.Agent)
	}
	if !sandbox.ChoseProviders {
		sandbox.ProviderKits = []string{catalog.Provider}
	}
	// The bash tool notes no tier, so the variables that it ran with are the best guide.
	err := a.settings.Shape(flags, false, true)
	for into, refs := range map[*[]string][]string{&flags.ProviderKits: sandbox.ProviderKits, &flags.ExtraKits: sandbox.ExtraKits, &flags.Kits: sandbox.Kits} {
		for i, ref := range refs {
			// Its older versions noted a folder as it was typed.
			if ref[0] == '.' {
				refs[i] = filepath.Join(dir, ref)
			}
		}
		sources, kitErr := a.kitSources(refs)
		*into, err = relativeAll(dir, sources), errors.Join(err, kitErr)
	}
	if flags.Image, flags.SSHAgent = cmp.Or(a.settings.Image(), flags.Image), a.settings.OffersSSHAgent(); err == nil {
		flags.Secrets, err = a.offeredSecrets(engine, secrets.Scope{Project: dir, Sandbox: sandbox.Name}, flags)
	}
	return flags, err
}

// suggestSecrets names `secret import` if the bash tool lists a key, global or the sandbox's, that acq lacks.
func (a *app) suggestSecrets(engine *apply.Engine, sandbox string) {
	stored, _ := engine.Secrets.List() // It is only advice.
	for _, secret := range a.bash().ListSecrets() {
		if cmp.Or(secret.Sandbox, sandbox) == sandbox &&
			!slices.ContainsFunc(stored, func(e secrets.Entry) bool { return e.Name == secret.Service && e.Scope.Sandbox == secret.Sandbox }) {
			a.progress.Say(fmt.Sprintf("Note: the bash tool has a key for %s, and acq has not; `acq secret import --all` copies its keys.", secret.Service))
			return
		}
	}
}

// welcome comes before a new sandbox is made from flags.
func (a *app) welcome(ctx context.Context, engine *apply.Engine, t target) error {
	a.suggestSecrets(engine, t.name)
	if slices.ContainsFunc(a.unimported(engine, t.name), func(s bashacq.Sandbox) bool { return bashProject(s, t.project) == t.project }) {
		a.progress.Say(fmt.Sprintf("Note: the bash tool's %[1]s is left as it is, and this is a new one. `acq rm %[1]s` and `acq import %[1]s` bring its kits and history over.", t.name))
	}
	return a.offerGitHubToken(ctx, engine, secrets.Scope{Project: t.project, Sandbox: t.name})
}

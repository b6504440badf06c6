package project

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"acq/kits"
	"acq/kits/hybrid"
	"acq/kits/program"
	"acq/kits/suggest"
	"acq/spec"
	"acq/spec/lockfile"
)

// knownAgent returns the agent of acq's table that the sandbox names, and where.
func (i instance) knownAgent() (agent spec.Agent, at hcl.Range, known bool) {
	written := i.scope.Get(i.block, "agent")
	name, _ := written.Text()
	agent, known = spec.AgentNamed(name)
	return agent, written.At, known
}

// wantedImage returns the image that the sandbox names, or else the one that its agent comes in, and where.
func (i instance) wantedImage() (string, hcl.Range) {
	if i.image != "" {
		return i.image, i.block.Last("image").Expr.Range()
	}
	agent, at, _ := i.knownAgent()
	return agent.Image, at
}

// addAgent puts the built-in kits around the listed ones, and returns notes for the plan.
func (l *loader) addAgent(i instance, setup *kits.Setup, pins map[string]lockfile.AgentPin) (notes []string) {
	written := i.scope.Get(i.block, "agent")
	name, named := written.Text()
	own := -1
	for at, kit := range setup.Kits {
		if kit.Launch != nil && (!named || kit.Launch.Agent == name) {
			own = at
		}
	}
	if own >= 0 {
		name = setup.Kits[own].Launch.Agent
	}
	agent, known := spec.AgentNamed(name)
	if name == spec.Shell || own < 0 && !known {
		if named && name != spec.Shell && l.allKitsRead(i) {
			written.Errorf("acq knows no agent %q, and no kit of the sandbox gives one. %s", name, suggest.Hint(name, AgentNames()))
		}
		return nil
	}

	// Many sandboxes share one list of kits.
	setup.Kits, setup.Launch = slices.Clone(setup.Kits), &kits.Launch{Agent: name, Argv: []string{agent.Command}}
	last, notes := l.agentFiles(name, agent.Files, *setup)
	switch {
	case own >= 0:
		kit := &setup.Kits[own]
		setup.Launch = kit.Launch
		check := program.CheckEntrypoint(kit.Launch.Argv[0], fmt.Sprintf("kit.%s should have installed it; acq logs shows what its steps said, and acq apply runs them again.", kit.Name))
		kit.Commands = append(slices.Clip(kit.Commands), check)
	case agent.NPM != nil:
		wanted := l.packageOf(agent, pins[name])
		first := kits.Kit{Name: kits.Installer(name), Package: wanted, Commands: []kits.Command{program.InstallAgent(wanted)}}
		for name, script := range agent.NPM.Launcher {
			first.Files = append(first.Files, kits.File{Path: path.Join(program.LauncherDir, name), Mode: 0o755, Digest: l.contents.Add([]byte(script))})
			setup.Launch.Argv = []string{program.Launcher}
		}
		first.Normalize()
		setup.Kits = slices.Insert(setup.Kits, 0, first)
		last.Commands = append(last.Commands, program.TryAgent(wanted, agent.NPM.Node),
			program.CheckEntrypoint(agent.Command, "Keep /usr/local/bin on a PATH that you set. If it was deleted, acq apply installs it again."))
	default:
		last.Commands = append(last.Commands, program.CheckEntrypoint(agent.Command,
			fmt.Sprintf("acq does not install %s: use an image that has it, such as %s, or list a kit that installs it.", name, agent.Image)))
	}
	if last.Normalize(); len(last.Files)+len(last.Commands) > 0 {
		setup.Kits = append(setup.Kits, last)
	}
	if len(agent.Env) > 0 {
		env := maps.Clone(agent.Env)
		maps.Copy(env, setup.Env)
		setup.Env = env
	}
	return notes
}

// AgentNames lists the values of `agent` that need no kit.
func AgentNames() []string {
	names := []string{spec.Shell}
	for _, agent := range spec.Agents() {
		names = append(names, agent.Name)
	}
	return names
}

// allKitsRead is false while a kit that may give an agent has not been fetched.
func (l *loader) allKitsRead(i instance) bool {
	return !slices.ContainsFunc(l.listedKits(i), func(k *kit) bool { return !k.source.Raw.IsNull() && k.ownName == "" })
}

func (l *loader) packageOf(agent spec.Agent, pin lockfile.AgentPin) *kits.Package {
	wanted := &kits.Package{
		Agent: agent.Name, Version: pin.Version, Program: agent.NPM.Program,
		Builds: map[kits.Platform]kits.Tarball{}, Cache: filepath.Join(l.options.CacheDir, "agents"),
	}
	for platform := range agent.NPM.Builds {
		build := agent.NPM.Tarball(platform, pin.Version)
		if build.Integrity = pin.Hashes[platform]; build.Integrity != "" {
			wanted.Builds[platform] = build
		}
	}
	return wanted
}

// agentFiles starts the kit [kits.AgentSetup]. It yields each path that a listed kit writes.
func (l *loader) agentFiles(agent string, files []spec.AgentFile, listed kits.Setup) (kit kits.Kit, notes []string) {
	kit.Name = kits.AgentSetup
	context, taken := l.context(listed), listed.FilePaths()
	quoted, _ := json.Marshal(context) // A string always can be.
	marks := strings.NewReplacer(spec.Context, context, spec.QuotedContext, strings.ReplaceAll(string(quoted), "\x7f", `\u007f`))
	if context != "" && !slices.ContainsFunc(files, func(file spec.AgentFile) bool { return file.Context != "" }) {
		notes = append(notes, fmt.Sprintf("acq knows no place where %s reads context, so that of the kits is only in %s", agent, hybrid.ContextDir))
	}
	for _, file := range files {
		text, at := file.Text, file.Path
		if context != "" {
			text += marks.Replace(file.Context)
		}
		if _, found := slices.BinarySearch(taken, at); found {
			if text != "" {
				notes = append(notes, fmt.Sprintf("a kit writes %s, so %s lacks the settings or context that acq would put there", at, agent))
			}
			continue
		}
		// With no text, a link is still looked for: one may have come back with the agent's history.
		switch file.Claim {
		case spec.Linked:
			kit.Commands, at = append(kit.Commands, program.Link(at)), program.OfferDir+at
		case spec.Seeded:
			kit.Commands, at = append(kit.Commands, program.Seed(at)), program.OfferDir+at
		case spec.Owned:
		}
		if text == "" {
			continue
		}
		kit.Files = append(kit.Files, kits.File{Path: at, Mode: 0o644, Digest: l.contents.Add([]byte(text))})
	}
	return kit, notes
}

// context joins the kits' agentContext, in their order.
func (l *loader) context(listed kits.Setup) string {
	var parts []string
	seen := map[string]bool{}
	for _, kit := range listed.Kits {
		for _, file := range kit.Files {
			if path.Dir(file.Path) == hybrid.ContextDir && path.Ext(file.Path) == ".md" && !seen[file.Path] {
				parts, seen[file.Path] = append(parts, strings.TrimSpace(string(l.contents[file.Digest]))+"\n"), true
			}
		}
	}
	return strings.Join(parts, "\n")
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"acq/cmd/flagspec"
	"acq/cmd/settings"
	"acq/spec"
	"acq/spec/hostpath"
	"acq/state/record"
)

// runFlags are the flags of `run` and `create`.
type runFlags struct {
	file *fileFlags
	how  steering
	// given reports whether a flag was typed.
	given func(name string) bool

	name, image, cpus, memory                           string
	kits, publish, secrets                              []string
	clone, noProviderKits, noDefaultKits, noUpdateCheck bool
}

func (a *app) addRunFlags(command *cobra.Command) *runFlags {
	f, set := &runFlags{file: a.addFileFlags(command, true)}, command.Flags()
	f.given = func(name string) bool { return set.Changed(name) || name == "image" && set.Changed("template") }
	set.StringVar(&f.name, "name", "", "call the sandbox `NAME`, and not AGENT-FOLDER")
	set.StringArrayVar(&f.kits, "kit", nil, "add a `KIT`: a folder, a git+https:// source, or a name from `acq kit list`")
	set.StringVar(&f.image, "image", "", "use this OCI `IMAGE`")
	set.StringVarP(&f.image, "template", "t", "", "the same as --image `IMAGE`")
	set.BoolVar(&f.clone, "clone", false, "give it a clone of the first PATH, and not your own files")
	set.StringArrayVar(&f.publish, "publish", nil, "publish a port on the host's loopback, as `HOST:GUEST`")
	set.StringArrayVar(&f.secrets, "secret", nil, "give it the secret `NAME`, and none that is not named")
	set.StringVar(&f.cpus, "cpus", "", "give it `N` processors")
	set.StringVarP(&f.memory, "memory", "m", "", "give it this `SIZE` of memory")
	set.BoolVar(&f.noProviderKits, "no-provider-kits", false, "leave the provider kits out of the default kits")
	set.BoolVar(&f.noDefaultKits, "no-default-kits", false, "leave out all the default kits")
	set.BoolVar(&f.noUpdateCheck, "no-update-check", false, "do not say when its published kits are behind")
	set.BoolVar(&f.how.approve, "auto-approve", false, "do not ask; this gives no grant")
	set.BoolVar(&f.how.trust, "trust", false, "give, and print, the grants that its kits or its file ask for")
	set.BoolVar(&f.how.replace, "replace", false, "recreate the sandbox")
	set.Func("profile", "", func(string) error {
		return errors.New("acq takes no sbx profile; ACQ_NETWORK_TIER, or tier in sandbox.hcl, says what a sandbox may reach")
	})
	_ = set.MarkHidden("profile") // The flag exists.
	return f
}

// shaping lists the typed flags that say what the sandbox is.
func (f *runFlags) shaping() []string {
	return slices.DeleteFunc([]string{"kit", "image", "clone", "publish", "secret", "cpus", "memory", "no-provider-kits", "no-default-kits"},
		func(name string) bool { return !f.given(name) })
}

// A workspaceArg is a PATH of the command line. mode is "" unless it was typed.
type workspaceArg struct {
	path string
	mode spec.WorkspaceMode
}

// parseWorkspaces returns real paths. With none, that is the present folder.
func (a *app) parseWorkspaces(args []string) (all []workspaceArg, err error) {
	if len(args) == 0 {
		args = []string{"."}
	}
	for _, arg := range args {
		var w workspaceArg
		for _, mode := range []spec.WorkspaceMode{spec.ReadOnly, spec.ReadWrite} {
			if path, has := strings.CutSuffix(arg, ":"+string(mode)); has && w.mode == "" {
				arg, w.mode = path, mode
			}
		}
		if w.path, err = a.workspaceFolder(arg); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(all, func(other workspaceArg) bool { return other.path == w.path }) {
			return nil, usagef("%s is named twice", w.path)
		}
		all = append(all, w)
		a.settings.Project = all[0].path
	}
	return all, nil
}

func (a *app) workspaceFolder(arg string) (string, error) {
	dirs, err := a.folders()
	if err != nil {
		return "", err
	}
	// A shell leaves the ~ of "~:ro" as it is.
	path, err := a.settings.Folder(arg)
	if err != nil {
		return "", err
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, os.ErrNotExist):
		return "", fmt.Errorf("the folder %s does not exist; arguments for the agent go after --", path)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is not a folder; arguments for the agent go after --", path)
	case path == filepath.Dir(path), dirs.home != "" && hostpath.Within(hostpath.Real(dirs.home), path):
		return "", fmt.Errorf("%s would show the agent your whole home folder, with your keys and logins; change to a project's folder, or name one", path)
	}
	return path, nil
}

func realWorkdir() (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(here)
}

// shape lays the variables, and then what was typed, over what the sandbox was last given.
func (a *app) shape(t target, typed *runFlags, hasKey bool) (*record.Flags, error) {
	var before record.Flags
	if t.record != nil {
		before = *t.record.Flags
	}
	f := before
	f.Agent, f.Workspaces = cmp.Or(t.agent, f.Agent), mergeWorkspaces(t, f.Workspaces)
	f.Typed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.Typed, typed.shaping()))))
	if f.Agent != before.Agent && !slices.Contains(f.Typed, "secret") {
		former, _ := spec.AgentNamed(before.Agent)
		f.Secrets = slices.DeleteFunc(slices.Clone(f.Secrets), func(s spec.Secret) bool { return s.Name == former.Secret })
	}
	if typed.given("secret") {
		hasKey = hasKey && slices.Contains(typed.secrets, providerSecret)
	} else if slices.Contains(f.Typed, "secret") {
		hasKey = hasKey && slices.ContainsFunc(f.Secrets, func(s spec.Secret) bool { return s.Name == providerSecret })
	}
	if typed.given("no-default-kits") {
		f.DefaultKits = map[bool]*bool{true: new(false)}[typed.noDefaultKits]
	}
	if err := a.settings.Shape(&f, t.record == nil, hasKey); err != nil {
		return nil, err
	}
	cpus, cpusErr := settings.ParseCPUs(typed.cpus)
	memory, memoryErr := settings.ParseMemory(typed.memory)
	ports, portsErr := flagspec.Publish(nil, typed.publish)
	if err := errors.Join(cpusErr, memoryErr, portsErr); err != nil {
		return nil, usageError{err}
	}
	sources, err := a.kitSources(typed.kits)
	if err != nil {
		return nil, err
	}
	override(&f, typed, "image", &f.Image, typed.image, before.Image)
	override(&f, typed, "clone", &f.Clone, typed.clone, before.Clone)
	override(&f, typed, "cpus", &f.CPUs, cpus, before.CPUs)
	override(&f, typed, "memory", &f.Memory, memory, before.Memory)
	override(&f, typed, "publish", &f.Ports, ports, before.Ports)
	override(&f, typed, "kit", &f.Kits, sources, before.Kits)
	override(&f, typed, "no-provider-kits", &f.NoProviderKits, typed.noProviderKits, before.NoProviderKits)
	if image := a.settings.Image(); image != "" && image != f.Image && (typed.given("image") || !slices.Contains(f.Typed, "image")) {
		if f.Image = image; typed.given("image") {
			a.progress.Say("Note: ACQ_MSB_IMAGE outranks --image.")
		}
	}
	if f.Clone && f.Workspaces[0].ReadOnly {
		return nil, usagef("a clone cannot be read-only; leave out :ro or pass --clone=false, or write :rw")
	}
	// --secret chooses every credential, so the ssh-agent then comes only with a kit that was typed too.
	withheld := slices.Contains(f.Typed, "secret") && !slices.Contains(f.Kits, flagspec.SigningKit)
	f.SSHAgent = flagspec.Signs(&f) && !withheld && (f.SSHAgent || a.settings.OffersSSHAgent())
	for _, list := range []*[]string{&f.ProviderKits, &f.ExtraKits, &f.Kits} {
		*list = relativeAll(t.project, *list)
	}
	return &f, nil
}

// override lets a flag outrank a variable, also at later runs that leave the flag out.
func override[T any](f *record.Flags, typed *runFlags, name string, field *T, now, before T) {
	if typed.given(name) {
		*field = now
	} else if slices.Contains(f.Typed, name) {
		*field = before
	}
}

func relativeAll(project string, paths []string) (all []string) {
	for _, path := range paths {
		all = append(all, flagspec.Relative(project, path))
	}
	return all
}

// kitSources leaves out "", so that --kit "" asks for none.
func (a *app) kitSources(refs []string) (sources []string, err error) {
	for _, ref := range slices.DeleteFunc(slices.Clone(refs), func(ref string) bool { return ref == "" }) {
		source, err := a.settings.Kit(ref)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// mergeWorkspaces keeps a mode that is left out, and all of them if only the project is named.
func mergeWorkspaces(t target, recorded []record.Workspace) (merged []record.Workspace) {
	if len(recorded) > 0 && (len(t.workspaces) == 0 || len(t.workspaces) == 1 && t.workspaces[0].mode == "") {
		return recorded
	}
	for _, arg := range t.workspaces {
		w := record.Workspace{Path: flagspec.Relative(t.project, arg.path), ReadOnly: true}
		w.ReadOnly = arg.mode == spec.ReadOnly || arg.mode == "" && slices.Contains(recorded, w)
		merged = append(merged, w)
	}
	return merged
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/cmd/settings"
	"acq/cmd/view"
	"acq/drivers"
	"acq/drivers/gitguard/gitconfig"
	"acq/kits/program"
	"acq/spec/project"
	"acq/state"
	"acq/state/record"
	"acq/state/secrets"
)

// An app is one run of acq. It reads the environment once, and makes what is costly only on need.
type app struct {
	environ []string
	backend string
	// started says that the command line was accepted.
	started bool

	settings *settings.Settings
	progress *view.Progress
	engine   func() (*apply.Engine, error)
}

func newApp(environ []string) *app {
	a := &app{environ: environ}
	dirs, _ := a.folders() // What uses them reports it.
	a.settings = settings.Open(environ, dirs.config)
	a.progress = &view.Progress{To: os.Stderr, Color: a.color(os.Stderr)}
	if isTerminal(os.Stderr) && a.getenv("TERM") != "dumb" && !a.isSet("ACQ_DEBUG") && !a.settings.NoProgress() {
		a.progress.Size = func() (int, int) { return terminalSize(os.Stderr) }
	}
	a.engine = sync.OnceValues(a.newEngine)
	return a
}

func (a *app) getenv(name string) string { return drivers.Getenv(a.environ, name) }

func (a *app) isSet(name string) bool {
	return !slices.Contains([]string{"", "0", "false"}, strings.ToLower(a.getenv(name)))
}

// folders are acq's own.
type folders struct{ home, state, data, config, cache string }

func (f folders) reserved() []string { return []string{f.state, f.data, f.config, f.cache} }

func (a *app) folders() (f folders, err error) {
	f.home, _ = os.UserHomeDir()
	locate := func(own, standard, underHome string) string {
		dir := cmp.Or(a.getenv(own), a.standardFolder(f.home, standard, underHome))
		if !filepath.IsAbs(dir) {
			err = fmt.Errorf("acq's folder %q is not an absolute path; set HOME, %s or %s to one", dir, standard, own)
		}
		return filepath.Clean(dir)
	}
	f.state = locate("ACQ_STATE_DIR", "XDG_STATE_HOME", ".local/state")
	f.data = locate("ACQ_DATA_DIR", "XDG_DATA_HOME", ".local/share")
	f.config = locate("ACQ_CONFIG_DIR", "XDG_CONFIG_HOME", ".config")
	f.cache = locate("ACQ_CACHE_DIR", "XDG_CACHE_HOME", ".cache")
	return f, err
}

// standardFolder is acq's under an XDG variable, whose specification has relative values ignored.
func (a *app) standardFolder(home, variable, underHome string) string {
	if dir := a.getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "acq")
	}
	return filepath.Join(home, underHome, "acq")
}

func (a *app) newEngine() (*apply.Engine, error) {
	dirs, err := a.folders()
	if err != nil {
		return nil, err
	}
	var trace func(string)
	if a.isSet("ACQ_DEBUG") {
		trace = a.progress.Say
	}
	preferred, _ := a.settings.Backend() // A config.yaml that is wrong stops only what may choose a driver.
	environ := a.environ
	if a.settings.NoKeyring() {
		environ = append(slices.Clone(environ), "ACQ_KEYRING=off")
	}
	engine := &apply.Engine{
		State:   state.Store{Dir: dirs.state},
		Secrets: secrets.Open(secrets.Options{StateDir: dirs.state, ConfigDir: dirs.config, Environ: environ}),
		DataDir: dirs.data, Environ: a.environ,
		Backends: a.backends(dirs, trace),
		Forced:   a.backend, Preferred: preferred,
		Git:      a.gitConfigs(),
		Progress: a.progress.Report, Trace: trace,
	}
	return engine, nil
}

// gitConfigs asks git once for each folder, however many sandboxes share it.
func (a *app) gitConfigs() func(context.Context, string) (program.Git, error) {
	var mutex sync.Mutex
	configs := map[string]func() (program.Git, error){}
	return func(ctx context.Context, dir string) (program.Git, error) {
		mutex.Lock()
		if configs[dir] == nil {
			configs[dir] = sync.OnceValues(func() (program.Git, error) {
				files, err := gitconfig.ForGuest(ctx, dir, a.environ)
				return program.Git(files), err
			})
		}
		read := configs[dir]
		mutex.Unlock()
		return read()
	}
}

// open returns the engine and the project's folder. Sandboxes stay in reach when their file has gone, as on another branch.
func (a *app) open() (*apply.Engine, string, error) {
	engine, err := a.engine()
	if err != nil {
		return nil, "", err
	}
	here, err := os.Getwd()
	if err != nil {
		return nil, "", err
	}
	found, notFound := project.Find(here)
	if notFound != nil && !errors.Is(notFound, project.ErrNotFound) {
		return nil, "", notFound
	}
	dir, err := filepath.EvalSymlinks(here)
	for ; err == nil && len(dir) > len(found) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if records, err := recordsOf(engine, dir); err != nil || slices.ContainsFunc(records, func(r *record.Sandbox) bool { return r.Flags == nil }) {
			return engine, dir, nil
		}
	}
	return engine, found, notFound
}

// openHere is open for what also concerns sandboxes that are made from flags, whose project may be any folder.
func (a *app) openHere() (*apply.Engine, string, error) {
	engine, dir, err := a.open()
	if err != nil && !errors.Is(err, project.ErrNotFound) {
		return nil, "", err
	}
	here, err := realWorkdir()
	if names, _ := engine.State.Names(here); dir == "" || len(names) > 0 {
		dir = here
	}
	return engine, dir, err
}

// fileFlags are the flags of the commands that read sandbox.hcl.
type fileFlags struct {
	vars   []string
	locked bool
}

func (a *app) addFileFlags(command *cobra.Command, lockedInCI bool) *fileFlags {
	flags := &fileFlags{}
	command.Flags().StringArrayVar(&flags.vars, "var", nil, "set a variable, as `NAME=VALUE`")
	command.Flags().BoolVar(&flags.locked, "locked", lockedInCI && a.isSet("CI"), "fail if the lockfile lacks an entry")
	return flags
}

func (a *app) loadOptions(flags *fileFlags) (*apply.Engine, project.Options, error) {
	engine, dir, err := a.open()
	if err != nil {
		return nil, project.Options{}, err
	}
	options, err := a.optionsFor(engine, dir, flags)
	return engine, options, err
}

// optionsFor says how to read the project in dir.
func (a *app) optionsFor(engine *apply.Engine, dir string, flags *fileFlags) (options project.Options, err error) {
	dirs, _ := a.folders() // The engine was made from them.
	options = project.Options{
		Dir: dir, Version: version, Environ: a.environ, Locked: flags.locked, Progress: a.progress.Say,
		Home: dirs.home, CacheDir: dirs.cache, Reserved: dirs.reserved(), HasImage: engine.HasImage, ProviderPins: a.settings.ProviderPins,
	}
	if options.Vars, err = flags.values(); err != nil {
		return options, err
	}
	if options.CatalogCommit, err = a.settings.CatalogCommit(); err != nil {
		return options, err
	}
	options.LocalPins, err = engine.State.LocalPins(dir)
	return options, err
}

func (a *app) load(ctx context.Context, flags *fileFlags) (*apply.Engine, *project.Project, error) {
	engine, dir, err := a.open()
	if err != nil {
		return nil, nil, err
	}
	file, err := a.loadIn(ctx, engine, dir, flags)
	return engine, file, err
}

func (a *app) loadIn(ctx context.Context, engine *apply.Engine, dir string, flags *fileFlags) (*project.Project, error) {
	options, err := a.optionsFor(engine, dir, flags)
	_, configErr := a.settings.Backend()
	if err = errors.Join(err, configErr); err != nil {
		return nil, err
	}
	return project.Load(ctx, options)
}

func savePins(engine *apply.Engine, file *project.Project) error {
	return errors.Join(file.WriteLock(), engine.State.SaveLocalPins(file.Dir, file.LocalPins))
}

func addJSONFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON")
}

package starter

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"acq/spec/hostpath"
)

// A HostImage describes a guest that runs the host's own programs.
type HostImage struct {
	// Folders are the host's that it sees, and Path is its search path.
	Folders, Path []string
}

// A toolbox finds the user's tools, and notes what a guest must be lent to run them.
type toolbox struct {
	Options
	// folders are to be shared read-only.
	folders []string
	// before and after go around the guest's own search path.
	before, after []string
	// lent names the tools that need any of this.
	lent []string
}

// prefixQueries make a language say where it is installed, which a version manager's shim hides.
var prefixQueries = map[string][]string{
	"node":    {"node", "-p", "require('path').resolve(process.execPath, '../..')"},
	"go":      {"go", "env", "GOROOT"},
	"python3": {"python3", "-I", "-c", "import sys, ensurepip; print(sys.base_prefix)"},
	"cargo":   {"rustc", "--print", "sysroot"},
}

// provide lets the guest run each tool, or says why it cannot.
func (t *toolbox) provide(ctx context.Context, tools []string) (obstacle string) {
	if t.Host == nil {
		return "acq cannot tell whether the sandbox's image has " + tools[len(tools)-1]
	}
	for _, name := range tools {
		if prefixQueries[name] == nil {
			obstacle = t.provideProgram(name)
		} else if obstacle = t.provideLanguage(ctx, name, t.usersPath()); obstacle != "" && t.provideLanguage(ctx, name, t.Host.Path) == "" {
			obstacle = "" // The system's will do.
		}
		if obstacle != "" {
			return obstacle
		}
	}
	return ""
}

func (t *toolbox) provideLanguage(ctx context.Context, name string, path []string) (obstacle string) {
	query := prefixQueries[name]
	program := t.lookUp(query[0], path)
	if program == "" {
		return name + " is not installed"
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, program, query[1:]...)
	// Not in the project, whose files would choose what a shim runs on the host.
	command.Dir, command.WaitDelay = "/", time.Second
	command.Env = append(slices.Clone(t.Environ), "GOTOOLCHAIN=local", "RUSTUP_AUTO_INSTALL=0")
	answer, err := command.Output()
	prefix := strings.TrimSpace(string(answer))
	switch {
	case err != nil && name == "python3":
		return program + " cannot make a virtual environment (on Debian and Ubuntu, install python3-venv)"
	case err != nil || !filepath.IsAbs(prefix):
		return program + " does not say where it is installed"
	}
	prefix = hostpath.Real(prefix)
	program = filepath.Join(prefix, "bin", name)
	if t.inGuest(name) == hostpath.Real(program) {
		return ""
	}
	return t.lend(program, prefix, &t.before)
}

// provideProgram is for a package manager, which either came with its language or is one file.
func (t *toolbox) provideProgram(name string) (obstacle string) {
	if found := t.inGuest(name); found != "" {
		if !t.inSystem(found) {
			t.lent = append(t.lent, name)
		}
		return ""
	}
	found := t.lookUp(name, t.usersPath())
	if found == "" {
		return name + " is not installed"
	}
	program := hostpath.Real(found)
	if filepath.Base(program) != name || !isBinary(program) {
		return cannotLend(found)
	}
	return t.lend(program, filepath.Dir(program), &t.after) // What else is in that folder should hide nothing.
}

func cannotLend(program string) string {
	return fmt.Sprintf("the sandbox cannot be given %s by itself", program)
}

// lend shares the folder that holds a program, if that is enough to run it and shows little else.
func (t *toolbox) lend(program, folder string, path *[]string) (obstacle string) {
	private := append([]string{filepath.Join(t.Home, ".local"), t.Dir}, t.Reserved...)
	// These package managers keep a program's libraries elsewhere.
	scattered := []string{"/Cellar/", "/nix/store/", "/gnu/store/", "/snap/"}
	switch {
	case !hostpath.Within(hostpath.Real(program), folder) && !t.sees(hostpath.Real(program)):
		return cannotLend(program)
	case t.sees(folder):
	case hostpath.Within(folder, t.Dir),
		slices.ContainsFunc(private, func(other string) bool { return hostpath.Within(hostpath.Real(other), folder) }),
		slices.ContainsFunc(scattered, func(part string) bool { return strings.Contains(folder, part) }):
		return cannotLend(program)
	default:
		t.folders = append(t.folders, folder)
	}
	if bin := filepath.Dir(program); !slices.Contains(*path, bin) {
		*path = append(*path, bin)
	}
	t.lent = append(t.lent, filepath.Base(program))
	return ""
}

func withinAny(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return hostpath.Within(path, folder) })
}

func (t *toolbox) inSystem(path string) bool {
	return withinAny(path, t.Host.Folders...) && !withinAny(path, t.Home)
}

func (t *toolbox) sees(path string) bool { return t.inSystem(path) || withinAny(path, t.folders...) }

func (t *toolbox) guestPath() []string { return slices.Concat(t.before, t.Host.Path, t.after) }

// inGuest returns the real path of what the guest would run by that name, or "".
func (t *toolbox) inGuest(name string) string {
	for _, folder := range t.guestPath() {
		if found := t.lookUp(name, []string{folder}); found != "" && t.sees(hostpath.Real(found)) {
			return hostpath.Real(found)
		}
	}
	return ""
}

func (o Options) usersPath() (folders []string) {
	for _, entry := range o.Environ {
		if value, found := strings.CutPrefix(entry, "PATH="); found {
			folders = filepath.SplitList(value)
		}
	}
	return folders
}

// lookUp passes over the project's own programs, such as those of a virtual environment: an agent can write them.
func (o Options) lookUp(name string, path []string) string {
	for _, folder := range path {
		if filepath.IsAbs(folder) && !hostpath.Within(hostpath.Real(folder), o.Dir) {
			if found, err := exec.LookPath(filepath.Join(folder, name)); err == nil && !hostpath.Within(hostpath.Real(found), o.Dir) {
				return found
			}
		}
	}
	return ""
}

func isBinary(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	magic, _ := io.ReadAll(io.LimitReader(file, 4))
	return string(magic) == "\x7fELF"
}

// Package program compiles guest work into one POSIX shell program and a tar stream, sent in one exec.
package program

import (
	"archive/tar"
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"acq/kits"
)

// Where the program keeps its files in a guest.
const (
	// ServiceDir holds NAME.pid, the leader of a service's session, and NAME.status once it has exited.
	// A service that exited with 0 is well if it did so at once, which NAME.forked says, or if a process has its [Marker].
	ServiceDir = "/run/acq/services"
	// LogDir holds KIT.log for foreground steps and SERVICE.log for each service, each with an older part in .old.
	LogDir    = "/var/log/acq"
	configDir = "/var/lib/acq"
	stageDir  = configDir + "/program"
)

//go:embed prelude.sh
var prelude string

// Request is the work of one program.
type Request struct {
	Setup    kits.Setup
	Work     []kits.Work
	Contents kits.Contents
	// Env is what every command sees.
	Env map[string]string
	// FreshBoot says that nothing has been started since the guest booted.
	FreshBoot bool
	Git       Git
	// AgentDirs are the folders, besides its home, whose files belong to the agent.
	AgentDirs []string
	// RunAs is the prefix that runs a command as each user.
	RunAs map[kits.User][]string
	// Package, unless it is nil, writes the files of the agent's package below dir.
	Package func(stream *tar.Writer, dir string) error
}

// Git is the text of the files that make a guest's git agree with the host's.
type Git struct{ Config, Ignore, Attributes string }

// A Step is one reported unit of a program.
type Step struct {
	// Kit is empty for acq's own steps.
	Kit string
	// Command indexes the kit's commands, and is -1 for other steps.
	Command int
	Title   string
}

// A Program is ready to send: run Argv with what Send writes as its standard input.
// It reports on standard output (see [Reports]), and on failure prints the step's output on standard error.
// SIGURG makes it stop before its next step.
type Program struct {
	Steps    []Step
	request  Request
	script   strings.Builder
	archives [][]kits.File
}

// InterruptedStatus is the exit status of a program that SIGURG has stopped.
const InterruptedStatus = 130

// Marker is the entry that a service puts in the environment of all its processes.
func Marker(service string) string { return "ACQ_STEP=" + service + "." }

// Argv unpacks and runs the program.
func Argv() []string {
	return []string{"/bin/sh", "-c", fmt.Sprintf(
		`umask 022; [ ! -e %[1]s ] || rm -rf %[1]s; mkdir -p %[1]s %[2]s %[3]s && tar -xmf - -C %[1]s && . %[1]s/run`,
		stageDir, ServiceDir, LogDir)}
}

// Compile turns a request into a program.
func Compile(request Request) *Program {
	p := &Program{request: request}
	p.line("here=%s services=%s logs=%s config=%s", stageDir, ServiceDir, LogDir, configDir)
	p.line("%s", prelude)
	p.line("exports=%s", Quote(Exports(request.Env)))
	p.line("log=$config/log; : >$log")
	if request.FreshBoot {
		// A guest's /run need not be emptied by a boot.
		p.line(`set -- $services/*; [ ! -e "$1" ] || rm -f "$@"`)
	}
	p.line("hook_login_shells")
	p.compileGit(request.Git)
	// All that goes away goes first: another kit may be taking over its port or its file.
	for _, work := range request.Work {
		p.compileRemovals(work)
	}
	for _, work := range request.Work {
		p.compileKit(work)
	}
	if len(p.archives) > 0 {
		p.line("rm -rf $here")
	}
	return p
}

func (p *Program) compileGit(git Git) {
	for _, file := range []struct{ setting, text string }{{"excludesFile", git.Ignore}, {"attributesFile", git.Attributes}} {
		if file.text != "" {
			p.line("printf %%s %s >$config/git-%s", Quote(file.text), file.setting)
			git.Config += fmt.Sprintf("[core]\n\t%s = %s/git-%[1]s\n", file.setting, configDir)
		}
	}
	p.step(Step{Command: -1, Title: "configure git"}, "configure_git "+Quote(git.Config))
}

func (p *Program) compileRemovals(work kits.Work) {
	if work.Whole && !p.request.FreshBoot {
		p.step(Step{work.Kit, -1, "end its processes"}, "end_processes "+Quote(work.Kit+"."))
	}
	for paths := range slices.Chunk(work.Remove, 200) {
		p.step(Step{work.Kit, -1, "remove files"}, p.as(kits.Root, append([]string{"rm", "-f", "--"}, paths...)...))
	}
	p.compileAgentRemovals(work)
}

func (p *Program) compileKit(work kits.Work) {
	kit, wanted := p.request.Setup.Kit(work.Kit)
	if !wanted {
		return
	}
	p.line(`log=$logs/%s.log; [ ! -s "$log" ] || mv -f "$log" "$log.old"`, Quote(kit.Name))
	byOwner := map[kits.User][]kits.File{}
	for _, file := range work.Files {
		owner := p.owner(file.Path)
		byOwner[owner] = append(byOwner[owner], file)
	}
	for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
		archive := path.Join(stageDir, fmt.Sprint(len(p.archives)))
		p.archives = append(p.archives, byOwner[owner])
		p.step(Step{kit.Name, -1, "write files"}, p.as(owner, "/bin/sh", "-c")+` "$write_files" `+archive)
	}
	for _, index := range work.Commands {
		p.compileCommand(kit, index, work.Whole)
	}
}

func (p *Program) compileCommand(kit kits.Kit, index int, processesEnded bool) {
	command := kit.Commands[index]
	marker := kit.Name + "." + string(command.Phase)
	switch {
	case command.Background:
		marker = kit.Service(index)
	case command.Phase == kits.Install:
		marker = "" // What an installer leaves running is not the kit's to restart.
	}
	dir := command.Workdir
	if dir == "" {
		dir = command.User.Home()
	}
	// The kit's variables are set last, so that its PATH never decides which tools this program runs.
	before := Exports(map[string]string{
		"HOME": command.User.Home(), "USER": string(command.User), "LOGNAME": string(command.User),
		"GIT_TERMINAL_PROMPT": "0", "ACQ_STEP": marker + ".",
	})
	run := fmt.Sprintf(`%s %s"$exports"%s sh %s`,
		p.as(command.User, "/bin/sh", "-c"), Quote(before), Quote("cd "+Quote(dir)+` && exec "$@"`), QuoteAll(command.Argv))
	if command.Background {
		run = "start_service " + Quote(marker) + " " + run
		if !processesEnded {
			p.step(Step{kit.Name, -1, "end what is left of a service"}, "end_processes "+Quote(marker+"."))
		}
	}
	p.step(Step{kit.Name, index, command.String()}, run)
	// Where the program runs as root, root is an account of its own.
	if command.User == kits.Root && len(p.request.RunAs[kits.Root]) == 0 {
		dirs := append([]string{kits.AgentHome}, p.request.AgentDirs...)
		if p.owner(dir) == kits.Agent {
			dirs = append(dirs, dir)
		}
		p.line("give_to_agent %s", QuoteAll(dirs))
	}
}

func (p *Program) owner(file string) kits.User {
	for _, dir := range append([]string{kits.AgentHome}, p.request.AgentDirs...) {
		if strings.HasPrefix(file, dir+"/") {
			return kits.Agent
		}
	}
	return kits.Root
}

func (p *Program) as(user kits.User, argv ...string) string {
	return QuoteAll(slices.Concat(p.request.RunAs[user], argv))
}

func (p *Program) step(step Step, command string) {
	p.Steps = append(p.Steps, step)
	p.line("title=%s; step %s", Quote(step.Title), command)
}

func (p *Program) line(format string, args ...any) {
	fmt.Fprintf(&p.script, format+"\n", args...)
}

// Send writes the program's standard input.
func (p *Program) Send(w io.Writer) error {
	stream := tar.NewWriter(w)
	if err := addFile(stream, "run", 0o644, []byte(p.script.String())); err != nil {
		return err
	}
	var archive bytes.Buffer
	for i, files := range p.archives {
		archive.Reset()
		if err := p.pack(&archive, files); err != nil {
			return err
		}
		if err := addFile(stream, fmt.Sprint(i), 0o644, archive.Bytes()); err != nil {
			return err
		}
	}
	if p.request.Package != nil {
		if err := p.request.Package(stream, packageDir); err != nil {
			return err
		}
	}
	return stream.Close()
}

func (p *Program) pack(w io.Writer, files []kits.File) error {
	archive := tar.NewWriter(w)
	for _, file := range files {
		content, held := p.request.Contents[file.Digest]
		if !held {
			return fmt.Errorf("the content of %s is missing", file.Path)
		}
		if err := addFile(archive, strings.TrimPrefix(file.Path, "/"), file.Mode, content); err != nil {
			return err
		}
	}
	return archive.Close()
}

func addFile(archive *tar.Writer, name string, mode uint32, content []byte) error {
	// The GNU format stores names as bytes, which no guest's locale can refuse.
	header := tar.Header{Name: name, Mode: int64(mode), Size: int64(len(content)), ModTime: time.Unix(1, 0), Format: tar.FormatGNU}
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

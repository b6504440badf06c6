package program

import (
	"fmt"
	"slices"
	"strings"

	"acq/kits"
)

// Where an agent's package goes. It is unpacked with the program, and moved into place by its install step.
const (
	packageDir = "package"
	agentsDir  = configDir + "/agents"
	// ProgramLink is the link, at the top of an unpacked package, to the file that starts it.
	ProgramLink = ".program"
	// LauncherDir holds the scripts of an agent that cannot be started directly, and Launcher is the one that starts it.
	LauncherDir = configDir + "/launcher"
	Launcher    = LauncherDir + "/start"
	// OfferDir holds the files of [Link] and [Seed], each below it at its own path.
	OfferDir = configDir + "/offered"
)

// agentScript is a command in which $name is the agent, $dir its package and $links the places of its command.
// The second place is for a guest that cannot replace a host's file in the first.
func agentScript(script, agent string, args ...string) []string {
	preamble := fmt.Sprintf(`name=$0 dir=%s/$0 links="/usr/local/bin/$0 %s/.local/bin/$0" given=$PATH PATH=%s
ours() { case $(readlink "$1") in "$dir"/* | %s) ;; *) false ;; esac; }
`, agentsDir, kits.AgentHome, SystemPath, Launcher)
	return append([]string{"/bin/sh", "-c", preamble + script, agent}, args...)
}

const removeAgent = `for link in $links; do ! ours "$link" || rm -f "$link"; done; rm -rf "$dir"`

// SurveyAgent is a command that prints what [ReadSurvey] reads.
func SurveyAgent(agent string) []string {
	return agentScript(`found=$(PATH=$given; command -v "$name")
if [ -x "$found" ] && ! ours "$found"; then echo has; exit; fi
uname -m
case $(ldd /bin/sh 2>&1) in *musl*) echo musl ;; esac`, agent)
}

// ReadSurvey returns the guest's platform, or that it has the agent from elsewhere.
func ReadSurvey(output string) (platform kits.Platform, has bool, err error) {
	answer := strings.Join(strings.Fields(output), " ")
	platform, known := map[string]kits.Platform{
		"has": "", "x86_64": kits.X64, "aarch64": kits.ARM64, "x86_64 musl": kits.X64Musl, "aarch64 musl": kits.ARM64Musl,
	}[answer]
	if !known {
		return "", false, fmt.Errorf("acq installs agents on x86_64 and aarch64, and the guest is %.40q; use an image that has the agent", answer)
	}
	return platform, platform == "", nil
}

// InstallAgent moves the package into place. None comes for a guest that has the agent from elsewhere.
func InstallAgent(p *kits.Package) kits.Command {
	script := removeAgent + `
[ -d ` + stageDir + "/" + packageDir + ` ] || exit 0
mkdir -p "${dir%/*}" && mv ` + stageDir + "/" + packageDir + ` "$dir" || exit
target=` + Launcher + `
[ -e $target ] || target=$dir/` + ProgramLink + `
for link in $links; do mkdir -p "${link%/*}" && ln -sfn "$target" "$link" && exit; done`
	// The last argument makes the step run again for other content.
	content := kits.DigestOf(fmt.Append(nil, p.Builds))
	return kits.Command{Phase: kits.Install, User: kits.Root, Workdir: "/", Title: "install " + p.Agent + " " + p.Version, Argv: agentScript(script, p.Agent, string(content))}
}

// TryAgent runs an agent that acq installed, once for each version. node is the least major version that it needs, or 0.
func TryAgent(p *kits.Package, node int) kits.Command {
	script := `[ -d "$dir" ] || exit 0
PATH=$given
if [ "$2" != 0 ]; then
	major=$(node --version 2>/dev/null) major=${major#v} major=${major%%.*}
	if ! [ "$major" -ge "$2" ] 2>/dev/null; then
		echo "$name needs Node $2 or newer, and the sandbox has ${major:+Node }${major:-none}."
		echo 'Name an image that has it, or list a kit that installs it.'
		echo 'With image = "host", install Node below /usr on the host: a sandbox does not see one in your home, as from nvm, or in /opt.'
		exit 1
	fi
fi
"$dir/` + ProgramLink + `" --version || { echo "$name $1 does not run in this image; add what it lacks, or name another image."; exit 1; }`
	return kits.Command{Phase: kits.Install, User: kits.Agent, Title: "try " + p.Agent, Argv: agentScript(script, p.Agent, p.Version, fmt.Sprint(node))}
}

const entrypointCheck = `[ -x "$(command -v "$0")" ] || { printf '%s\n' "The sandbox has no $0 on its PATH. $1"; exit 127; }`

// CheckEntrypoint fails, with advice, unless the agent's command can be run.
func CheckEntrypoint(command, advice string) kits.Command {
	return kits.Command{Phase: kits.Startup, User: kits.Agent, Title: "look for " + command, Argv: []string{"/bin/sh", "-c", entrypointCheck, command, advice}}
}

// ChecksEntrypoint reports whether a command is from [CheckEntrypoint].
func ChecksEntrypoint(command kits.Command) bool {
	return slices.Contains(command.Argv, entrypointCheck)
}

// Link makes path a link to its file in [OfferDir], unless something else is there. Without that file, it removes the link.
func Link(path string) kits.Command {
	return offer(path, `if [ "$(readlink "$1")" = "$0$1" ]; then
	[ -e "$1" ] || rm -f "$1"
elif [ ! -e "$0$1" ]; then :
elif [ -e "$1" ] || [ -L "$1" ]; then
	echo "$1 stays as it is; acq's version is $0$1"
else
	mkdir -p "${1%/*}" && ln -s "$0$1" "$1"
fi`)
}

// Seed makes path a copy of its file in [OfferDir], unless something is there.
func Seed(path string) kits.Command {
	return offer(path, `[ -e "$1" ] || [ -L "$1" ] || { mkdir -p "${1%/*}" && cat "$0$1" >"$1"; }`)
}

func offer(path, script string) kits.Command {
	user := kits.Root
	if kits.Within(path, kits.AgentHome) {
		user = kits.Agent
	}
	return kits.Command{Phase: kits.InitFiles, User: user, Title: "offer " + path, Argv: []string{"/bin/sh", "-c", "PATH=" + SystemPath + "\n" + script, OfferDir, path}}
}

// compileAgentRemovals undoes what the built-in kits have made beside their files.
func (p *Program) compileAgentRemovals(work kits.Work) {
	_, wanted := p.request.Setup.Kit(work.Kit)
	if agent, installs := kits.InstalledBy(work.Kit); installs && !wanted {
		p.step(Step{work.Kit, -1, "remove " + agent}, p.as(kits.Root, agentScript(removeAgent, agent)...))
	}
	for _, file := range work.Remove {
		if path, offered := strings.CutPrefix(file, OfferDir+"/"); offered {
			unlink := Link("/" + path)
			p.step(Step{work.Kit, -1, "remove a link"}, p.as(unlink.User, unlink.Argv...))
		}
	}
}

//go:build linux || darwin

package inguest

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"acq/drivers"
	"acq/kits"
	"acq/kits/program"
)

var (
	//go:embed prepare.sh
	prepareScript string
	//go:embed probe.sh
	probeScript string
)

// Prepare gives the guest its agent account, and hands it own, the mounts that start empty.
// It returns the boot's ID, and the mounts' paths with their links resolved.
func (s Shell) Prepare(ctx context.Context, mounts, own []string) (boot string, resolved []string, err error) {
	const resolve = `for dir in %s; do cd -P "$dir" && printf '\n%%s' "$PWD"; done`
	output, err := s(ctx, fmt.Sprintf("as_agent=%s\nset -- %s\n%s\n"+resolve, AsAgent, program.QuoteAll(own), prepareScript, program.QuoteAll(mounts)), nil)
	lines := strings.SplitN(output, "\n", len(mounts)+1)
	if err == nil && bootID(lines[0]) == "" {
		err = errors.New("the guest's kernel gave no boot ID")
	}
	return lines[0], lines[1:], err
}

// Quiesce ends the guest's processes, with time to save their work.
func (s Shell) Quiesce(ctx context.Context) error {
	_, err := s(ctx, program.QuoteAll(program.Quiesce()), nil)
	return err
}

func bootID(text string) string {
	if len(text) != 36 || strings.Trim(text, "0123456789abcdef-") != "" {
		return ""
	}
	return text
}

// An Answer is what a guest says to a probe.
type Answer struct {
	drivers.GuestReport
	Boot        string
	Mounts      map[string]bool
	GoneSockets []string
}

// Probe looks inside the guest, in one command.
func (s Shell) Probe(ctx context.Context, probe drivers.Probe, sockets []string) (Answer, error) {
	var questions strings.Builder
	for kind, names := range map[string][]string{"file": probe.Files, "service": probe.Services, "socket": sockets} {
		for _, name := range names {
			fmt.Fprintln(&questions, kind, name)
		}
	}
	output, err := s(ctx, "services="+program.ServiceDir+"\n"+probeScript, strings.NewReader(questions.String()))
	return parseAnswer(output, probe, sockets), err
}

// parseAnswer keeps only what was asked about, since the guest is not trusted.
func parseAnswer(output string, probe drivers.Probe, sockets []string) Answer {
	answer := Answer{Mounts: map[string]bool{}}
	files := map[string]drivers.FileState{}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(output) {
		kind, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch {
		case kind == "boot":
			answer.Boot = bootID(rest)
		case kind == "mount":
			answer.Mounts[unescape.Replace(rest)] = true
		case strings.HasPrefix(kind, "/proc/"):
			answer.Sessions++
		case kind == "dead" && slices.Contains(probe.Services, rest):
			answer.DeadServices = append(answer.DeadServices, rest)
		case kind == "gone" && slices.Contains(sockets, rest):
			answer.GoneSockets = append(answer.GoneSockets, rest)
		case kind == "other":
			files[rest] = drivers.FileState{}
		case kind == "mode":
			octal, name, _ := strings.Cut(rest, " ")
			mode, _ := strconv.ParseUint(octal, 8, 12)
			files[name] = drivers.FileState{Mode: uint32(mode)}
		default:
			// sha256sum marks with a backslash a line in whose name it has doubled them.
			digest, escaped := strings.CutPrefix(kind, `\`)
			name := strings.TrimPrefix(rest, " ")
			if escaped {
				name = strings.ReplaceAll(name, `\\`, `\`)
			}
			if state, seen := files[name]; seen && len(digest) == 64 && strings.Trim(digest, "0123456789abcdef") == "" {
				files[name] = drivers.FileState{Digest: kits.Digest(digest), Mode: state.Mode}
			}
		}
	}
	answer.Files = map[string]drivers.FileState{}
	for _, name := range probe.Files {
		if state, exists := files[name]; exists {
			answer.Files[name] = state
		}
	}
	return answer
}

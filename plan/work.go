package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"acq/drivers"
	"acq/kits"
	"acq/state/record"
)

// Environment covers all that kits' commands see, so that they run again when it changes.
func (w Wanted) Environment() kits.Digest {
	text := fmt.Appendf(nil, "%q %t", w.Machine.Workdir(), w.Machine.SSHAgent)
	for _, name := range slices.Sorted(maps.Keys(w.Setup.Env)) {
		text = fmt.Appendf(text, " %q=%q", name, w.Setup.Env[name])
	}
	for _, secret := range w.Machine.Secrets {
		if w.Secrets.Revisions[secret.Name] != "" {
			text = fmt.Appendf(text, " %q:%q", secret.Env, secret.Name)
		}
	}
	if w.Machine.StartsInClone() {
		text = append(text, " clone"...)
	}
	if _, mounted := w.Machine.Served(); mounted {
		text = append(text, " providers"...)
		for _, file := range w.Setup.Served() {
			if kits.Within(file.Path, kits.ProvidersDir) {
				text = fmt.Appendf(text, " %s", file.Digest)
			}
		}
	}
	return kits.DigestOf(text)
}

// KitWork is what a guest needs straight after a boot, given the report of what it holds.
// Only the goal [Converge] removes kits.
func KitWork(instance *record.Instance, wanted Wanted, goal Goal, report drivers.GuestReport) []kits.Work {
	work, _ := assess(instance, wanted, guestState{report: &report, booted: true, keepOthers: goal != Converge})
	return work
}

type guestState struct {
	// report is nil when the guest cannot be looked at.
	report *drivers.GuestReport
	// booted says that nothing has been started since the boot.
	booted bool
	// keepOthers leaves alone the kits that are not wanted.
	keepOthers bool
}

const unfinished = "has yet to run to its end with these settings"

// assess returns the work that a guest needs, and those reasons for it that a comparison of setups does not show.
func assess(instance *record.Instance, wanted Wanted, guest guestState) (all []kits.Work, findings []Change) {
	paths := wanted.Setup.FilePaths()
	obsolete := func(name string) []string {
		var gone []string
		for path := range instance.Kits[name].Files {
			if _, stays := slices.BinarySearch(paths, path); !stays && !guest.keepOthers {
				gone = append(gone, path)
			}
		}
		slices.Sort(gone)
		return gone
	}
	if !guest.keepOthers {
		for _, name := range droppedKits(instance, wanted.Setup) {
			all = append(all, kits.Work{Kit: name, Whole: true, Remove: obsolete(name)})
		}
	}
	environment := wanted.Environment()
	reordered := sharedOrder(instance.Setup, wanted.Setup) != sharedOrder(wanted.Setup, instance.Setup)
	for _, kit := range wanted.Setup.Kits {
		a := assessment{kit: kit, state: instance.Kits[kit.Name], guest: guest}
		a.work = kits.Work{Kit: kit.Name, Remove: obsolete(kit.Name)}
		a.work.Whole = guest.booted || reordered || a.state.Done != kit.Fingerprint(environment) || len(a.work.Remove) > 0
		a.assessFiles(a.assessInstalls())
		a.assessCommands()
		if a.work.Whole || len(a.work.Files)+len(a.work.Commands) > 0 {
			all = append(all, a.work)
			if len(a.findings) == 0 {
				a.find(unfinished, Drift, 0)
			}
		}
		findings = append(findings, a.findings...)
	}
	return all, findings
}

// An assessment works out what one kit needs.
type assessment struct {
	kit   kits.Kit
	state record.Kit
	guest guestState

	work     kits.Work
	findings []Change
}

func (a *assessment) find(detail string, cause Cause, effect drivers.Effect) {
	a.findings = append(a.findings, Change{Path: kits.Address(a.kit.Name), Detail: detail, Cause: cause, Effect: effect})
}

// assessInstalls reports whether every install step, if there is any, is to run.
func (a *assessment) assessInstalls() bool {
	keys := a.kit.InstallKeys()
	for i, command := range a.kit.Commands {
		if command.Phase != kits.Install {
			continue
		}
		triggers, ran := a.state.Installs[keys[i]]
		if ran && (command.TriggerDigest == "" || command.TriggerDigest == triggers) {
			continue
		}
		if ran {
			a.find(fmt.Sprintf("%s runs again: %s changed", command, strings.Join(command.Triggers, " or ")), Config, 0)
		}
		a.work.Whole = true
		a.work.Commands = append(a.work.Commands, i)
	}
	return len(a.work.Commands) == len(keys)
}

func (a *assessment) assessFiles(allInstallsRun bool) {
	var rewritten []kits.File
	for _, file := range a.kit.Files {
		if file.Served {
			a.assessServed(file)
			continue
		}
		known := a.state.Files[file.Path]
		if known.Written == (drivers.FileState{Digest: file.Digest, Mode: file.Mode}) && !a.drifted(file.Path, known) {
			if known.Left != nil {
				rewritten = append(rewritten, file)
			}
			continue
		}
		a.work.Files = append(a.work.Files, file)
		if a.guest.report != nil && slices.Contains(a.guest.report.Sealed, file.Path) {
			a.find(file.Path+" lies among the host's files", Config, drivers.Restart)
		}
	}
	// Commands that edit their kit's file get it afresh, unless that would lose the edit of an install step.
	if a.work.Whole && allInstallsRun {
		a.work.Files = append(a.work.Files, rewritten...)
	}
}

// assessServed finds a file that was changed on the host, or whose mount the guest has moved or covered. A boot cures each.
func (a *assessment) assessServed(file kits.File) {
	if !a.work.Whole && a.guest.report != nil && a.guest.report.Files[file.Path].Digest != file.Digest {
		a.find(file.Path+" is not the read-only file that the sandbox was given", Drift, drivers.Restart)
	}
}

func (a *assessment) drifted(path string, known record.File) bool {
	if a.guest.report == nil {
		return false
	}
	seen, exists := a.guest.report.Files[path]
	if seen == known.Expected() {
		return false
	}
	a.find(path+choose(exists, " was changed in the sandbox", " is gone from the sandbox"), Drift, 0)
	if known.Left != nil {
		a.work.Whole = true // The kit's commands must make their edit again.
	}
	return true
}

func (a *assessment) assessCommands() {
	for i, command := range a.kit.Commands {
		dead := command.Background && a.guest.report != nil && slices.Contains(a.guest.report.DeadServices, a.kit.Service(i))
		if dead {
			a.find(command.String()+" is not running", Drift, 0)
		}
		if dead || a.work.Whole && command.Phase != kits.Install {
			a.work.Commands = append(a.work.Commands, i)
		}
	}
}

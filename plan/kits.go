package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"acq/drivers"
	"acq/kits"
	"acq/state/record"
)

// compareSetups lists how the wanted kits differ from those last applied.
func (p *planner) compareSetups() {
	old, wanted := p.instance.Setup, p.Wanted.Setup
	variables := func(setup kits.Setup) settings {
		all := settings{}
		for name, value := range setup.Env {
			all[setting{path: "env." + name}] = strconv.Quote(value)
		}
		return all
	}
	p.compare(variables(old), variables(wanted), 0)
	p.compareAgents(old, wanted)
	for _, kit := range wanted.Kits {
		if kits.IsBuiltIn(kit.Name) {
			continue
		}
		if before, had := old.Kit(kit.Name); had {
			p.compareKit(before, kit)
		} else {
			p.change(Change{Path: "kit." + kit.Name, To: summary(kit), Cause: Config})
		}
	}
	if before, after := sharedOrder(old, wanted), sharedOrder(wanted, old); before != after {
		p.change(Change{Path: "kits", From: before, To: after, Cause: Config})
	}
	if p.Goal != Converge {
		return
	}
	for _, name := range droppedKits(p.instance, wanted) {
		if kits.IsBuiltIn(name) {
			continue
		}
		kit, _ := old.Kit(name)
		change := Change{Path: "kit." + name, From: summary(kit), Cause: Config}
		if p.instance.Kits[name].Installed {
			change.Effect = drivers.Recreate // Nothing can undo an install step.
		}
		p.change(change)
	}
}

// compareAgents speaks for the built-in kits. acq can undo what those install, so none forces a recreate.
func (p *planner) compareAgents(old, wanted kits.Setup) {
	change := Change{Path: "agent", From: old.DescribeAgent(), To: wanted.DescribeAgent(), Cause: Config}
	before, now := old.Package(), wanted.Package()
	if before != nil && now != nil && before.Agent == now.Agent {
		change.Cause = Lock
	}
	switch {
	case change.From != change.To:
		p.change(change)
	case change.Cause == Lock && !maps.Equal(before.Builds, now.Builds):
		p.change(Change{Path: "agent", Detail: change.To + " has new hashes", Cause: Lock})
	case p.Goal == Converge && slices.ContainsFunc(droppedKits(p.instance, wanted), kits.IsBuiltIn):
		p.change(Change{Path: "agent", Detail: "a failed apply has left part of one", Cause: Drift})
	}
}

// droppedKits names the kits that are in the guest and not in setup.
func droppedKits(instance *record.Instance, setup kits.Setup) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(instance.Kits)), func(name string) bool {
		_, wanted := setup.Kit(name)
		return wanted
	})
}

// sharedOrder names, in the order of setup, the kits that other has too.
func sharedOrder(setup, other kits.Setup) string {
	var names []string
	for _, kit := range setup.Kits {
		if _, shared := other.Kit(kit.Name); shared && !kits.IsBuiltIn(kit.Name) {
			names = append(names, kit.Name)
		}
	}
	return strings.Join(names, ", ")
}

func summary(kit kits.Kit) string {
	if kit.Origin.Commit != "" {
		return strings.TrimSpace(fmt.Sprintf("%s (%.7s)", kit.Origin.Ref, kit.Origin.Commit))
	}
	return count(len(kit.Files), "file") + ", " + count(len(kit.Commands), "command")
}

func (p *planner) compareKit(old, wanted kits.Kit) {
	path := "kit." + wanted.Name
	if old.Origin != wanted.Origin {
		change := Change{Path: path, From: summary(old), To: summary(wanted), Cause: Config}
		if old.Origin.Source == wanted.Origin.Source {
			change.Cause = Lock
		} else if change.From == change.To {
			change.From, change.To = old.Origin.Source, wanted.Origin.Source
		}
		p.change(change)
		return
	}
	first := len(p.plan.Changes)
	if !slices.Equal(old.Files, wanted.Files) {
		p.compareFiles(path, old.Files, wanted.Files)
	}
	commands := func(kit kits.Kit) settings {
		all := settings{}
		for _, command := range kit.Commands {
			all[setting{path, command.Identity()}] = command.String()
		}
		return all
	}
	p.compare(commands(old), commands(wanted), 0)
	sameCommand := func(a, b kits.Command) bool { return a.Identity() == b.Identity() }
	if len(p.plan.Changes) == first && !slices.EqualFunc(old.Commands, wanted.Commands, sameCommand) {
		p.change(Change{Path: path, Detail: "its commands have a new order", Cause: Config})
	}
}

func (p *planner) compareFiles(path string, old, wanted []kits.File) {
	before := map[string]kits.File{}
	for _, file := range old {
		before[file.Path] = file
	}
	for _, file := range wanted {
		switch was, had := before[file.Path]; {
		case !had:
			p.change(Change{Path: path, To: file.Path, Cause: Config})
		case was.Digest != file.Digest:
			p.change(Change{Path: path, Detail: file.Path + " has new content", Cause: Config})
		case was.Mode != file.Mode:
			p.change(Change{Path: path, From: fmt.Sprintf("%s (%04o)", file.Path, was.Mode), To: fmt.Sprintf("(%04o)", file.Mode), Cause: Config})
		}
		delete(before, file.Path)
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		p.change(Change{Path: path, From: name, Cause: Config})
	}
}

// compareKits lists what the guest lacks beyond the changes to the file. report is nil unless it runs.
func (p *planner) compareKits(report *drivers.GuestReport) []kits.Work {
	explained := slices.ContainsFunc(p.plan.Changes, func(c Change) bool { return c.Cause != Drift })
	work, findings := assess(p.instance, *p.Wanted, guestState{report: report, keepOthers: p.Goal != Converge})
	for _, finding := range findings {
		if finding.Detail != unfinished || !explained {
			p.change(finding)
		}
	}
	return work
}

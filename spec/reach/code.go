package reach

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"acq/kits"
	"acq/kits/gitkit"
	"acq/spec"
)

// Code that no diff shows runs with all of a sandbox's reach, so code from a new place or commit widens it.

func image(old, now spec.Machine) []Change {
	digest := func(m spec.Machine) string {
		_, pin, _ := strings.Cut(m.ImageRef(), "@")
		return pin
	}
	name := func(m spec.Machine) string {
		name, _, _ := strings.Cut(m.Image, "@")
		return name
	}
	describe := func(m spec.Machine) string {
		switch {
		case digest(m) != "":
			return fmt.Sprintf("%s (%.19s)", name(m), digest(m))
		case m.Image != "":
			return m.Image
		case old.Network.Tier == "":
			return "" // The sandbox is new.
		}
		return "the default"
	}
	change := Change{Effect: Widens, Kind: Image, From: describe(old), To: describe(now)}
	// A first digest widens too: it need not be what the tag stood for, least of all in a backend's cache.
	if digest(old) == digest(now) && digest(now) != "" || old.Image == spec.HostImage && now.Image == "" {
		change.Effect = Neutral
	}
	return when(old.ImageRef() != now.ImageRef(), change)
}

// agent has a version only for one that acq installs. That of another is part of its image or kit.
func agent(before, after kits.Setup) (changes []Change) {
	describe := func(setup kits.Setup) (found kits.Package) {
		if installed := setup.Package(); installed != nil {
			found = *installed
			found.Version = cmp.Or(found.Version, "not pinned")
		} else if setup.Launch != nil {
			found.Agent = setup.Launch.Agent
		}
		return found
	}
	old, now := describe(before), describe(after)
	if old.Agent == now.Agent && (old.Version == "") == (now.Version == "") {
		change := Change{Effect: Widens, Kind: Agent, Subject: now.Agent, From: old.Version, To: now.Version}
		if change.From == change.To {
			change.To += " with other hashes"
		}
		return when(old.Version != now.Version || !maps.Equal(old.Builds, now.Builds), change)
	}
	return append(when(now.Agent != "", Change{Effect: Widens, Kind: Agent, Subject: now.Agent, To: now.Version}),
		when(old.Agent != "", Change{Effect: Narrows, Kind: Agent, Subject: old.Agent, From: old.Version})...)
}

// code is what a git kit runs, whatever the kit and its ref are called. It is empty for other kits.
func code(kit kits.Kit) string {
	source, err := gitkit.ParseSource(kit.Origin.Source)
	if err != nil {
		return ""
	}
	if kit.Origin.Commit != "" {
		source.Ref = kit.Origin.Commit
	}
	return source.String()
}

func origin(kit kits.Kit) string {
	switch {
	case kit.Origin.Source == "":
		return "the project's own"
	case kit.Origin.Commit == "":
		return kit.Origin.Source + " (not pinned)"
	}
	return fmt.Sprintf("%s (%.12s)", kit.Origin.Source, kit.Origin.Commit)
}

func gitKits(old, now []kits.Kit) (changes []Change) {
	index := func(list []kits.Kit) (byName map[string]kits.Kit, runs map[string]bool) {
		byName, runs = map[string]kits.Kit{}, map[string]bool{}
		for _, kit := range list {
			byName[kit.Name], runs[code(kit)] = kit, true
		}
		return byName, runs
	}
	oldByName, ran := index(old)
	nowByName, runs := index(now)
	for _, kit := range now {
		change := Change{Effect: Widens, Kind: Kit, Subject: kit.Name, To: origin(kit)}
		earlier, existed := oldByName[kit.Name]
		if existed {
			change.From = origin(earlier)
		}
		if code(kit) != "" && ran[code(kit)] {
			change.Effect = Neutral
		}
		changes = append(changes, when(earlier.Origin != kit.Origin && (existed || change.Effect == Widens), change)...)
	}
	for _, kit := range slices.DeleteFunc(slices.Clone(old), func(kit kits.Kit) bool { return code(kit) == "" || runs[code(kit)] }) {
		_, replaced := nowByName[kit.Name]
		changes = append(changes, when(!replaced, Change{Effect: Narrows, Kind: Kit, Subject: kit.Name, From: origin(kit)})...)
	}
	return changes
}

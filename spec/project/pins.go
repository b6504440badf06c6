package project

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"acq/kits/netrule"
	"acq/kits/suggest"
	"acq/kits/textfile"
	"acq/spec"
	"acq/spec/diag"
	"acq/spec/expr"
	"acq/spec/lockfile"
)

// needs lists the pins that a reading of the files depends on.
type needs map[lockfile.Entry]*need

// A need is the first place that asks for a pin.
type need struct {
	at     hcl.Range
	within string
	// names are those by which --upgrade can be given the pin, each as "NAME" and as "TYPE.NAME".
	names map[string]bool
}

func (n needs) add(entry lockfile.Entry, at hcl.Range, within string, addresses ...string) {
	if n[entry] == nil {
		n[entry] = &need{at: at, within: within, names: map[string]bool{}}
	}
	for _, address := range addresses {
		_, name, _ := strings.Cut(address, ".")
		n[entry].names[address], n[entry].names[name] = true, true
	}
}

func (l *loader) needs(instances []instance) needs {
	n := needs{}
	for _, label := range l.root.Labels("kit") {
		if k := l.kits[label]; k.remote.URL != "" {
			n.add(lockfile.Kit.Entry(k.remote.String()), k.source.At, k.block.String(), "kit."+k.Name)
		}
	}
	for _, i := range instances {
		if i.placeholder {
			continue
		}
		if i.tier.base == spec.Balanced {
			n.add(lockfile.Tier.Entry(spec.Balanced), i.block.At, i.block.String(), "tier."+string(spec.Balanced))
		}
		if image, at := i.wantedImage(); needsPin(image) {
			n.add(lockfile.Image.Entry(image), at, i.block.String(), "image."+image, "sandbox."+i.block.Label, "sandbox."+i.name)
		}
		if agent, at, known := i.knownAgent(); known {
			n.add(lockfile.Agent.Entry(agent.Name), at, i.block.String(), "agent."+agent.Name)
		}
	}
	return n
}

// A pinner settles pins. Those that sandbox.hcl needs by itself go to the lockfile, and the rest to local.
type pinner struct {
	*loader
	shared, needed needs
	// before is the lockfile as it was read.
	before, lock, local lockfile.Lock
	// offline is also set for a file that is wrong anyway.
	offline bool
	// progress can be called from any goroutine.
	progress func(string)
}

// A slot is one pin that is being settled.
type slot[K ~string, V any] struct {
	key K
	// pin is the one that the slot has so far, if it is pinned.
	pin    V
	pinned bool
	// resolve says to ask the source what the key stands for now.
	resolve bool
	// used is false for a pin that sandbox.local.hcl has displaced.
	used  bool
	at    hcl.Range
	scope expr.Scope
	into  map[K]V
}

func (s *slot[K, V]) set(pin V) { s.pin, s.pinned, s.into[s.key] = pin, true, pin }

// pins are what the sandboxes take from the lock.
type pins struct {
	baseline []netrule.Rule
	images   map[string]lockfile.Digest
	agents   map[string]lockfile.AgentPin
}

// pin reads the git kits, and fills the project's lock. All sources are asked at the same time.
func (l *loader) pin(ctx context.Context, project *Project, shared, needed needs) (found pins) {
	var saying sync.Mutex
	p := &pinner{loader: l, shared: shared, needed: needed, progress: func(text string) {
		saying.Lock()
		defer saying.Unlock()
		if l.options.Progress != nil {
			l.options.Progress(text)
		}
	}}
	if !p.open() {
		return found
	}
	p.checkUpgrades()
	p.offline = l.offline || l.problems.Len() > 0

	var fetches sync.WaitGroup
	readKits, readImages, readAgents := p.pinKits(ctx, &fetches), p.pinImages(ctx, &fetches), p.pinAgents(ctx, &fetches)
	fetches.Wait()
	readKits()
	found = pins{baseline: p.pinBalanced(), images: readImages(), agents: readAgents()}

	if l.options.Prune {
		p.prune()
	}
	project.lockChanges = lockfile.Changes(p.before, p.lock)
	for _, change := range project.lockChanges {
		project.LockChanges = append(project.LockChanges, change.String())
	}
	if len(project.LockChanges) > 0 {
		project.lock = p.lock.Encode()
	}
	if !p.local.Empty() {
		project.LocalPins = p.local.Encode()
	}
	return found
}

// open reads both sets of pins. A damaged one is never taken as empty, which would move every pin.
func (p *pinner) open() bool {
	p.before, p.local = lockfile.New(), lockfile.New()
	errorsBefore, sound := p.problems.Len(), true
	raw, found := p.readFile(LockFileName)
	if line := lockfile.Conflict(raw); line > 0 {
		text, _ := textfile.Source(raw) // Only for the excerpt.
		p.problems.AddSource(LockFileName, text)
		p.problems.Addf(lineOf(LockFileName, line), "Lockfile has a merge conflict",
			"Resolve %s first. Then take one side whole, with git checkout --ours %[2]s or --theirs, and run acq lock, which adds the entries that it lacks. "+
				"If both sides moved a pin, acq lock --upgrade NAME moves it again. Commit %[2]s with the merge.", FileName, LockFileName)
		return false
	}
	if p.problems.Len() > errorsBefore {
		sound = false
	} else if found {
		p.before, p.entries, sound = lockfile.Parse(LockFileName, raw, p.problems)
	}
	if !sound {
		p.problems.Addf(hcl.Range{Filename: LockFileName}, "Unusable lockfile", "Restore it from version control, or delete it and run acq lock, which pins everything anew.")
	} else if len(p.options.LocalPins) > 0 {
		p.local, _, sound = lockfile.Parse("the saved pins of "+LocalFileName, p.options.LocalPins, p.problems)
	}
	p.lock = p.before.Clone()
	return sound
}

func lineOf(filename string, line int) hcl.Range {
	return hcl.Range{Filename: filename, Start: hcl.Pos{Line: line, Column: 1}}
}

func (p *pinner) upgrades(entry lockfile.Entry) bool {
	named := func(given string) bool {
		return slices.ContainsFunc([]*need{p.shared[entry], p.needed[entry]}, func(n *need) bool { return n != nil && n.names[given] })
	}
	return p.options.Upgrade && (len(p.options.UpgradeOnly) == 0 || slices.ContainsFunc(p.options.UpgradeOnly, named))
}

func (p *pinner) checkUpgrades() {
	known := map[string]bool{}
	for _, n := range slices.Concat(slices.Collect(maps.Values(p.shared)), slices.Collect(maps.Values(p.needed))) {
		maps.Copy(known, n.names)
	}
	for _, given := range p.options.UpgradeOnly {
		if !known[given] {
			p.problems.Addf(hcl.Range{}, "Nothing to upgrade", "%q is not a git kit, a pinned tier, an agent, an image or a sandbox with one in this project. %s",
				given, suggest.Hint(given, slices.Sorted(maps.Keys(known))))
		}
	}
}

// slots returns the needed pins of one kind, sorted, and reports those that are missing and may not be.
func slots[K ~string, V any](p *pinner, kind lockfile.Kind[K, V]) []*slot[K, V] {
	var keys []K
	for _, n := range []needs{p.shared, p.needed} {
		for entry := range n {
			if kind.Entry(K(entry.Key)) == entry {
				keys = append(keys, K(entry.Key))
			}
		}
	}
	var all []*slot[K, V]
	for _, key := range sortedSet(keys) {
		entry := kind.Entry(key)
		s, first, isShared := &slot[K, V]{key: key, into: kind.In(p.local)}, p.needed[entry], p.shared[entry] != nil
		if s.used = first != nil; !s.used {
			first = p.shared[entry]
		}
		s.at, s.scope = first.at, p.scope.In(first.within)
		if isShared {
			s.into = kind.In(p.lock)
		}
		if s.pin, s.pinned = s.into[key]; !s.pinned {
			s.pin, s.pinned = kind.In(p.lock)[key]
		}
		if s.pinned {
			s.set(s.pin)
		}
		s.resolve = !s.pinned || p.upgrades(entry)
		if isShared && !s.pinned {
			p.reportMissing(entry, first)
			s.resolve = !p.options.Locked
		}
		all = append(all, s)
	}
	return all
}

func (p *pinner) reportMissing(entry lockfile.Entry, n *need) {
	problem := diag.Problem{At: n.at, Within: n.within, Summary: staleLock, Detail: fmt.Sprintf("%s has no entry for %s", LockFileName, entry)}
	if p.review != nil {
		problem.Detail += ". " + runLock
		p.review.faults = append(p.review.faults, problem)
	} else if p.options.Locked {
		problem.Detail += ", and cannot be changed with --locked, which is the default when CI is set. " + runLock
		p.problems.Add(problem)
	}
}

const (
	staleLock = "Lockfile is out of date"
	runLock   = "Run acq lock, and commit the file."
)

func (p *pinner) pinBalanced() (hosts []netrule.Rule) {
	for _, s := range slots(p, lockfile.Tier) {
		if s.resolve || !s.pinned {
			s.set(spec.BalancedHosts())
		}
		hosts = s.pin
	}
	return hosts
}

func (p *pinner) prune() {
	p.lock.Keep(func(entry lockfile.Entry) bool { return p.shared[entry] != nil })
	if !p.options.IgnoreLocal {
		p.local.Keep(func(entry lockfile.Entry) bool { return p.needed[entry] != nil && p.shared[entry] == nil })
	}
}

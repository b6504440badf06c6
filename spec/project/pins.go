package project

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"acq/kits"
	"acq/kits/gitkit"
	"acq/kits/hybrid"
	"acq/kits/netrule"
	"acq/kits/suggest"
	"acq/spec"
	"acq/spec/lockfile"
)

// needs lists the pins that a reading of the files depends on.
type needs struct {
	// sources holds the kits of each canonical git source, in the order written.
	sources map[string][]*kit
	// balanced is the first sandbox on that tier, if any.
	balanced *instance
}

func (l *loader) needs(instances []instance) needs {
	n := needs{sources: map[string][]*kit{}}
	for _, label := range l.root.Labels("kit") {
		if k := l.kits[label]; k.remote.URL != "" {
			n.sources[k.remote.String()] = append(n.sources[k.remote.String()], k)
		}
	}
	if at := slices.IndexFunc(instances, func(i instance) bool { return i.tier.base == spec.Balanced && !i.placeholder }); at >= 0 {
		n.balanced = &instances[at]
	}
	return n
}

// A pinner settles pins. Those that sandbox.hcl needs by itself go to the lockfile, and the rest to local.
type pinner struct {
	*loader
	store          gitkit.Store
	shared, needed needs
	// before is the lockfile as it was read.
	before, lock, local lockfile.Lock
}

// pin reads the git kits, fills the project's lock, and returns the host list of the balanced tier.
func (l *loader) pin(ctx context.Context, project *Project, shared, needed needs) []netrule.Rule {
	o := l.options
	p := &pinner{loader: l, shared: shared, needed: needed, store: gitkit.Store{CacheDir: o.CacheDir, Environ: o.Environ, Progress: o.Progress}}
	defer p.store.Close()
	if !p.open() {
		return nil
	}
	p.checkUpgrades()
	sources := slices.Concat(slices.Collect(maps.Keys(shared.sources)), slices.Collect(maps.Keys(needed.sources)))
	// Nothing is fetched for a file that is wrong anyway.
	offline := l.offline || l.problems.Len() > 0
	for _, source := range sortedSet(sources) {
		p.pinKit(ctx, source, offline)
	}
	baseline := p.pinBalanced()
	if o.Prune {
		p.prune()
	}
	if project.LockChanges = lockfile.Changes(p.before, p.lock); len(project.LockChanges) > 0 {
		project.lock = p.lock.Encode()
	}
	if !p.local.Empty() {
		project.LocalPins = p.local.Encode()
	}
	return baseline
}

// open reads both sets of pins. A damaged one is never taken as empty, which would move every pin.
func (p *pinner) open() bool {
	p.before, p.local = lockfile.New(), lockfile.New()
	errorsBefore, sound := p.problems.Len(), true
	if raw, found := p.readFile(LockFileName); p.problems.Len() > errorsBefore {
		sound = false
	} else if found {
		p.before, sound = lockfile.Parse(LockFileName, raw, p.problems)
	}
	if !sound {
		p.problems.Addf(hcl.Range{Filename: LockFileName}, "Unusable lockfile", "Restore it from version control, or delete it and run acq lock, which pins everything anew.")
	} else if len(p.options.LocalPins) > 0 {
		p.local, sound = lockfile.Parse("the saved pins of "+LocalFileName, p.options.LocalPins, p.problems)
	}
	p.lock = lockfile.Lock{Kits: maps.Clone(p.before.Kits), Tiers: maps.Clone(p.before.Tiers)}
	return sound
}

// upgrades reports whether the pin of kind.NAME is to move.
func (p *pinner) upgrades(kind, name string) bool {
	only := p.options.UpgradeOnly
	return p.options.Upgrade && (len(only) == 0 || slices.Contains(only, name) || slices.Contains(only, kind+"."+name))
}

func (p *pinner) checkUpgrades() {
	var known []string
	for _, n := range []needs{p.shared, p.needed} {
		for _, users := range n.sources {
			for _, k := range users {
				known = append(known, k.Name)
			}
		}
		if n.balanced != nil {
			known = append(known, string(spec.Balanced))
		}
	}
	for _, given := range p.options.UpgradeOnly {
		name := strings.TrimPrefix(given, "kit.")
		if given == "tier."+string(spec.Balanced) {
			name = string(spec.Balanced)
		}
		if !slices.Contains(known, name) {
			p.problems.Addf(hcl.Range{}, "Nothing to upgrade", "%q is not a git kit or a pinned tier of this project. %s", given, suggest.Hint(name, sortedSet(known)))
		}
	}
}

const missingPin = "%s has no entry for %s, and cannot be changed with --locked, which is the default when CI is set. Run acq lock, and commit the file."

func (p *pinner) pinKit(ctx context.Context, source string, offline bool) {
	users := slices.Concat(p.needed.sources[source], p.shared.sources[source])
	first, isShared := users[0], p.shared.sources[source] != nil
	into := p.local.Kits
	pin, pinned := into[source]
	if locked, ok := p.lock.Kits[source]; isShared || ok && !pinned {
		pin, pinned = locked, ok
	}
	if isShared {
		into = p.lock.Kits
	}
	// A kit that sandbox.local.hcl points elsewhere reports through this loader too.
	scope := p.scope.In(first.block.String())

	var files fs.FS
	var err error
	switch upgrade := slices.ContainsFunc(users, func(k *kit) bool { return p.upgrades("kit", k.Name) }); {
	case isShared && !pinned && p.options.Locked:
		scope.Errorf(first.source.At, "Lockfile is out of date", missingPin, LockFileName, "this source")
		return
	case pinned && !upgrade && p.needed.sources[source] == nil:
		return
	case offline:
		if files, pinned = p.store.Cached(pin); !pinned {
			return
		}
	case pinned && !upgrade:
		files, err = p.store.Get(ctx, first.remote, pin)
	default:
		files, pin, err = p.store.Resolve(ctx, first.remote)
	}
	if scope.Fail(first.source.At, "Cannot fetch the kit", err) {
		return
	}
	into[source] = pin
	for _, k := range p.needed.sources[source] {
		k.Origin = kits.Origin{Source: source, Ref: k.remote.Ref, Commit: pin.Commit}
		p.readFolder(k, files, k.remote.URL+"/"+path.Join(k.remote.Dir, hybrid.SpecName))
	}
}

func (p *pinner) pinBalanced() []netrule.Rule {
	into := p.lock.Tiers
	hosts, pinned := into[spec.Balanced]
	switch user := p.shared.balanced; {
	case user == nil && p.needed.balanced == nil:
		return nil
	case user == nil:
		into = p.local.Tiers
		if own, ok := into[spec.Balanced]; ok {
			hosts, pinned = own, true
		}
	case !pinned && p.options.Locked:
		p.scope.In(user.block.String()).Errorf(user.block.At, "Lockfile is out of date", missingPin, LockFileName, "the balanced tier")
	}
	if !pinned || p.upgrades("tier", string(spec.Balanced)) {
		hosts = spec.BalancedHosts()
	}
	into[spec.Balanced] = hosts
	return hosts
}

func (p *pinner) prune() {
	maps.DeleteFunc(p.lock.Kits, func(source string, _ gitkit.Pin) bool { return p.shared.sources[source] == nil })
	if p.shared.balanced == nil {
		delete(p.lock.Tiers, spec.Balanced)
	}
	if p.options.IgnoreLocal {
		return
	}
	maps.DeleteFunc(p.local.Kits, func(source string, _ gitkit.Pin) bool {
		return p.needed.sources[source] == nil || p.shared.sources[source] != nil
	})
	if p.needed.balanced == nil || p.shared.balanced != nil {
		delete(p.local.Tiers, spec.Balanced)
	}
}

package project

import (
	"context"
	"fmt"
	"path"
	"sync"

	"acq/kits"
	"acq/kits/gitkit"
	"acq/kits/hybrid"
	"acq/spec/lockfile"
)

// pinKits starts to fetch the git kits. Once fetches is done, read pins and reads them.
func (p *pinner) pinKits(ctx context.Context, fetches *sync.WaitGroup) (read func()) {
	store := gitkit.Store{CacheDir: p.options.CacheDir, Environ: p.options.Environ, Progress: p.progress, Strict: p.review != nil}
	all := slots(p, lockfile.Kit)
	requests := make([]gitkit.Request, len(all))
	var wanted []*gitkit.Request
	for i, s := range all {
		request := &requests[i]
		parsed, _ := p.parseRemote(s.key) // It is canonical.
		request.Source = parsed.Source
		switch {
		case p.offline:
			if files, ok := store.Cached(request.Source, s.pin); ok {
				request.Files, request.Pin = files, s.pin
			}
		case s.resolve:
			wanted = append(wanted, request)
		case s.pinned && s.used:
			request.Pin, wanted = s.pin, append(wanted, request)
		}
	}
	if len(wanted) > 0 {
		fetches.Go(func() { store.Get(ctx, wanted...) })
	}
	return func() {
		users := map[string][]*kit{}
		for _, label := range p.root.Labels("kit") {
			source := p.kits[label].remote.String()
			users[source] = append(users[source], p.kits[label])
		}
		for i, s := range all {
			p.readGitKit(s, requests[i], users[s.key])
		}
	}
}

func (p *pinner) readGitKit(s *slot[string, gitkit.Pin], answer gitkit.Request, users []*kit) {
	switch {
	case answer.Err != nil && p.review != nil && (p.review.past || !s.pinned):
		p.review.warn(s.at, "Kit not checked", "%s cannot be fetched, so its hosts are not known: %v.", s.key, answer.Err)
	case answer.Err != nil && !s.resolve:
		s.scope.Fail(s.at, "Cannot fetch the kit", fmt.Errorf("the entry %s of the lockfile cannot be used: %w", lockfile.Kit.Entry(s.key), answer.Err))
	case answer.Err != nil:
		s.scope.Fail(s.at, "Cannot fetch the kit", answer.Err)
	case answer.Files != nil:
		s.set(answer.Pin)
	}
	for _, k := range users {
		k.Origin = kits.Origin{Source: s.key, Ref: k.remote.Ref, Commit: s.pin.Commit}
		if k.remote.published != "" {
			k.Origin.Ref = "catalog"
		}
		if answer.Files != nil && (p.review == nil || !p.review.pinsOnly) {
			p.readFolder(k, answer.Files, k.remote.URL+"/"+path.Join(k.remote.Dir, hybrid.SpecName))
		}
	}
}

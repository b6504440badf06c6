package project

import (
	"context"
	"sync"

	"acq/spec"
	"acq/spec/lockfile"
	"acq/spec/npm"
)

// pinAgents starts to ask the npm registry, which downloads no package. Once fetches is done, read pins the agents.
func (p *pinner) pinAgents(ctx context.Context, fetches *sync.WaitGroup) (read func() map[string]lockfile.AgentPin) {
	all := slots(p, lockfile.Agent)
	newest, failures := make([]lockfile.AgentPin, len(all)), make([]error, len(all))
	for i, s := range all {
		agent, _ := spec.AgentNamed(s.key)
		newest[i].Hosts = agent.Hosts
		// A review learns nothing from a version that has no pin.
		if s.resolve = s.resolve && !p.offline && (p.review == nil || s.pinned); s.resolve && agent.NPM != nil {
			fetches.Go(func() {
				p.progress("Resolving " + agent.NPM.Name)
				newest[i].Version, newest[i].Hashes, failures[i] = npm.Latest(ctx, p.options.Environ, agent.NPM)
			})
		}
	}
	return func() map[string]lockfile.AgentPin {
		found := map[string]lockfile.AgentPin{}
		for i, s := range all {
			if s.resolve && !s.scope.Fail(s.at, "Cannot pin the agent", failures[i]) {
				s.set(newest[i])
			}
			if found[s.key] = newest[i]; s.pinned {
				found[s.key] = s.pin
			}
		}
		return found
	}
}

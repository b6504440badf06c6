// Package starter looks at a project and at the user's tools, and words a first sandbox.hcl that applies as it is.
package starter

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"acq/kits/gitkit"
	"acq/spec"
)

// Sandbox is the name of the one that is declared.
const Sandbox = "dev"

// Options describe the project and the machine. Paths are absolute and real.
type Options struct {
	Dir, Home string
	// Reserved are acq's own folders.
	Reserved []string
	Environ  []string
	Agent    spec.Agent
	// Host is nil if the sandbox gets another image.
	Host *HostImage
}

// A Proposal is the text of the files, and what their reader should be told.
type Proposal struct {
	Shared []byte
	// Local is for sandbox.local.hcl. It is nil unless the sandbox must be lent the tools in Lent.
	Local []byte
	Lent  []string
	Notes []string
}

// A step is a recipe, which is written as a comment if something is in its way.
type step struct {
	recipe
	obstacle string
}

// Propose writes nothing, and runs no program of the project's.
func Propose(ctx context.Context, o Options) (p Proposal) {
	file, tools := layout{agent: o.Agent}, &toolbox{Options: o}
	// A clone has only what is committed.
	onDisk := os.DirFS(o.Dir)
	inGuest := onDisk
	if top := gitkit.Checkout(o.Dir); top == o.Dir {
		if head, err := gitkit.OpenRevision(ctx, o.Dir, "HEAD", o.Environ); err == nil {
			defer head.Close()
			inGuest, file.clone = head, true
		} else {
			p.Notes = append(p.Notes, `git shows no commit to clone, so the sandbox edits your own files. After the first, mode = "clone" is safer.`)
		}
	} else if top != "" {
		p.Notes = append(p.Notes, fmt.Sprintf("the sandbox gets this folder without its repository, and cannot commit. For that, run `acq init` in %s instead.", top))
	}
	for _, e := range ecosystems() {
		r, found := e.recipeFor(inGuest)
		if found {
			file.steps = append(file.steps, step{r, cmp.Or(tools.provide(ctx, r.tools), r.doubt)})
		} else if r, found = e.recipeFor(onDisk); found {
			file.steps = append(file.steps, step{r, cmp.Or(tools.provide(ctx, r.tools), r.files[0]+" is not committed, so the sandbox's clone lacks it")})
		}
		if found && e.output != "" {
			file.private = append(file.private, e.output)
		}
	}
	for _, s := range file.steps {
		if s.obstacle != "" {
			p.Notes = append(p.Notes, fmt.Sprintf("the install step for %s is commented out, since %s.", s.files[0], s.obstacle))
		}
	}
	if needsNode(o.Agent) && o.Host != nil {
		if obstacle := tools.provide(ctx, []string{"node"}); obstacle != "" {
			p.Notes = append(p.Notes, fmt.Sprintf("%s needs Node %d, and %s.", o.Agent.Name, o.Agent.NPM.Node, obstacle))
		}
	}
	p.Shared, p.Local, p.Lent = file.text(), tools.text([]string{Sandbox}), tools.lent
	return p
}

func needsNode(agent spec.Agent) bool { return agent.NPM != nil && agent.NPM.Node > 0 }

// Lend proposes only a sandbox.local.hcl, for the blocks with these labels in a sandbox.hcl that somebody else wrote.
func Lend(ctx context.Context, o Options, labels []string) (p Proposal) {
	tools := &toolbox{Options: o}
	for _, e := range ecosystems() {
		if r, found := e.recipeFor(os.DirFS(o.Dir)); found {
			if obstacle := tools.provide(ctx, r.tools); obstacle != "" {
				p.Notes = append(p.Notes, fmt.Sprintf("%s needs %s, and %s.", r.files[0], strings.Join(r.tools, " and "), obstacle))
			}
		}
	}
	p.Local, p.Lent = tools.text(labels), tools.lent
	return p
}

// LikelyAgent is the first agent whose key is stored, or else that the user has installed, or else claude.
func LikelyAgent(o Options, stored func(secret string) bool) spec.Agent {
	// One that comes in an image of its own would not see the host's tools.
	agents := slices.DeleteFunc(slices.Clone(spec.Agents()), func(a spec.Agent) bool { return a.NPM == nil })
	for _, likely := range []func(spec.Agent) bool{
		func(a spec.Agent) bool { return stored(a.Secret) },
		func(a spec.Agent) bool { return o.lookUp(a.Command, o.usersPath()) != "" },
	} {
		if at := slices.IndexFunc(agents, likely); at >= 0 {
			return agents[at]
		}
	}
	usual, _ := spec.AgentNamed("claude")
	return usual
}

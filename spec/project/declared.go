package project

import "acq/spec"

// A Declaration is a sandbox as the files name it.
type Declaration struct {
	// Label is its block's, which those of a for_each share.
	Name, Label string
	// OwnImage says that the files, or its agent, choose an image other than the host's.
	OwnImage bool
}

// Declarations lists as many of a project's sandboxes as can be read with no network.
func Declarations(o Options) (all []Declaration) {
	l, err := newLoader(o, nil)
	if err != nil {
		return nil
	}
	l.offline = true
	files, err := l.parse()
	if err != nil {
		return nil
	}
	l.declare(files...)
	l.readTiers()
	for _, i := range l.instances() {
		name, _ := i.scope.Get(i.block, "agent").Text()
		if agent, _ := spec.AgentNamed(name); !i.placeholder {
			all = append(all, Declaration{i.name, i.block.Label, i.image != spec.HostImage && i.image+agent.Image != ""})
		}
	}
	return all
}

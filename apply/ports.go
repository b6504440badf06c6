package apply

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"

	"acq/drivers"
	"acq/kits"
	"acq/plan"
)

// A portBook hands out the host's ports among the sandboxes of one plan.
type portBook struct {
	jobs []*job
	// holders are the sandboxes that listen now, and owners those that are to have each port.
	holders, owners map[uint16]*job
}

func newPortBook(jobs []*job) *portBook {
	return &portBook{jobs: jobs, holders: map[uint16]*job{}, owners: map[uint16]*job{}}
}

// assign gives every port a number, and fails the jobs that cannot have theirs.
func (b *portBook) assign() {
	var wanting []*job
	for _, j := range b.jobs {
		if j.input.Seen.Status == drivers.Running {
			for _, port := range j.record.Instance.Machine.Ports {
				b.holders[port.Host] = j
			}
		}
		if j.input.Wanted != nil && j.input.Goal != plan.Destroy && j.problems == nil {
			j.ports = slices.Clone(j.input.Wanted.Machine.Ports)
			wanting = append(wanting, j)
		}
	}
	// Written numbers go first, then those that sandboxes had before, so that neither is picked for another.
	for _, pass := range []func(*job, *kits.Port){b.claimWritten, b.claimFormer, b.pick} {
		for _, j := range wanting {
			for i := range j.ports {
				pass(j, &j.ports[i])
			}
		}
	}
	for _, j := range wanting {
		for _, giver := range j.after {
			if len(giver.after) > 0 {
				j.fail(fmt.Errorf("it takes a host port from sandbox.%s, which takes one too; apply these moves one at a time", giver.input.Name))
			}
		}
	}
}

func (b *portBook) claimWritten(j *job, port *kits.Port) {
	if port.Host == 0 {
		return
	}
	owner, holder := b.owners[port.Host], b.holders[port.Host]
	b.owners[port.Host] = j
	switch {
	case owner != nil && owner.runsAfterwards() && j.runsAfterwards():
		j.fail(fmt.Errorf("port.%s: the host port %d is also sandbox.%s's", port.Name, port.Host, owner.input.Name))
	case holder == j || !j.configures():
	case holder != nil && holder.releases(port.Host):
		j.after = append(j.after, holder)
	default:
		if err := tryPort(port.Host); err != nil {
			j.fail(fmt.Errorf("port.%s: the host port %d cannot be used: %w; free it, or choose another", port.Name, port.Host, err))
		}
	}
}

func (j *job) runsAfterwards() bool {
	running := j.input.Seen.Status == drivers.Running
	for _, step := range j.plan.Steps {
		switch step.Kind {
		case plan.StepCreate, plan.StepCreateNext, plan.StepRebuild, plan.StepCreateFrom, plan.StepStart:
			running = true
		case plan.StepStop, plan.StepRetire:
			running = false
		}
	}
	return running
}

// releases reports whether the job's plan gives up a port that it listens on.
func (j *job) releases(number uint16) bool {
	if !j.runsAfterwards() {
		return true
	}
	held := j.record.Instance.Machine.Ports
	name := held[slices.IndexFunc(held, func(p kits.Port) bool { return p.Host == number })].Name
	return j.input.Wanted != nil && !slices.ContainsFunc(j.input.Wanted.Machine.Ports, func(p kits.Port) bool {
		return p.Host == number || p.Host == 0 && p.Name == name
	})
}

func (j *job) formerPort(name string) uint16 {
	if j.record == nil {
		return 0
	}
	if j.record.Instance != nil {
		for _, port := range j.record.Instance.Machine.Ports {
			if port.Name == name {
				return port.Host
			}
		}
	}
	return j.record.Ports[name]
}

func (b *portBook) claimFormer(j *job, port *kits.Port) {
	former := j.formerPort(port.Name)
	if port.Host != 0 || former == 0 {
		return
	}
	if j.configures() && (b.owners[former] != nil || b.holders[former] != j && tryPort(former) != nil) {
		j.plan.Warnings = append(j.plan.Warnings, fmt.Sprintf("port.%s gets a new host port, since %d is taken", port.Name, former))
		return
	}
	port.Host, b.owners[former] = former, j
}

func (b *portBook) pick(j *job, port *kits.Port) {
	// Below the range from which the kernel gives out ports for outgoing connections.
	const first, size = 20000, 12000
	for tries := 0; port.Host == 0; tries++ {
		if tries == size {
			j.fail(fmt.Errorf("port.%s: no host port from %d to %d is free", port.Name, first, first+size))
			return
		}
		if number := uint16(first + rand.IntN(size)); b.owners[number] == nil && tryPort(number) == nil {
			port.Host, b.owners[number] = number, j
		}
	}
}

// A PublishedPort is a port of one sandbox.
type PublishedPort struct {
	Sandbox string
	kits.Port
}

// Published lists the ports of the sandboxes that the plan changes and leaves running.
func (p *Plan) Published() (ports []PublishedPort) {
	for _, j := range p.jobs {
		if j.plan.Action != plan.None && j.runsAfterwards() {
			for _, port := range j.ports {
				ports = append(ports, PublishedPort{j.input.Name, port})
			}
		}
	}
	return ports
}

func tryPort(number uint16) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(number)})
	if err != nil {
		return cause(err)
	}
	return listener.Close()
}

func cause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

//go:build linux || darwin

package supervisor

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"acq/drivers/supervisor/wire"
)

// GuestAgentSocket is SSH_AUTH_SOCK in a guest.
const GuestAgentSocket = "/run/acq/ssh-agent.sock"

// NoAgent is the caveat for a sandbox that asks for an ssh-agent when there is none.
const NoAgent = "no ssh-agent answers at SSH_AUTH_SOCK; the next command that has one forwards it"

// agentLink exists while the ssh-agent is forwarded. It is read for each connection,
// so the forward follows an agent that moves, as one does at every login.
func (d Dir) agentLink() string { return d.File("ssh-agent") }

// AgentAnswers reports whether something listens on an SSH_AUTH_SOCK.
func AgentAnswers(socket string) bool {
	if !filepath.IsAbs(socket) {
		return false
	}
	conn, err := wire.Dial(socket)
	return err == nil && conn.Close() == nil
}

// RouteAgent starts or ends the forwarding of the agent at socket, which may be dead or empty.
func (d Dir) RouteAgent(forwarded bool, socket string) error {
	if !forwarded {
		if err := os.Remove(d.agentLink()); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := os.Symlink(os.DevNull, d.agentLink()); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return d.FollowAgent(socket)
}

// ForwardsAgent reports whether [Dir.RouteAgent] has started the forwarding.
func (d Dir) ForwardsAgent() bool {
	_, err := os.Lstat(d.agentLink())
	return err == nil
}

// FollowAgent points a forwarded agent at socket, if that one answers.
func (d Dir) FollowAgent(socket string) error {
	if current, err := os.Readlink(d.agentLink()); err != nil || current == socket || !AgentAnswers(socket) {
		return nil
	}
	next := d.agentLink() + "." + rand.Text()
	if err := os.Symlink(socket, next); err != nil {
		return err
	}
	return os.Rename(next, d.agentLink())
}

func (d Dir) agentIsLost(socket string) bool {
	current, err := os.Readlink(d.agentLink())
	return err == nil && current != socket && !AgentAnswers(current) && AgentAnswers(socket)
}

//go:build linux || darwin

package supervisor

import (
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"acq/drivers"
	"acq/drivers/supervisor/wire"
)

// LossPath is the path of a loss that concerns the supervisor itself.
const LossPath = "supervisor"

const callTimeout = 30 * time.Second

func call(dir Dir, message request) (reply, error) {
	conn, err := wire.Dial(dir.socket())
	if wire.NobodyListens(err) {
		return reply{}, drivers.ErrNotRunning
	}
	if err != nil {
		return reply{}, err
	}
	defer conn.Close()
	message.Protocol = wire.Protocol
	answer, files, err := wire.Call[reply](conn, callTimeout, message)
	answer.files = files
	switch {
	case answer.Stopped, errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return answer, drivers.ErrNotRunning
	case err != nil:
		return answer, fmt.Errorf("its supervisor, process %d, does not answer: %w", dir.pid(), err)
	}
	return answer, answer.Failure.Err()
}

// Boot returns the boot that the supervisor in dir serves, or fails with [drivers.ErrNotRunning].
func Boot(dir Dir) (string, error) {
	answer, err := call(dir, request{})
	if err == nil && answer.Protocol != wire.Protocol {
		err = drivers.ErrNotRunning
	}
	return answer.Boot, err
}

// Attend returns a connection from [Supervisor.Attend], or fails with [drivers.ErrNotRunning] unless boot is the one that runs.
func Attend(dir Dir, boot string) (net.Conn, error) {
	answer, err := call(dir, request{Attend: true})
	defer wire.CloseAll(answer.files)
	if err != nil {
		return nil, err
	}
	if answer.Boot != boot || len(answer.files) != 1 {
		return nil, drivers.ErrNotRunning
	}
	return net.FileConn(answer.files[0])
}

// Observe asks after the instance in dir, which exists. agent is the caller's SSH_AUTH_SOCK.
func Observe(dir Dir, ref drivers.Ref, probe drivers.Probe, agent string) drivers.Observation {
	answer, err := call(dir, request{Observe: &probe})
	ref.Boot = answer.Boot
	seen := drivers.Observation{Status: drivers.Running, Ref: ref, Lost: answer.Lost, Guest: answer.Report, Warnings: dir.warnings()}
	switch {
	case errors.Is(err, drivers.ErrNotRunning):
		seen.Status, seen.Ref.Boot = drivers.Stopped, ""
	case answer.Protocol != wire.Protocol && answer.Protocol != 0:
		seen.Lost = []drivers.Loss{{Path: LossPath, Detail: "was started by another version of acq", Cure: drivers.Restart}}
	case err != nil:
		seen.Status, seen.Reason = drivers.Unknown, err.Error()
	case dir.agentIsLost(agent):
		seen.Lost = append(seen.Lost, drivers.Loss{Path: "ssh_agent", Detail: "the host's agent has moved", Cure: drivers.Live})
	}
	return seen
}

// Update gives a running supervisor new settings, and has it restore what was lost.
func Update(dir Dir, settings Settings) error {
	answer, err := call(dir, request{Update: &settings})
	if err == nil && answer.Protocol != wire.Protocol {
		return errors.New("the sandbox was started by another version of acq; restart it")
	}
	return err
}

package apply

import (
	"errors"
	"fmt"
	"slices"

	"acq/plan"
	"acq/state/record"
)

// inScope keeps a file and a command line from acting on each other's sandboxes.
func (j *job) inScope() bool {
	request := j.request
	if j.record == nil || request.Goal != plan.Converge && request.Goal != plan.Destroy {
		return true
	}
	switch fromFlags := j.record.Origin == record.FromFlags; {
	case fromFlags == (request.Flags != nil):
	case !fromFlags:
		j.fail(errors.New("a sandbox.hcl has declared it; edit that file, or choose another name with --name"))
	case request.Goal == plan.Destroy:
		return slices.Contains(request.Targets, j.input.Name)
	case j.input.Wanted == nil:
		return false
	default:
		j.fail(fmt.Errorf("a sandbox of that name was made from flags; `acq init --from %s` takes it over, or give the block another name", j.input.Name))
	}
	return true
}

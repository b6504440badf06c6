package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"acq/drivers"
	"acq/kits"
	"acq/kits/program"
	"acq/spec/npm"
)

// addPackage gives the program the agent's package, if its install step is to run and the image lacks the agent.
// Only the guest knows that, and its platform, so an install costs one more call.
func (j *job) addPackage(ctx context.Context, request *program.Request, interrupted <-chan struct{}) (release func(), err error) {
	wanted, nothing := request.Setup.Package(), func() {}
	if wanted == nil || !slices.ContainsFunc(request.Work, func(w kits.Work) bool { return w.Kit == kits.Installer(wanted.Agent) && len(w.Commands) > 0 }) {
		return nothing, nil
	}
	var answer tail
	if err := j.with(func(driver drivers.Driver) error {
		_, err := driver.Exec(ctx, j.live, drivers.Command{Argv: program.SurveyAgent(wanted.Agent), User: kits.Agent, Dir: "/", Env: request.Env, Stdout: &answer})
		return err
	}); err != nil {
		return nil, fmt.Errorf("looking for %s: %w", wanted.Agent, err)
	}
	platform, has, err := program.ReadSurvey(string(answer.data))
	if err != nil {
		return nil, err
	} else if has {
		j.say(Notice, fmt.Sprintf("the image or a kit has given it %s, so the locked %s is not installed", wanted.Agent, wanted.Version))
		return nothing, nil
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-interrupted:
			cancel(ErrInterrupted)
		case <-ctx.Done():
		}
	}()
	archive, err := npm.Open(ctx, j.engine.Environ, wanted, platform, func(text string) { j.say(Working, text) })
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("getting %s %s: %w", wanted.Agent, wanted.Version, err))
	}
	j.say(Working, "copy "+wanted.Agent+" in")
	request.Package = archive.Repack
	return archive.Close, nil
}

// doubtInstalls has the agent's installer run again, if the step that failed found no agent.
func (r *kitRun) doubtInstalls(failed program.Step) {
	setup := r.input.Wanted.Setup
	kit, _ := setup.Kit(failed.Kit)
	if failed.Command < 0 || !program.ChecksEntrypoint(kit.Commands[failed.Command]) {
		return
	}
	installer := kit.Name
	if wanted := setup.Package(); wanted != nil {
		installer = kits.Installer(wanted.Agent)
	}
	clear(r.instance.Kits[installer].Installs)
}

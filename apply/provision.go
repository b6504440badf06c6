package apply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"acq/drivers"
	"acq/kits"
	"acq/kits/program"
	"acq/plan"
	"acq/spec"
	"acq/spec/project"
	"acq/state/record"
)

// guestEnv is what every command in a sandbox sees, beside what its driver sets.
func guestEnv(setup kits.Setup, machine spec.Machine) map[string]string {
	env := map[string]string{}
	if machine.HasWorkspace() {
		env["ACQ_WORKSPACE"] = machine.Workdir()
	}
	if machine.StartsInClone() {
		env["ACQ_CLONE"] = "1"
	}
	if served, mounted := machine.Served(); mounted {
		env["ACQ_PROVIDER_INPUT_ROOT"] = served.Path
	}
	maps.Copy(env, setup.Env)
	return env
}

// provision runs kits in one guest program. work is nil straight after a boot.
func (j *job) provision(ctx context.Context, work []kits.Work, interrupted <-chan struct{}) error {
	instance, wanted, booted := j.target(), j.input.Wanted, work == nil
	// Even after a failure the sandbox takes commands, so that the user can look inside.
	defer func() { instance.Ref = j.live }()
	if !instance.Complete {
		instance.Setup.Env = wanted.Setup.Env
	}
	if booted {
		var report drivers.GuestReport
		if len(instance.Kits) > 0 {
			var err error
			if report, err = j.probe(ctx); err != nil {
				return err
			}
		}
		work = plan.KitWork(instance, *wanted, j.input.Goal, report)
	}
	request, err := j.programRequest(work)
	if err != nil {
		return err
	}
	request.FreshBoot = booted
	release, err := j.addPackage(ctx, &request, interrupted)
	if err != nil {
		return err
	}
	defer release()
	run := &kitRun{job: j, instance: instance, work: work, program: program.Compile(request)}
	if len(work) > 0 {
		run.begin()
		if err := j.save(); err != nil {
			return err
		}
	}
	err = run.execute(ctx, interrupted)
	err = errors.Join(err, run.end(ctx, err == nil))
	if run.failed {
		run.doubtInstalls(run.program.Steps[run.succeeded])
	}
	if err != nil || j.input.Goal != plan.Converge {
		return err
	}
	return j.recordSetup(instance)
}

func (j *job) recordSetup(instance *record.Instance) error {
	if err := j.engine.State.SaveContents(j.record, j.input.Wanted.Setup, j.request.File.Contents); err != nil {
		return err
	}
	instance.Setup, instance.Complete = j.input.Wanted.Setup, true
	return nil
}

func (j *job) probe(ctx context.Context) (drivers.GuestReport, error) {
	seen := j.engine.observeOne(ctx, j.target(), drivers.Probe{Files: j.target().Probe(j.input.Wanted.Setup).Files})
	if seen.Status != drivers.Running {
		return seen.Guest, fmt.Errorf("the sandbox is %s, and should be running. %s", seen.Status, seen.Reason)
	}
	return seen.Guest, nil
}

// prefetchGit asks the host's git while the guest boots.
func (j *job) prefetchGit(ctx context.Context) {
	var dir string
	if machine := j.input.Wanted.Machine; machine.HasWorkspace() {
		dir = machine.Workdir()
	}
	j.git = sync.OnceValues(func() (program.Git, error) { return j.engine.Git(context.WithoutCancel(ctx), dir) })
	go j.git() //nolint:errcheck // The step that needs it gets the error.
}

func (j *job) programRequest(work []kits.Work) (request program.Request, err error) {
	wanted := j.input.Wanted
	request = program.Request{Setup: wanted.Setup, Work: work, Env: guestEnv(wanted.Setup, wanted.Machine), RunAs: j.input.Capabilities.Shell.RunAs}
	for _, workspace := range wanted.Machine.Workspaces {
		if workspace.Mode != spec.Served {
			request.AgentDirs = append(request.AgentDirs, workspace.Path)
		}
	}
	for _, volume := range wanted.Machine.Volumes {
		request.AgentDirs = append(request.AgentDirs, volume.Path)
	}
	if request.Git, err = j.git(); err != nil {
		return request, err
	}
	var files []kits.File
	for _, w := range work {
		files = append(files, w.Files...)
	}
	request.Contents, err = j.contents(files)
	return request, err
}

// contents holds at least these files of the wanted setup.
func (j *job) contents(files []kits.File) (kits.Contents, error) {
	holder := j.record
	switch j.input.Goal {
	case plan.Converge:
		return j.request.File.Contents, nil
	case plan.Restore:
		holder = j.input.From.Record()
	}
	return j.engine.State.Contents(holder, j.input.Wanted.Setup, files)
}

// A kitRun is one run of the guest program. It keeps the record true at every moment of it.
type kitRun struct {
	*job
	instance *record.Instance
	work     []kits.Work
	program  *program.Program
	// succeeded counts the program's steps that have, and failed says that the next one ran and did not.
	succeeded int
	failed    bool
}

// begin marks as not done all that the program is about to touch.
func (r *kitRun) begin() {
	if r.instance.Kits == nil {
		r.instance.Kits = map[string]record.Kit{}
	}
	for _, work := range r.work {
		state := r.instance.Kits[work.Kit]
		if work.Whole {
			state.Done = ""
		}
		if state.Files == nil {
			state.Files = map[string]record.File{}
		}
		for _, file := range work.Files {
			state.Files[file.Path] = record.File{}
		}
		if kit, wanted := r.input.Wanted.Setup.Kit(work.Kit); wanted {
			standing := map[kits.Digest]kits.Digest{}
			for index, key := range kit.InstallKeys() {
				if slices.Contains(work.Commands, index) {
					state.Installed = true
				} else {
					standing[key] = state.Installs[key]
				}
			}
			state.Installs = standing
		}
		r.instance.Kits[work.Kit] = state
	}
}

func (r *kitRun) execute(ctx context.Context, interrupted <-chan struct{}) error {
	steps := r.program.Steps
	var saveFailure error
	reports := &program.Reports{Steps: len(steps), Finished: func(index int) {
		saveFailure = errors.Join(saveFailure, r.finished(steps[index]))
		if r.succeeded = index + 1; r.succeeded < len(steps) {
			r.say(Working, describeStep(steps[r.succeeded]))
		}
	}}
	input, sender := io.Pipe()
	defer input.Close()
	go func() { sender.CloseWithError(r.program.Send(sender)) }()
	signals, ended := make(chan drivers.Signal, 1), make(chan struct{})
	defer close(ended)
	go func() {
		select {
		case <-interrupted:
			signals <- drivers.SignalUrgent
		case <-ended:
		}
	}()
	var output tail
	var status int
	err := r.with(func(driver drivers.Driver) (err error) {
		status, err = driver.Exec(ctx, r.live, drivers.Command{
			Argv: program.Argv(), User: r.input.Capabilities.Shell.User, Dir: "/", Stdin: input, Stdout: reports, Stderr: &output, Signals: signals,
		})
		return err
	})
	if r.succeeded == len(steps) {
		return saveFailure
	}
	doing := describeStep(steps[r.succeeded])
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", doing, err)
	case reports.Status != 0:
		r.failed = true
		return fmt.Errorf("%s failed with exit status %d%s", doing, reports.Status, output.quoted())
	case status == program.InterruptedStatus:
		return ErrInterrupted
	}
	return fmt.Errorf("%s: the guest program ended with status %d%s", doing, status, output.quoted())
}

func describeStep(step program.Step) string {
	if step.Kit == "" {
		return step.Title
	}
	return kits.Address(step.Kit) + ": " + step.Title
}

// finished records an install step as soon as it has succeeded, so that it runs only once.
func (r *kitRun) finished(step program.Step) error {
	kit, _ := r.input.Wanted.Setup.Kit(step.Kit)
	if step.Command < 0 || kit.Commands[step.Command].Phase != kits.Install {
		return nil
	}
	return errors.Join(r.noteInstall(kit, step.Command), r.save())
}

// noteInstall reads the triggers now, since an installer often rewrites its own.
func (r *kitRun) noteInstall(kit kits.Kit, index int) (err error) {
	var triggers kits.Digest
	if paths := kit.Commands[index].Triggers; len(paths) > 0 {
		if triggers, err = project.TriggerDigest(paths); err != nil {
			return err
		}
	}
	r.instance.Kits[kit.Name].Installs[kit.InstallKeys()[index]] = triggers
	return nil
}

// end records the kits that ran to their end, with their files as the commands left them.
func (r *kitRun) end(ctx context.Context, complete bool) (failures error) {
	wanted := r.input.Wanted
	pending := map[string]bool{}
	for _, step := range r.program.Steps[r.succeeded:] {
		pending[step.Kit] = true
	}
	var report drivers.GuestReport
	if len(r.work) > 0 && len(wanted.Setup.FilePaths()) > 0 {
		var err error
		if report, err = r.probe(ctx); err != nil {
			return err
		}
	}
	for _, work := range r.work {
		kit, stays := wanted.Setup.Kit(work.Kit)
		switch {
		case pending[work.Kit]:
		case !stays:
			delete(r.instance.Kits, work.Kit)
		default:
			state := r.instance.Kits[kit.Name]
			state.Done, state.Services, state.Files = kit.Fingerprint(wanted.Environment()), kit.Services(), baselines(kit, report)
			r.instance.Kits[kit.Name] = state
			// A later step may have changed an earlier one's triggers.
			for _, index := range work.Commands {
				if kit.Commands[index].Phase == kits.Install {
					failures = errors.Join(failures, r.noteInstall(kit, index))
				}
			}
		}
	}
	// One kit's command may have edited another's file.
	for _, kit := range wanted.Setup.Kits {
		if state := r.instance.Kits[kit.Name]; complete && len(r.work) > 0 {
			state.Files = baselines(kit, report)
			r.instance.Kits[kit.Name] = state
		}
	}
	return failures
}

func baselines(kit kits.Kit, report drivers.GuestReport) map[string]record.File {
	files := make(map[string]record.File, len(kit.Files))
	for _, file := range kit.Files {
		if file.Served {
			continue // The guest holds nothing to rewrite or to remove.
		}
		known := record.File{Written: drivers.FileState{Digest: file.Digest, Mode: file.Mode}}
		if seen := report.Files[file.Path]; seen != known.Written {
			known.Left = &seen
		}
		files[file.Path] = known
	}
	return files
}

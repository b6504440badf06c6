package plan

import (
	"fmt"
	"strings"
	"testing"

	"acq/drivers"
	"acq/kits"
	"acq/kits/netrule"
	"acq/spec"
	"acq/state/record"
)

// applied is a running sandbox that matches its file, on a driver that can change little in place.
func applied() Input {
	machine := spec.Machine{Image: "image:1", CPUs: 2, Network: spec.Network{Tier: spec.Balanced, Baseline: []netrule.Rule{"a.example:443"}}}
	ref := drivers.Ref{Name: "acq-box-1", Identity: "id", Boot: "boot"}
	return Input{
		Name:   "box",
		Wanted: &Wanted{Sandbox: spec.Sandbox{Name: "box", Machine: machine}},
		Record: &record.Sandbox{Name: "box", Storage: "storage", Instance: &record.Instance{Driver: "vm", Ref: ref, Machine: machine, Complete: true}},
		Seen:   drivers.Observation{Status: drivers.Running, Ref: ref},
		Capabilities: drivers.Capabilities{
			Name: "vm", Isolation: spec.VM, UnmountableCharacters: ":",
			Effects:   map[drivers.Field]drivers.Effect{drivers.FieldCPUs: drivers.Restart, drivers.FieldAllow: drivers.Live},
			Refuses:   map[drivers.Feature]string{drivers.FeatureSocket: "it has no sockets"},
			Snapshots: drivers.Snapshots{WhyNotFull: func(c drivers.Config) string { return choose(c.Tunnel, "it has a tunnel", "") }},
		},
		Alternatives: []drivers.Capabilities{{Name: "other"}},
	}
}

func outline(p Sandbox) string {
	if len(p.Problems) > 0 {
		return "problem: " + p.Problems[0]
	}
	text := []byte(p.Action)
	for _, change := range p.Changes {
		text = fmt.Appendf(text, " %s/%s", change.Path, change.Cause)
	}
	text = append(text, ':')
	for _, step := range p.Steps {
		text = fmt.Appendf(text, " %s", step.Kind)
	}
	return string(text)
}

func TestDiff(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Input)
		want   string
	}{
		"nothing":         {func(*Input) {}, "none:"},
		"a restart field": {func(in *Input) { in.Wanted.Machine.CPUs = 4 }, "apply cpus/config: start provision record"},
		"a tier's pin":    {func(in *Input) { in.Wanted.Machine.Network.Baseline = nil }, "apply tier.balanced/lock: update record"},
		"only the record": {func(in *Input) { in.Wanted.Lifecycle.PreventDestroy = true }, "apply lifecycle.prevent_destroy/config: record"},
		"the strongest wins": {
			func(in *Input) { in.Wanted.Machine.Image, in.Seen.Status = "image:2", drivers.Stopped },
			"recreate image/config running/drift: save stop create_next restore provision switch remove record",
		},
		"a moved image": {
			func(in *Input) {
				in.Record.Instance.Machine.ImageDigest, in.Wanted.Machine.ImageDigest, in.Capabilities.CopiesKept = "a", "b", true
			},
			"recreate image/lock: stop create_next provision switch remove record",
		},
		"an image's first pin": {func(in *Input) { in.Wanted.Machine.ImageDigest = "b" }, "none:"},
		"an instance that never booted": {
			func(in *Input) { in.Replace, in.Record.Instance.Unbooted, in.Seen.Status = true, true, drivers.Stopped },
			"recreate instance/config running/drift: stop create_next provision switch remove record",
		},
		"a full snapshot": {func(in *Input) { in.Goal, in.Full = Snapshot, true }, "apply: snapshot"},
		"a disk snapshot of a running machine": {
			func(in *Input) { in.Goal, in.Record.Instance.Tunnel, in.Wanted.Tunnel = Snapshot, true, true }, "apply: stop snapshot start provision",
		},
		"no less than a full one": {
			func(in *Input) { in.Goal, in.Full, in.Seen.Status = Snapshot, true, drivers.Stopped },
			"problem: a full snapshot cannot be taken, since the sandbox is not running; without --full, acq takes a disk one",
		},
		"a full restore runs no kit": {
			func(in *Input) {
				in.Goal, in.From = Restore, &record.Snapshot{Snapshot: drivers.Snapshot{Full: true}, Instance: *in.Record.Instance}
			},
			"recreate instance/config: stop snapshot create_from_snapshot switch remove",
		},
		"a clone is looked at again once nothing runs": {
			func(in *Input) { in.Goal, in.Record.Clones = Destroy, []record.Clone{{Key: "key"}} },
			"destroy instance/config: stop check_clones retire remove delete",
		},
		"a boot from outside": {func(in *Input) { in.Seen.Ref.Boot = "other" }, "heal instance/drift: start provision record"},
		"an older supervisor": {
			func(in *Input) { in.Seen.Lost = []drivers.Loss{{Path: "supervisor", Cure: drivers.Restart}} },
			"heal supervisor/drift: start provision record",
		},
		"stopped on purpose": {
			func(in *Input) { in.Seen.Status, in.Record.Stopped, in.Wanted.Machine.CPUs = drivers.Stopped, true, 4 },
			"apply cpus/config: record",
		},
		"a block that has gone": {
			func(in *Input) { in.Wanted, in.Record.Lifecycle.Keep = nil, []string{"/notes"} }, "destroy instance/config: save stop retire remove delete_if_empty",
		},
		"a block that has gone, with a kept path in a volume": {
			func(in *Input) {
				in.Wanted, in.Record.Lifecycle.Keep, in.Record.Instance.Machine.Volumes = nil, []string{"/data/notes"}, []kits.Volume{{Path: "/data"}}
			},
			"destroy instance/config: save stop retire remove delete_if_empty",
		},
		"unknown, with no block": {
			func(in *Input) {
				in.Wanted, in.Seen = nil, drivers.Observation{Status: drivers.Unknown, Reason: "slow"}
			},
			"problem: its state is unknown: slow",
		},
		"another driver": {
			func(in *Input) { in.Capabilities.Name = "other" }, "problem: it runs on vm; `acq apply --replace box` moves it to other",
		},
		"a refused feature": {
			func(in *Input) { in.Wanted.Machine.Sockets = []spec.Socket{{Host: "/a", Guest: "/b"}} },
			"problem: the vm driver cannot provide socket: it has no sockets; the other driver can",
		},
		"a path it cannot mount": {
			func(in *Input) { in.Wanted.Machine.Workspaces = []spec.Workspace{{Path: "/a:b"}} },
			"problem: the vm driver cannot provide the mount /a:b: it cannot mount a path with any of :; the other driver can",
		},
	} {
		in := applied()
		test.change(&in)
		if got := outline(Diff(in)); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

// An archive that held a workspace's files would overwrite newer ones on the host.
func TestKeptPathsLeaveOutMounts(t *testing.T) {
	in := applied()
	in.Record.Instance.Machine.Volumes = []kits.Volume{{Path: "/home/agent/cache"}}
	in.Wanted.Machine.Volumes, in.Wanted.Machine.Workspaces = in.Record.Instance.Machine.Volumes, []spec.Workspace{{Path: "/repo"}}
	in.Record.Lifecycle.Keep = []string{"/dropped"}
	in.Wanted.Lifecycle.Keep = []string{"/home/agent", "/repo/notes", "/reports"}
	step := Diff(in).Steps[0]
	if got := strings.Join(without(step.Paths, spec.HistoryPaths()), " ") + " without " + strings.Join(step.Skip, " "); got != "/dropped /home/agent /reports without /home/agent/cache /repo" {
		t.Errorf("it saves %s", got)
	}
}

func TestAFileThatAnInstallStepEditedSurvivesABoot(t *testing.T) {
	file := kits.File{Path: "/etc/tool", Mode: 0o644, Digest: "written"}
	edited := drivers.FileState{Digest: "edited", Mode: 0o644}
	for phase, rewritten := range map[kits.Phase]int{kits.Install: 0, kits.Startup: 1} {
		kit := kits.Kit{Name: "kit", Files: []kits.File{file}, Commands: []kits.Command{{Phase: phase, Argv: []string{"edit"}}}}
		wanted := Wanted{Sandbox: spec.Sandbox{Setup: kits.Setup{Kits: []kits.Kit{kit}}}}
		instance := &record.Instance{Setup: wanted.Setup, Kits: map[string]record.Kit{"kit": {
			Done: kit.Fingerprint(wanted.Environment()), Installs: map[kits.Digest]kits.Digest{kit.InstallKeys()[0]: ""},
			Files: map[string]record.File{file.Path: {Written: drivers.FileState{Digest: file.Digest, Mode: file.Mode}, Left: &edited}},
		}}}
		work := KitWork(instance, wanted, Start, drivers.GuestReport{Files: map[string]drivers.FileState{file.Path: edited}})
		if len(work[0].Files) != rewritten {
			t.Errorf("edited by %s: %+v", phase, work)
		}
	}
}

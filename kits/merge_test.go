package kits_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"acq/kits"
)

func TestMergeFilesGivesEveryWriterTheLastFile(t *testing.T) {
	first, last, same := kits.File{Path: "/f", Digest: "1"}, kits.File{Path: "/f", Digest: "2"}, kits.File{Path: "/g"}
	listed := []kits.Kit{{Name: "a", Files: []kits.File{first, same}}, {Name: "b", Files: []kits.File{last, same}}}
	merged, notes, err := kits.MergeFiles(listed)
	want := []kits.Kit{{Name: "a", Files: []kits.File{last, same}}, listed[1]}
	if diff := cmp.Diff(want, merged) + cmp.Diff([]string{"file /f of kit.a is shadowed by kit.b"}, notes); diff != "" || err != nil {
		t.Error(diff, err)
	}
	if listed[0].Files[0] != first {
		t.Error("the kit itself was changed, though other sandboxes share it")
	}
}

func TestMergeLetsTheLastWinAndKeepsEveryPort(t *testing.T) {
	merged, notes := kits.Merge([]kits.Kit{
		{Name: "a", Env: map[string]string{"X": "a", "Y": "same"}, Ports: []kits.Port{{Name: "web", Guest: 1}, {Name: "db", Guest: 2}}},
		{Name: "b", Env: map[string]string{"X": "b", "Y": "same"}, Volumes: []kits.Volume{{Path: "/v", Size: 1}}},
	}, kits.Shared{
		Ports:   []kits.Port{{Name: "web", Guest: 3}, {Name: "sql", Guest: 2, Host: 9}},
		Volumes: []kits.Volume{{Path: "/v", Size: 2}},
	})
	if diff := cmp.Diff(kits.Shared{
		Env:     map[string]string{"X": "b", "Y": "same"},
		Ports:   []kits.Port{{Name: "sql", Guest: 2, Host: 9}, {Name: "web", Guest: 3}, {Name: "web-1", Guest: 1}},
		Volumes: []kits.Volume{{Path: "/v", Size: 2}},
	}, merged) + cmp.Diff([]string{
		"guest port 2 of kit.a is shadowed by the sandbox",
		`port "web" of kit.a is named "web-1" here, since another port has its name`,
		"variable X of kit.a is shadowed by kit.b",
		"volume /v of kit.b is shadowed by the sandbox",
	}, notes); diff != "" {
		t.Error(diff)
	}
}

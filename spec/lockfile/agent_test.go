package lockfile_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"acq/kits"
	"acq/kits/netrule"
	"acq/spec/diag"
	"acq/spec/hclfile"
	"acq/spec/lockfile"
)

func TestAgentEntriesAreFormattedAndReadBack(t *testing.T) {
	hash := "sha512-" + strings.Repeat("A", 86) + "=="
	lock := lockfile.New()
	lock.Agents["claude"] = lockfile.AgentPin{Version: "1.2.3-rc.1", Hashes: map[kits.Platform]string{kits.X64: hash, kits.ARM64Musl: hash, "${odd}": hash}}
	lock.Agents["kiro"] = lockfile.AgentPin{Hosts: []netrule.Rule{"example.org:443"}}
	text := lock.Encode()
	if formatted, err := hclfile.Format("lock", text); err != nil || string(formatted) != string(text) {
		t.Errorf("%v\n%s", err, text)
	}
	var problems diag.List
	read, _, _ := lockfile.Parse("lock", text, &problems)
	if diff := cmp.Diff(lock, read, cmpopts.EquateEmpty()); problems.Err() != nil || diff != "" {
		t.Errorf("%v\n%s", problems.Err(), diff)
	}
}

//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"acq/drivers"
	"acq/drivers/local"
	"acq/drivers/msb"
	"acq/drivers/sbx"
)

func TestTheTableOfDriversIsTrue(t *testing.T) {
	driver, err := local.New(local.Options{})
	if err != nil {
		t.Fatal(err)
	}
	own, _ := driver.Capabilities(t.Context()) // They are the same where it is not usable.
	columns := []drivers.Capabilities{own, msb.Version("0.6.18").Capabilities(), msb.Version("0.7.3").Capabilities(), sbx.Capabilities()}
	table := []byte("| | `local` | `msb` 0.6 | `msb` 0.7 | `sbx` |\n|---|---|---|---|---|\n")
	row := func(title string, cell func(drivers.Capabilities) string) {
		table = fmt.Appendf(table, "| %s | %s | %s | %s | %s |\n", title, cell(columns[0]), cell(columns[1]), cell(columns[2]), cell(columns[3]))
	}
	row("Isolation", func(c drivers.Capabilities) string { return string(c.Isolation) })
	for _, feature := range drivers.AllFeatures() {
		row("Enforces "+string(feature), func(c drivers.Capabilities) string {
			switch {
			case c.Refuses[feature] != "":
				return "refused"
			case strings.Contains(c.Caveats[feature], "not enforced"):
				return "no"
			case c.Caveats[feature] != "" && feature != drivers.FeatureSSHAgent:
				return "with a note"
			}
			return "yes"
		})
	}
	for _, field := range drivers.Fields() {
		row("Changes "+string(field), func(c drivers.Capabilities) string {
			return map[drivers.Effect]string{drivers.Live: "live", drivers.Restart: "restart", drivers.Rebuild: "same disk", drivers.Recreate: "recreate"}[c.Effect(field)]
		})
	}
	for _, sight := range []drivers.Sight{drivers.SeesGuest, drivers.SeesMounts, drivers.SeesForwards, drivers.SeesSettings, drivers.SeesConnections} {
		row("Observes "+string(sight), func(c drivers.Capabilities) string { return map[bool]string{true: "yes", false: "no"}[c.Sees(sight)] })
	}
	row("Takes snapshots", func(c drivers.Capabilities) string {
		switch {
		case c.Snapshots.Refused != "":
			return "refused"
		case c.Snapshots.WhileRunning:
			return "while it runs"
		}
		return "with a restart"
	})
	if page, err := os.ReadFile(repository + "/docs/drivers.md"); err != nil || !strings.Contains(string(page), string(table)) {
		t.Errorf("docs/drivers.md lacks this table (%v):\n%s", err, table)
	}
}

//go:build linux || darwin

package supervisor

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/moby/sys/atomicwriter"
)

// Warnings are kept in a file, so that a plan shows them after the sandbox has stopped.
const (
	warningLife = 24 * time.Hour
	maxWarnings = 20
)

type warning struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// Warn records an event for the user. Calls must not overlap.
func (d Dir) Warn(text string) {
	kept := slices.DeleteFunc(d.recentWarnings(), func(w warning) bool { return w.Text == text })
	kept = append(kept[max(len(kept)-maxWarnings+1, 0):], warning{time.Now(), text})
	data, err := json.Marshal(kept)
	if err == nil {
		err = atomicwriter.WriteFile(d.File("warnings"), data, 0o600)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, text, err)
	}
}

func (d Dir) recentWarnings() (all []warning) {
	if data, err := os.ReadFile(d.File("warnings")); err != nil || json.Unmarshal(data, &all) != nil {
		return nil
	}
	return slices.DeleteFunc(all, func(w warning) bool { return time.Since(w.Time) > warningLife })
}

func (d Dir) warnings() (lines []string) {
	for _, w := range d.recentWarnings() {
		lines = append(lines, fmt.Sprintf("%s (%s)", w.Text, w.Time.Local().Format("Mon 15:04")))
	}
	return lines
}

//go:build linux || darwin

package guest

import (
	"slices"
	"strings"
	"testing"
)

func TestTheStatusIsTakenFromATerminalHoweverItIsSplit(t *testing.T) {
	const stream = "a\x1eb\x1eI\x1eID042after"
	for size := 1; size <= len(stream); size++ {
		var shown strings.Builder
		results := make(chan result, 1)
		w := &untilStatus{to: &shown, mark: []byte("\x1eID"), results: results}
		for chunk := range slices.Chunk([]byte(stream), size) {
			if _, err := w.Write(chunk); err != nil {
				t.Fatal(err)
			}
		}
		if len(results) != 1 || (<-results).status != 42 || shown.String() != "a\x1eb\x1eI" {
			t.Errorf("in chunks of %d it shows %q", size, shown.String())
		}
	}
}

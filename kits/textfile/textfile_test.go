package textfile_test

import (
	"testing"

	"acq/kits/textfile"
)

func TestAsCommittedChangesOnlyWhatGitConverts(t *testing.T) {
	if got := textfile.AsCommitted([]byte("a\r\nb\r\nc")); string(got) != "a\nb\nc" {
		t.Errorf("got %q", got)
	}
	for _, kept := range []string{"", "a\nb\n", "mixed\r\nends\n", "lone\rreturn\r\n", "binary\x00\r\n"} {
		if got := textfile.AsCommitted([]byte(kept)); string(got) != kept {
			t.Errorf("%q became %q", kept, got)
		}
	}
}

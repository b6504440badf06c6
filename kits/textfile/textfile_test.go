package textfile_test

import (
	"testing"

	"acq/kits/textfile"
)

func TestAsCommittedChangesOnlyWhatGitConverts(t *testing.T) {
	if got := textfile.AsCommitted([]byte("a\r\nlone\rreturn\r\nc")); string(got) != "a\nlone\rreturn\nc" {
		t.Errorf("got %q", got)
	}
	for _, kept := range []string{"", "a\nb\n", "mixed\r\nends\n", "key\x01\x93\r\n", "binary\x00\r\n"} {
		if got := textfile.AsCommitted([]byte(kept)); string(got) != kept {
			t.Errorf("%q became %q", kept, got)
		}
	}
}

package textfile_test

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"acq/kits/textfile"
)

func FuzzLineEnds(f *testing.F) {
	f.Add([]byte("\ufeffa\r\nb\n"))
	f.Add([]byte("\xff\xfea\x00\r\x00\n\x00"))
	f.Add([]byte("#!/bin/sh\nprintf 'caf\xe9\r'"))
	f.Add([]byte("\xff\xfe\xff\xfe"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if text, err := textfile.Source(raw); err == nil {
			if again, err := textfile.Source(textfile.Restore(text, raw)); !utf8.Valid(text) || err != nil || !bytes.Equal(again, text) {
				t.Errorf("%q is %q once it is saved: %v", text, again, err)
			}
		}
		checkedOut := bytes.ReplaceAll(raw, []byte("\n"), []byte("\r\n"))
		if got := textfile.AsCommitted(checkedOut); !bytes.Contains(raw, []byte("\r\n")) && !bytes.Equal(got, raw) && !bytes.Equal(got, checkedOut) {
			t.Errorf("checked out with CRLF, it is read as %q", got)
		}
	})
}

package view

import (
	"strings"
	"testing"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"caf\u00e9\tau\nlait":         "caf\u00e9\tau\nlait",
		"\x1b[1;31mred\x1b[0m":        "red",
		"\x1b]52;c;eA==\x07":          "]52;c;eA==",
		"over\rwritten\b\u009b2J\x00": "overwritten2J",
		"\u202etxt.exe":               "txt.exe",
		"\x9b2J\x1b[":                 "\ufffd2J[",
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCleanWriterJoinsWhatWasSplit(t *testing.T) {
	var got strings.Builder
	w := &CleanWriter{To: &got}
	for _, b := range []byte("\x1b[31mcaf\u00e9\nend") {
		if _, err := w.Write([]byte{b}); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil || got.String() != "caf\u00e9\nend\n" {
		t.Errorf("got %q, %v", got.String(), err)
	}
}

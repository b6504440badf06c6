package jsonfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type document struct {
	Header
	Count int `json:"count"`
}

func TestRoundTrip(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file.json")
	var got document
	if err := Read(path, 1, &got); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("reading a missing file: %v", err)
	}
	want := document{Header{1}, 7}
	if err := Write(path, want); err != nil {
		t.Fatal(err)
	}
	if err := Read(path, 1, &got); err != nil || got != want {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestBadFilesAreNeverReadAsEmpty(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file.json")
	for content, want := range map[string]string{
		"":                                  "damaged",
		"null":                              "damaged",
		"{}":                                "damaged",
		"\x00\x00\x00":                      "damaged",
		`{"format_version":1,"cou`:          "damaged",
		`{"format_version":1,"count":"x"}`:  "damaged",
		`{"format_version":2,"count":[{}]}`: "upgrade acq",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		err := Read(path, 1, &document{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%q gave %v; want %q and the path", content, err, want)
		}
	}
}

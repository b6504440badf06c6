package kits_test

import (
	"testing"

	"acq/kits"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]kits.Size{
		"4G": 4 << 30, "4g": 4 << 30, "4GB": 4 << 30, "4Gi": 4 << 30, "4 GiB": 4 << 30, "1.5K": 1536, "7": 7,
		"": 0, "G": 0, "0M": 0, "-1G": 0, "1,5G": 0, "4GG": 0, "1e3": 0, "9P": 0,
	} {
		if got, err := kits.ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func FuzzSizeRoundTrip(f *testing.F) {
	f.Add("1.5GiB")
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := kits.ParseSize(text); err == nil {
			if again, err := kits.ParseSize(size.String()); again != size {
				t.Errorf("%s reads back as %d, %v", size, again, err)
			}
		}
	})
}

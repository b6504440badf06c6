package gitkit

import (
	"io/fs"
	"strings"
	"testing"

	"acq/kits"
)

func TestEmptyFoldersCount(t *testing.T) {
	listing := strings.Repeat("040000 tree 4b82       -\ta\x00", maxFolders+1)
	if _, err := readListing(strings.NewReader(listing)); err == nil || !strings.Contains(err.Error(), "100,000 folders") {
		t.Errorf("got %v", err)
	}
}

func FuzzListing(f *testing.F) {
	f.Add("040000 tree 4b82       -\tfiles\x00100644 blob e69d      12\tfiles/a b\x00120000 blob e69d 3\tlink\x00")
	f.Add("100644 blob e69d 268435456\ta\x00100644 blob e69d 1\t../b\x00")
	f.Add("100644 blob e69d -1\ta\x00")
	f.Fuzz(func(t *testing.T, listing string) {
		blobs, _ := readListing(strings.NewReader(listing))
		total, seen := int64(0), map[string]bool{}
		for _, b := range blobs {
			if total += b.size; b.size < 0 || total > kits.MaxBytes || seen[b.name] || !fs.ValidPath(b.name) {
				t.Errorf("it took %+v", b)
			}
			seen[b.name] = true
		}
	})
}

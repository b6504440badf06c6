package clone

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"acq/kits/textfile"
)

var pointerID = pattern(`^version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize \d+\n$`)

// pointer is what Git LFS commits in place of a large file.
func pointer(id string, size int64) string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", id, size)
}

func largeObject(id string) string { return path.Join("objects", id[:2], id[2:4], id) }

func (h checkout) largeStore(user settings) string {
	return absolute(h.common, cmp.Or(user.get("lfs.storage"), "lfs"))
}

// fillLargeFiles replaces each pointer whose content the host has. git-lfs itself would download the rest, and install hooks.
func (b builder) fillLargeFiles(ctx context.Context) error {
	listing, err := b.run(ctx, "ls-files", "--stage", "-z", ":(attr:filter=lfs)")
	if err != nil {
		return err
	}
	var filled strings.Builder
	for _, record := range split(listing, "\x00") {
		_, name, _ := strings.Cut(record, "\t")
		file := filepath.Join(b.dir, name)
		if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
			continue
		}
		text, _ := textfile.Read(file, 1024)
		id := pointerID().FindSubmatch(text)
		if id == nil {
			continue
		}
		object := largeObject(string(id[1]))
		stored := filepath.Join(b.source.largeStore(b.user), object)
		if _, err := os.Stat(stored); err != nil {
			continue
		}
		if err := cmp.Or(copyContent(stored, file), copyContent(stored, filepath.Join(b.gitDir, "lfs", object))); err != nil {
			return err
		}
		filled.WriteString(record + "\x00")
	}
	if filled.Len() == 0 {
		return nil
	}
	// This forgets the pointers' sizes, by which git would take the files for changed.
	_, err = b.feed(ctx, filled.String(), "update-index", "-z", "--index-info")
	return err
}

func copyContent(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Close())
}

// largeFiles counts the LFS objects that only the clone stores and that commits not on origin need. A fetch brings only their pointers.
func (r reader) largeFiles(ctx context.Context, store *store, tips, pushed []string) (count int, err error) {
	lacking := map[string]bool{}
	for _, name := range store.large {
		if r.hostLarge != "" {
			if _, err := os.Stat(filepath.Join(r.hostLarge, largeObject(path.Base(name)))); err == nil {
				continue
			}
		}
		info, err := r.root.Lstat(name)
		if err != nil {
			return 0, err
		}
		lacking[blobID(r.format, pointer(path.Base(name), info.Size()))] = true
	}
	if len(lacking) == 0 || len(tips) == 0 {
		return 0, nil
	}
	objects, err := r.feed(ctx, lines("", tips)+lines("^", pushed), "rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin")
	for _, id := range split(objects, "\n") {
		if lacking[id] {
			count++
		}
	}
	return count, err
}

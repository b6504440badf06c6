package netlog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

const pollInterval = 100 * time.Millisecond

// Read returns the events logged in a folder, oldest first. A missing log is empty.
func Read(dir string) (events []Event, err error) {
	r := reader{dir: dir, each: func(event Event) { events = append(events, event) }}
	defer r.close()
	err = r.catchUp()
	return events, err
}

// Follow calls each for past events and then for new ones. It returns nil once ctx is done.
func Follow(ctx context.Context, dir string, each func(Event)) error {
	r := reader{dir: dir, each: each}
	defer r.close()
	for {
		if err := r.catchUp(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pollInterval):
		}
	}
}

// A reader keeps its place in the log while the writer renames the files.
type reader struct {
	dir     string
	each    func(Event)
	file    *os.File
	partial []byte
}

func (r *reader) catchUp() error {
	// Opened newest first: a rotation in between then shows one file twice, and hides none.
	var newer []*os.File
	for _, name := range []string{currentFile, previousFile} {
		file, err := os.Open(filepath.Join(r.dir, name))
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if sameFile(file, r.file) {
			file.Close()
			break
		}
		newer = append([]*os.File{file}, newer...)
	}
	err := r.drain()
	for _, file := range newer {
		if sameFile(file, r.file) {
			file.Close()
			continue
		}
		r.close()
		r.file, r.partial = file, nil
		err = errors.Join(err, r.drain())
	}
	return err
}

func (r *reader) drain() error {
	if r.file == nil {
		return nil
	}
	added, err := io.ReadAll(r.file)
	text := append(r.partial, added...) //nolint:gocritic // partial is replaced below.
	end := bytes.LastIndexByte(text, '\n') + 1
	for line := range bytes.Lines(text[:end]) {
		var event Event
		if json.Unmarshal(line, &event) == nil {
			r.each(event.printable())
		}
	}
	r.partial = bytes.Clone(text[end:])
	return err
}

func (r *reader) close() {
	if r.file != nil {
		r.file.Close()
	}
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

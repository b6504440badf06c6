package netlog

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func mustRead(t *testing.T, dir string) []Event {
	t.Helper()
	events, err := Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	return events
}

func newWriter(t *testing.T, dir string) *Writer {
	w := NewWriter(dir)
	t.Cleanup(func() { w.file.Close() })
	return w
}

func numbered(i int) Event { return Event{Host: fmt.Sprint(i), Reason: strings.Repeat("x", 300)} }

func TestEventsArePrintableAndNotRepeated(t *testing.T) {
	dir := t.TempDir()
	if events := mustRead(t, dir); len(events) != 0 {
		t.Errorf("a missing log has %v", events)
	}
	if err := os.WriteFile(filepath.Join(dir, currentFile), []byte(`{"host":"cut sh`), 0o600); err != nil {
		t.Fatal(err)
	}
	w := newWriter(t, dir)
	for range 3 {
		w.Add(Event{Host: "a\x1b[2J\n\u202eb\xff", Reason: strings.Repeat("x", 10_000)})
	}
	events := mustRead(t, dir)
	if len(events) != 1 || events[0].Host != "a?[2J??b?" || len(events[0].Reason) != maxText || time.Since(events[0].Time) > time.Minute {
		t.Errorf("got %+v", events)
	}
}

func TestLogIsBoundedAndKeepsTheNewest(t *testing.T) {
	const count = 12_000
	dir := t.TempDir()
	w := newWriter(t, dir)
	for i := range count {
		w.Add(numbered(i))
	}
	events := mustRead(t, dir)
	if size := len(events) * 300; size > 2*maxFileSize || size < maxFileSize/2 {
		t.Errorf("%d events are kept", len(events))
	}
	for i, event := range events {
		if want := numbered(count - len(events) + i); event.Host != want.Host {
			t.Fatalf("event %d is %s, want %s", i, event.Host, want.Host)
		}
	}
}

func TestFollowSeesEachEventOnceAcrossRotations(t *testing.T) {
	const batch = 2000
	dir := t.TempDir()
	w := newWriter(t, dir)
	w.Add(numbered(0))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	seen := 0
	err := Follow(ctx, dir, func(event Event) {
		if event.Host != numbered(seen).Host {
			t.Fatalf("got event %s, want %d", event.Host, seen)
		}
		if seen == 4*batch {
			cancel()
		} else if seen%batch == 0 {
			for i := range batch {
				w.Add(numbered(seen + 1 + i))
			}
		}
		seen++
	})
	if err != nil || seen != 4*batch+1 {
		t.Errorf("saw %d events, with error %v", seen, err)
	}
}

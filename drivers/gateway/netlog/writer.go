package netlog

import (
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A Writer appends to the log in a folder. It opens nothing until the first event.
type Writer struct {
	dir string

	mu   sync.Mutex
	file *os.File
	size int64
	// recent holds the events written since the given time, without their own.
	recent map[Event]bool
	since  time.Time
}

// repeatWindow is how long equal events count as one, so that a busy client does not push out the rest.
const repeatWindow = time.Second

// NewWriter returns the writer for a folder. There may be only one.
func NewWriter(dir string) *Writer { return &Writer{dir: dir} }

// Add logs an event at the present time. A full disk loses events, and does not stop the network.
func (w *Writer) Add(event Event) {
	event = event.printable()
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if now.Sub(w.since) > repeatWindow {
		w.recent, w.since = map[Event]bool{}, now
	}
	if w.recent[event] {
		return
	}
	w.recent[event] = true
	event.Time = now.UTC()
	line, _ := json.Marshal(event) // An Event always encodes.
	_ = w.write(append(line, '\n'))
}

func (w *Writer) write(line []byte) error {
	if w.file == nil {
		if err := w.open(); err != nil {
			return err
		}
	}
	written, err := w.file.Write(line)
	if w.size += int64(written); w.size < maxFileSize {
		return err
	}
	w.file.Close()
	w.file = nil
	return os.Rename(filepath.Join(w.dir, currentFile), filepath.Join(w.dir, previousFile))
}

func (w *Writer) open() error {
	file, err := os.OpenFile(filepath.Join(w.dir, currentFile), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return err
	}
	w.file, w.size = file, info.Size()
	var last [1]byte
	if n, _ := file.ReadAt(last[:], w.size-1); n == 1 && last[0] != '\n' {
		_, err = file.WriteString("\n") // A crash cut the last line short.
	}
	return err
}

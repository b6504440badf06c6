//go:build linux

package unpack

import (
	"bufio"
	"bytes"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Decompression runs this far ahead, since large files are slow to decompress and small ones are slow to write.
const (
	chunkSize   = 256 << 10
	chunksAhead = 128
)

// A stream is a layer's tar, decompressed beside its reader.
type stream struct {
	filled, spare chan []byte
	closed        chan struct{}
	// err is set before filled is closed.
	err         error
	chunk, rest []byte
	budget      *budget
}

func decompress(layer io.Reader, budget *budget) *stream {
	s := &stream{filled: make(chan []byte, chunksAhead), spare: make(chan []byte, chunksAhead+2), closed: make(chan struct{}), budget: budget}
	go func() {
		s.err = s.fill(bufio.NewReaderSize(layer, chunkSize))
		close(s.filled)
	}()
	return s
}

// fill goes by the content, since images in the wild have wrong media types.
func (s *stream) fill(layer *bufio.Reader) error {
	magic, _ := layer.Peek(4) // The next read meets the same error.
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b, 8}):
		plain, err := gzip.NewReader(layer)
		if err != nil {
			return err
		}
		return s.copy(plain)
	// The second is a frame that holds only metadata.
	case string(magic) == "\x28\xb5\x2f\xfd", len(magic) == 4 && magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18":
		plain, err := zstd.NewReader(layer, zstd.WithDecoderLowmem(false), zstd.WithDecoderMaxWindow(256<<20))
		if err != nil {
			return err
		}
		defer plain.Close()
		return s.copy(plain)
	}
	return s.copy(layer)
}

func (s *stream) copy(plain io.Reader) (err error) {
	for err == nil {
		var chunk []byte
		select {
		case chunk = <-s.spare:
		default:
			chunk = make([]byte, chunkSize)
		}
		size := 0
		for size < chunkSize && err == nil { // Not io.ReadFull, whose error would not tell the end from a stream that is cut short.
			var n int
			n, err = plain.Read(chunk[size:chunkSize])
			size += n
		}
		select {
		case s.filled <- chunk[:size]:
		case <-s.closed:
			return io.ErrClosedPipe
		}
	}
	return err
}

func (s *stream) Read(buffer []byte) (int, error) {
	for len(s.rest) == 0 {
		if s.chunk != nil {
			s.spare <- s.chunk
		}
		if s.chunk = <-s.filled; s.chunk == nil {
			return 0, s.err
		}
		if err := s.budget.spend(int64(len(s.chunk))); err != nil {
			return 0, err
		}
		s.rest = s.chunk
	}
	n := copy(buffer, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

func (s *stream) close() { close(s.closed) }

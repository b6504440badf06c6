package inject

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
)

// ErrCompressedEcho ends a response that holds a secret and can no longer be rewritten.
var ErrCompressedEcho = errors.New("the server echoed a secret deep inside a compressed response")

// gzipWindow is the most that the decompressor has ready at once.
const gzipWindow = 32 << 10

// A gzipGuard gives out a compressed stream byte for byte, each part after it has looked inside.
// If it finds a secret before it has given out anything, it compresses the redacted content instead.
type gzipGuard struct {
	swaps swaps
	// whole gives out nothing before the end. fixed forbids a change of length.
	whole, fixed bool

	source  recorder
	content members
	watch   redactor
	window  []byte
	started bool
	// instead is what is given out once the guard has stepped aside.
	instead io.Reader
}

func (g *gzipGuard) over(source io.Reader) io.Reader {
	g.source.Reader = bufio.NewReader(source)
	g.content.source, g.watch.swaps, g.window = &g.source, g.swaps, make([]byte, gzipWindow)
	return &pieces{next: g.next}
}

func (g *gzipGuard) next(scratch []byte) ([]byte, error) {
	if g.instead != nil {
		n, err := g.instead.Read(scratch)
		return scratch[:n], err
	}
	n, err := g.content.Read(g.window)
	_, found := g.watch.feed(g.window[:n], false)
	switch {
	case found && (g.started || g.fixed):
		return nil, ErrCompressedEcho
	case found:
		g.instead = compress((&redactor{swaps: g.swaps}).over(&members{source: bufio.NewReader(g.source.rewind())}))
	case err != nil && g.source.err != nil && !errors.Is(g.source.err, io.EOF):
		return nil, g.source.err
	case err != nil: // The content has ended, or this is not gzip, as a range of it is not.
		g.instead = (&redactor{swaps: g.swaps, sameLength: true}).over(g.source.rewind())
	case !g.whole && !g.watch.holding() && n > 0:
		out := g.source.read
		g.source.read, g.started = nil, true
		return out, nil
	}
	return nil, nil
}

// A recorder keeps what is read from it. The decompressor takes no more from an [io.ByteReader] than it uses.
type recorder struct {
	*bufio.Reader
	read []byte
	err  error
}

func (r *recorder) Read(p []byte) (n int, err error) {
	n, r.err = r.Reader.Read(p)
	r.read = append(r.read, p[:n]...)
	return n, r.err
}

func (r *recorder) ReadByte() (b byte, err error) {
	if b, r.err = r.Reader.ReadByte(); r.err == nil {
		r.read = append(r.read, b)
	}
	return b, r.err
}

func (r *recorder) rewind() io.Reader { return io.MultiReader(bytes.NewReader(r.read), r.Reader) }

// members decompresses gzip members in turn. A [gzip.Reader] would keep the end of each until the next starts.
type members struct {
	source io.Reader
	reader gzip.Reader
	open   bool
}

func (m *members) Read(p []byte) (int, error) {
	if !m.open {
		if err := m.reader.Reset(m.source); err != nil {
			return 0, err
		}
		m.reader.Multistream(false)
	}
	n, err := m.reader.Read(p)
	if m.open = !errors.Is(err, io.EOF); !m.open {
		err = nil
	}
	return n, err
}

// compress flushes after every read, so that a stream of events stays prompt.
func compress(content io.Reader) io.Reader {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	return &pieces{next: func(scratch []byte) ([]byte, error) {
		out.Reset()
		n, err := content.Read(scratch)
		_, _ = writer.Write(scratch[:n]) // A buffer takes everything.
		if errors.Is(err, io.EOF) {
			_ = writer.Close()
		} else {
			_ = writer.Flush()
		}
		return out.Bytes(), err
	}}
}

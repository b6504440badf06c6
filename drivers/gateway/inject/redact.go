package inject

import (
	"bytes"
	"io"
	"slices"
)

// telling is the shortest run of a secret that is held back. A message may end by chance in a shorter one,
// and a client that waits for the whole message would then wait for ever.
const telling = 4

// A swap is a form of a secret, and what the guest sees in its place.
type swap struct{ secret, standIn []byte }

type swaps []swap

func (s *swaps) add(secret, standIn string) {
	known := slices.ContainsFunc(*s, func(other swap) bool { return string(other.secret) == secret })
	if len(secret) >= telling && !known {
		*s = append(*s, swap{[]byte(secret), []byte(standIn)})
	}
}

// find returns the first secret in data, the longest of those that start there, or -1.
func (s swaps) find(data []byte) (at int, found swap) {
	at = -1
	for _, candidate := range s {
		i := bytes.Index(data, candidate.secret)
		if i >= 0 && (at < 0 || i < at || i == at && len(candidate.secret) > len(found.secret)) {
			at, found = i, candidate
		}
	}
	return at, found
}

// unfinished returns the length of the longest end of data that a secret starts with.
func (s swaps) unfinished(data []byte) (longest int) {
	for _, candidate := range s {
		for size := min(len(data), len(candidate.secret)-1); size > longest; size-- {
			if bytes.HasPrefix(candidate.secret, data[len(data)-size:]) {
				longest = size
			}
		}
	}
	return longest
}

// A redactor replaces the secrets in a stream, however it is cut into pieces.
type redactor struct {
	swaps swaps
	// sameLength cuts or pads each stand-in to its secret's length, for streams that have stated theirs.
	sameLength bool
	// tail may be the start of a secret. Its first shown bytes have been given out.
	tail  []byte
	shown int
}

// feed returns what can be given out, which may share memory with piece, and whether it replaced anything.
func (r *redactor) feed(piece []byte, last bool) (out []byte, replaced bool) {
	data := piece
	if len(r.tail) > 0 {
		data = slices.Concat(r.tail, piece)
	}
	for {
		at, found := r.swaps.find(data)
		if at < 0 {
			break
		}
		standIn := found.standIn
		if r.sameLength {
			size := len(found.secret) - max(r.shown-at, 0)
			standIn = slices.Concat(standIn, bytes.Repeat([]byte("*"), size))[:size]
		}
		out = append(append(out, data[min(r.shown, at):at]...), standIn...)
		data, r.shown, replaced = data[at+len(found.secret):], 0, true
	}
	unfinished, end := r.swaps.unfinished(data), len(data)
	if unfinished >= telling && !last {
		end = max(end-unfinished, r.shown)
	}
	if replaced {
		out = append(out, data[r.shown:end]...)
	} else {
		out = data[r.shown:end]
	}
	r.tail, r.shown = bytes.Clone(data[len(data)-unfinished:]), end-(len(data)-unfinished)
	return out, replaced
}

// holding reports whether bytes that were fed have not been given out.
func (r *redactor) holding() bool { return r.shown < len(r.tail) }

// over returns the redacted form of a stream.
func (r *redactor) over(source io.Reader) io.Reader {
	return &pieces{next: func(scratch []byte) ([]byte, error) {
		n, err := source.Read(scratch)
		// A stream that broke off may have done so within a secret.
		out, _ := r.feed(scratch[:n], err == io.EOF)
		return out, err
	}}
}

// pieces reads what next returns. A piece may be empty, and may lie in the scratch space.
type pieces struct {
	next func(scratch []byte) ([]byte, error)
	rest []byte
	err  error
}

func (p *pieces) Read(into []byte) (int, error) {
	for len(p.rest) == 0 && p.err == nil && len(into) > 0 {
		if p.rest, p.err = p.next(into); len(p.rest) > len(into) {
			p.rest = bytes.Clone(p.rest)
		}
	}
	n := copy(into, p.rest)
	if p.rest = p.rest[n:]; len(p.rest) > 0 {
		return n, nil
	}
	return n, p.err
}

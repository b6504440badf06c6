//go:build linux || darwin

package relay

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync"
)

const (
	// chunk is the most data in a frame, and window how many such frames may await their [taken].
	chunk  = 64 << 10
	window = 16
)

// A kind says what a frame means.
type kind byte

// The kinds of frame, between the two ends of the relay and between a command and its caller.
const (
	open   kind = 'o'
	opened kind = 'k'
	failed kind = 'f'
	data   kind = 'd'
	taken  kind = 'a'
	// end says that no more data comes, and unwanted that no more is read.
	end      kind = 'e'
	unwanted kind = 'c'

	signal kind = 's'
	resize kind = 'w'
	stdout kind = '1'
	stderr kind = '2'
	exited kind = 'x'
)

// A frame is sent as its kind, its stream and its body's length in four bytes each, and its body.
type frame struct {
	kind   kind
	stream uint32
	body   []byte
}

func readFrame(r io.Reader) (frame, error) {
	var header [9]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	size := binary.BigEndian.Uint32(header[5:])
	if size > chunk {
		return frame{}, fmt.Errorf("the guest sent %d bytes at once", size)
	}
	f := frame{kind(header[0]), binary.BigEndian.Uint32(header[1:]), make([]byte, size)}
	_, err := io.ReadFull(r, f.body)
	return f, err
}

// A sender is safe for concurrent use. It reports no failure, since the reading side meets the same one.
type sender struct {
	mutex sync.Mutex
	to    io.Writer
}

func (s *sender) send(kind kind, stream uint32, body []byte) {
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{byte(kind)}, stream), uint32(len(body)))
	s.mutex.Lock()
	defer s.mutex.Unlock()
	_, _ = s.to.Write(append(header, body...))
}

// pour sends all that from has, and then its end. Each frame takes a place in sent, until the other side has taken it.
func (s *sender) pour(stream uint32, from io.Reader, sent chan<- struct{}, over <-chan struct{}) {
	for buffer := make([]byte, chunk); ; {
		size, err := from.Read(buffer)
		if size > 0 {
			select {
			case sent <- struct{}{}:
				s.send(data, stream, buffer[:size])
			case <-over:
				return
			}
		}
		if err != nil {
			s.send(end, stream, nil)
			return
		}
	}
}

// release gives up one of the places that [sender.pour] has taken.
func release(sent <-chan struct{}) {
	select {
	case <-sent:
	default:
	}
}

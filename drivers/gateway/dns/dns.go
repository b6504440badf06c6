// Package dns is the resolver that a guest sees. It forwards no query.
package dns

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// A Lookup returns the IPv4 address of a name. Any error but [ErrNoSuchName] is a passing failure.
type Lookup func(name string) (netip.Addr, error)

// ErrNoSuchName says that a name does not exist for the guest.
var ErrNoSuchName = errors.New("no such name")

const (
	ttlSeconds  = 30
	maxQuery    = 1500
	maxInFlight = 256
	streamIdle  = 30 * time.Second
)

// Answer returns the reply to a query, or nil if it deserves none.
func (lookup Lookup) Answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, Response: true, OpCode: header.OpCode, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}}
	switch questions, err := parser.AllQuestions(); {
	case header.OpCode != 0:
		reply.RCode = dnsmessage.RCodeNotImplemented
	case err != nil || len(questions) != 1:
		reply.RCode = dnsmessage.RCodeFormatError
	default:
		reply.Questions = questions
		reply.Answers, reply.RCode = lookup.records(questions[0])
	}
	packed, _ := reply.Pack() // Nil if the question cannot be written back.
	return packed
}

func (lookup Lookup) records(question dnsmessage.Question) ([]dnsmessage.Resource, dnsmessage.RCode) {
	if question.Class != dnsmessage.ClassINET || question.Type == dnsmessage.TypePTR {
		return nil, dnsmessage.RCodeNameError
	}
	addr, err := lookup(strings.TrimSuffix(question.Name.String(), "."))
	switch {
	case errors.Is(err, ErrNoSuchName):
		return nil, dnsmessage.RCodeNameError
	case err != nil:
		return nil, dnsmessage.RCodeServerFailure
	case question.Type != dnsmessage.TypeA:
		return nil, dnsmessage.RCodeSuccess
	}
	return []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: ttlSeconds},
		Body:   &dnsmessage.AResource{A: addr.As4()},
	}}, dnsmessage.RCodeSuccess
}

// ServePackets answers queries over UDP until the socket is closed.
func (lookup Lookup) ServePackets(socket net.PacketConn) {
	inFlight := make(chan struct{}, maxInFlight)
	buffer := make([]byte, maxQuery)
	for {
		size, client, err := socket.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			continue
		}
		query := slices.Clone(buffer[:size])
		inFlight <- struct{}{}
		go func() {
			if reply := lookup.Answer(query); reply != nil {
				_, _ = socket.WriteTo(reply, client) // The client asks again.
			}
			<-inFlight
		}()
	}
}

// ServeStream answers the queries of one TCP connection.
func (lookup Lookup) ServeStream(conn net.Conn) {
	for {
		var size uint16
		if conn.SetDeadline(time.Now().Add(streamIdle)) != nil || binary.Read(conn, binary.BigEndian, &size) != nil || size > maxQuery {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(conn, query); err != nil {
			return
		}
		reply := lookup.Answer(query)
		if reply == nil {
			return
		}
		if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)); err != nil {
			return
		}
	}
}

//go:build linux

package guestnet

import (
	"encoding/binary"
	"errors"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A netlink is a socket to the kernel. It belongs to the namespace in which it was opened.
type netlink int

func openNetlink(protocol int) (netlink, error) {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, protocol)
	return netlink(socket), err
}

func (n netlink) close() { unix.Close(int(n)) }

// send returns the first of the messages' errors. The kernel handles them before the write returns,
// and replies only to those that fail.
func (n netlink) send(messages ...[]byte) error {
	if _, err := unix.Write(int(n), slices.Concat(messages...)); err != nil {
		return err
	}
	var first error
	buffer := make([]byte, 4096)
	for {
		size, _, err := unix.Recvfrom(int(n), buffer, unix.MSG_DONTWAIT)
		if errors.Is(err, unix.EAGAIN) {
			return first
		}
		if err != nil {
			return err
		}
		if first == nil && size >= unix.NLMSG_HDRLEN+4 {
			first = syscall.Errno(-int32(binary.NativeEndian.Uint32(buffer[unix.NLMSG_HDRLEN:])))
		}
	}
}

func message(kind, flags uint16, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(native(unix.NlMsghdr{Len: uint32(unix.NLMSG_HDRLEN + len(body)), Type: kind, Flags: flags | unix.NLM_F_REQUEST}), body...)
}

func attribute(kind uint16, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return slices.Concat(native(unix.NlAttr{Len: uint16(unix.NLA_HDRLEN + len(body)), Type: kind}), body, make([]byte, -len(body)&3))
}

func nested(kind uint16, parts ...[]byte) []byte { return attribute(kind|unix.NLA_F_NESTED, parts...) }

func text(kind uint16, value string) []byte { return attribute(kind, []byte(value), []byte{0}) }

// native encodes a value of fixed size as the kernel lays it out.
func native[T any](value T) []byte {
	encoded, _ := binary.Append(nil, binary.NativeEndian, value)
	return encoded
}

//go:build linux || darwin

// Package wire carries JSON messages, each with any open files, over a Unix stream socket.
package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Protocol is the version of all that acq, a supervisor and a guest's init say to each other.
// A sandbox that speaks another is restarted.
const Protocol = 1

const (
	maxMessage = 32 << 20
	maxFiles   = 250 // The kernel passes at most 253 at once.
)

// Conn is one connection. One goroutine may send while another receives.
type Conn struct{ *net.UnixConn }

// Send writes one message. The caller still owns the files.
func Send[T any](c Conn, message T, files ...*os.File) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(files) > maxFiles {
		return fmt.Errorf("cannot pass %d files at once; the limit is %d", len(files), maxFiles)
	}
	var rights []byte
	if len(files) > 0 {
		descriptors := make([]int, len(files))
		for i, file := range files {
			descriptors[i] = Descriptor(file)
		}
		rights = unix.UnixRights(descriptors...)
	}
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	sent, _, err := c.WriteMsgUnix(frame, rights, nil)
	if err == nil && sent < len(frame) {
		_, err = c.Write(frame[sent:])
	}
	return err
}

// Receive reads one message. The caller owns the files.
func Receive[T any](c Conn) (message T, files []*os.File, err error) {
	var header [4]byte
	rights := make([]byte, unix.CmsgSpace(4*maxFiles))
	got, gotRights, _, _, err := c.ReadMsgUnix(header[:], rights)
	if err != nil {
		return message, nil, err
	}
	files = parseFiles(rights[:gotRights])
	defer func() {
		if err != nil {
			CloseAll(files)
			files = nil
		}
	}()
	if _, err := io.ReadFull(c, header[got:]); err != nil {
		return message, files, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxMessage {
		return message, files, fmt.Errorf("a message of %d bytes is over the limit", size)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c, body); err != nil {
		return message, files, err
	}
	err = json.Unmarshal(body, &message)
	return message, files, err
}

func parseFiles(rights []byte) (files []*os.File) {
	messages, _ := unix.ParseSocketControlMessage(rights)
	for _, message := range messages {
		descriptors, _ := unix.ParseUnixRights(&message)
		for _, descriptor := range descriptors {
			files = append(files, os.NewFile(uintptr(descriptor), "passed file"))
		}
	}
	return files
}

// Call sends a request and waits for its reply, until the time-out.
func Call[Reply, Request any](c Conn, timeout time.Duration, request Request, files ...*os.File) (reply Reply, _ []*os.File, err error) {
	if err := errors.Join(c.SetDeadline(time.Now().Add(timeout)), Send(c, request, files...)); err != nil {
		return reply, nil, err
	}
	defer c.SetDeadline(time.Time{}) //nolint:errcheck // A broken connection fails its next use.
	return Receive[Reply](c)
}

// Descriptor returns a file's number and, unlike [os.File.Fd], leaves it non-blocking.
func Descriptor(file *os.File) int {
	descriptor := -1
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { descriptor = int(fd) })
	}
	return descriptor
}

// CloseAll closes files.
func CloseAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// Pair returns a connection and its other end, for a child process.
func Pair() (Conn, *os.File, error) {
	syscall.ForkLock.RLock()
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return Conn{}, nil, err
	}
	conn, err := FromFile(os.NewFile(uintptr(ends[0]), "socket"))
	return conn, os.NewFile(uintptr(ends[1]), "socket"), err
}

// FromFile takes over a connected Unix socket.
func FromFile(file *os.File) (Conn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return Conn{}, err
	}
	return Conn{conn.(*net.UnixConn)}, nil
}

// Dial connects to the socket at path, however long the path is.
func Dial(path string) (conn Conn, err error) {
	err = withShortAddress(path, func(address *net.UnixAddr) (err error) {
		conn.UnixConn, err = net.DialUnix("unix", nil, address)
		return err
	})
	return conn, err
}

// Listen replaces whatever is at path with a listening socket. Closing it leaves the path.
func Listen(path string) (file *os.File, err error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	err = withShortAddress(path, func(address *net.UnixAddr) error {
		listener, err := net.ListenUnix("unix", address)
		if err != nil {
			return err
		}
		listener.SetUnlinkOnClose(false)
		defer listener.Close()
		file, err = listener.File()
		return err
	})
	return file, err
}

// MaxPath is the length of the longest socket path that every system takes.
const MaxPath = 103

// withShortAddress gets round [MaxPath], on Linux.
func withShortAddress(path string, use func(*net.UnixAddr) error) error {
	if len(path) > MaxPath && runtime.GOOS == "linux" {
		dir, err := os.Open(filepath.Dir(path))
		if err != nil {
			return err
		}
		defer dir.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	}
	return use(&net.UnixAddr{Net: "unix", Name: path})
}

// Serve takes over a listening socket, and handles each of its connections in a goroutine, for ever.
func Serve(file *os.File, handle func(Conn)) error {
	listener, err := net.FileListener(file)
	file.Close()
	if err != nil {
		return err
	}
	go Accept(listener, func(conn net.Conn) { handle(Conn{conn.(*net.UnixConn)}) })
	return nil
}

// Accept handles and then closes each connection, in a goroutine, until the listener is closed.
func Accept(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(50 * time.Millisecond) // Out of descriptors, for now.
			continue
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

// Failure is an error in a reply; "" is success.
type Failure string

// Fail turns an error, which may be nil, into a Failure.
func Fail(err error) Failure {
	if err == nil {
		return ""
	}
	return Failure(err.Error())
}

// Err is the inverse of [Fail].
func (f Failure) Err() error {
	if f == "" {
		return nil
	}
	return errors.New(string(f))
}

// NobodyListens reports whether [Dial] failed because no process serves the socket.
func NobodyListens(err error) bool {
	return errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, os.ErrNotExist)
}

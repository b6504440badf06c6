//go:build linux

package guest

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"acq/drivers"
	"acq/drivers/supervisor/wire"
)

// streams are both ends of a command's standard input, output and error.
// When the last two are merged, the host has only the first two.
type streams struct {
	guest, host []*os.File
	terminal    bool
}

func openStreams(command execRequest) (*streams, error) {
	s := &streams{terminal: command.Terminal != nil}
	var err error
	if s.terminal {
		if err = s.addTerminal(); err == nil {
			s.resize(*command.Terminal)
		}
	}
	for err == nil && len(s.guest) < 3 {
		if len(s.guest) == 2 && command.Merged {
			s.guest = append(s.guest, s.guest[1])
		} else {
			err = s.addPipe()
		}
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("opening the command's streams: %w", err)
	}
	return s, nil
}

func (s *streams) addPipe() error {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	host, guest := ends[0], ends[1]
	if len(s.guest) == 0 {
		host, guest = guest, host
	}
	err := unix.SetNonblock(host, true)
	s.host, s.guest = append(s.host, os.NewFile(uintptr(host), "pipe")), append(s.guest, os.NewFile(uintptr(guest), "pipe"))
	return err
}

func (s *streams) addTerminal() error {
	master, err := os.OpenFile("/dev/pts/ptmx", os.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	s.host = []*os.File{master, master}
	if err := unix.IoctlSetPointerInt(wire.Descriptor(master), unix.TIOCSPTLCK, 0); err != nil {
		return err
	}
	fd, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(wire.Descriptor(master)), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		return errno
	}
	terminal := os.NewFile(fd, "terminal")
	s.guest = []*os.File{terminal, terminal}
	modes, err := unix.IoctlGetTermios(int(fd), unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(int(fd), unix.TCSETS, modes)
}

func (s *streams) resize(size drivers.WindowSize) {
	if s.terminal {
		_ = unix.IoctlSetWinsize(wire.Descriptor(s.host[0]), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	}
}

// started closes the ends that would keep the command or its caller from seeing the other's end of file.
func (s *streams) started() {
	wire.CloseAll(s.guest[1:])
	if !s.terminal {
		s.host[0].Close()
	}
}

// discardOutput keeps what a command left running from dying of a broken pipe.
func (s *streams) discardOutput() {
	if s.terminal {
		return
	}
	for _, output := range s.host[1:] {
		go func() {
			defer output.Close()
			_, _ = io.Copy(io.Discard, output)
		}()
	}
	s.host = nil
}

func (s *streams) close() {
	wire.CloseAll(s.guest)
	wire.CloseAll(s.host)
}

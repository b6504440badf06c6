//go:build linux

package guest

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"acq/drivers"
	"acq/kits"
	"acq/kits/program"
)

func (s *server) probe(probe probeRequest) (report drivers.GuestReport, gone []string) {
	report = drivers.GuestReport{Files: make(map[string]drivers.FileState, len(probe.Files)), Sessions: int(s.sessions.Load())}
	buffer := make([]byte, 32<<10)
	for _, name := range probe.Files {
		if state, exists := fileState(name, buffer); exists {
			report.Files[name] = state
		}
		if s.boot.Layout.Sealed(name) {
			report.Sealed = append(report.Sealed, name)
		}
	}
	for _, name := range probe.Services {
		if !serviceIsWell(name) {
			report.DeadServices = append(report.DeadServices, name)
		}
	}
	for _, cover := range probe.Covers {
		if !cover.InPlace() {
			gone = append(gone, cover.Path)
		}
	}
	for _, socket := range probe.Sockets {
		if info, err := os.Lstat(socket); err != nil || info.Mode().Type() != os.ModeSocket {
			gone = append(gone, socket)
		}
	}
	return report, gone
}

// openRegular opens only a regular file: the guest may have left a link or a pipe in its place.
func openRegular(name string) (*os.File, os.FileInfo, error) {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, nil, os.ErrInvalid
	}
	return file, info, nil
}

func fileState(name string, buffer []byte) (state drivers.FileState, exists bool) {
	file, info, err := openRegular(name)
	if err != nil {
		_, err := os.Lstat(name)
		return state, err == nil
	}
	defer file.Close()
	state.Mode = info.Sys().(*syscall.Stat_t).Mode & 0o7777
	if info.Size() <= kits.MaxBytes {
		hash := sha256.New()
		if _, err := io.CopyBuffer(hash, io.LimitReader(file, info.Size()), buffer); err == nil {
			state.Digest = kits.Digest(hex.EncodeToString(hash.Sum(nil)))
		}
	}
	return state, true
}

func serviceIsWell(name string) bool {
	if status, exited := readNumber(path.Join(program.ServiceDir, name+".status")); exited {
		_, err := os.Lstat(path.Join(program.ServiceDir, name+".forked"))
		return status == 0 && (err == nil || anyProcessHas(program.Marker(name)))
	}
	leader, started := readNumber(path.Join(program.ServiceDir, name+".pid"))
	return started && leader > 1 && syscall.Kill(leader, 0) == nil
}

func anyProcessHas(entry string) bool {
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	return slices.ContainsFunc(environments, func(name string) bool {
		text, _ := os.ReadFile(name)
		return slices.Contains(strings.Split(string(text), "\x00"), entry)
	})
}

func readNumber(name string) (int, bool) {
	file, _, err := openRegular(name)
	if err != nil {
		return 0, false
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 32))
	number, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return number, err == nil
}

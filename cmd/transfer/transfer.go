// Package transfer copies files and folders between the host and a guest, as `cp -R` would.
package transfer

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"acq/kits/tree"
)

// Run runs a command in the guest, and fails unless it exits with 0.
type Run func(argv []string, stdin io.Reader, stdout io.Writer) error

const bufferSize = 256 << 10

// The guest's half of a copy into it. A file gets its name only when all of it has arrived.
const receiveScript = `
to=$1 name=$2 mode=$3 size=$4
if [ -d "$to" ]; then to=$to/$name; fi
if [ -z "$size" ]; then mkdir -p -m "$mode" -- "$to" && cd -- "$to" && exec tar -xpof -; exit; fi
case $to in */) echo "$to is not a folder" >&2 && exit 1 ;; esac
[ ! -d "$to" ] || { echo "$to is a folder" >&2 && exit 1; }
[ ! -L "$to" ] || to=$(readlink -f -- "$to")
[ ! -e "$to" ] || mode=$(stat -c %a -- "$to")
partial=$(dirname -- "$to")/.acq$$
trap 'rm -f -- "$partial"' EXIT HUP
(umask 077 && cat >"$partial") && [ "$(wc -c <"$partial")" -eq "$size" ] && chmod "$mode" "$partial" && mv -f -- "$partial" "$to"`

// ToGuest copies the host's source to the guest's destination, or into it if that is a folder.
func ToGuest(run Run, source, destination string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	name := filepath.Base(source)
	if name == ".." {
		name = "."
	}
	argv := []string{"/bin/sh", "-c", receiveScript, "cp", destination, name, fmt.Sprintf("%o", info.Mode().Perm())}
	if info.Mode().IsRegular() {
		file, err := os.Open(source)
		if err != nil {
			return err
		}
		defer file.Close()
		return run(append(argv, strconv.FormatInt(info.Size(), 10)), file, nil)
	}
	root, err := os.OpenRoot(source)
	if err != nil {
		return err
	}
	defer root.Close()
	reader, writer := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		packed <- pack(writer, root)
		writer.Close()
	}()
	err = run(argv, reader, nil)
	reader.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return packErr
	}
	return err
}

// pack stores links as links, and leaves out sockets, pipes and devices.
func pack(to io.Writer, root *os.Root) error {
	buffered := bufio.NewWriterSize(to, bufferSize)
	archive := tar.NewWriter(buffered)
	err := tree.Walk(root, func(name string, entry fs.DirEntry) error {
		if entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return nil
		}
		return packEntry(archive, root, name)
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

func packEntry(archive *tar.Writer, root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	header := tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatGNU}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case !info.Mode().IsRegular():
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = root.Readlink(name); err != nil {
			return err
		}
	default:
		file, err := root.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		header.Size = info.Size()
		if err = archive.WriteHeader(&header); err == nil {
			_, err = io.CopyN(archive, file, header.Size)
		}
		return err
	}
	return archive.WriteHeader(&header)
}

// The guest's half of a copy out of it.
const sendScript = `
[ -e "$1" ] || { echo "$1: no such file or folder in the sandbox" >&2 && exit 1; }
if [ -d "$1" ]; then cd -- "$1" && exec tar -cf - .; exit; fi
cd -- "$(dirname -- "$1")" && exec tar -chf - "./${1##*/}"`

// FromGuest copies the guest's source to the host's destination, or into it if that is a folder.
func FromGuest(run Run, source, destination string) error {
	if info, err := os.Stat(destination); err == nil && info.IsDir() && path.Base(source) != ".." {
		destination = filepath.Join(destination, path.Base(source))
	}
	reader, writer := io.Pipe()
	unpacked := make(chan error, 1)
	go func() {
		err := Unpack(bufio.NewReaderSize(reader, bufferSize), destination)
		if err == nil {
			_, err = io.Copy(io.Discard, reader) // The archive's padding.
		}
		reader.Close()
		unpacked <- err
	}()
	err := run([]string{"/bin/sh", "-c", sendScript, "cp", source}, nil, writer)
	writer.Close()
	if unpackErr := <-unpacked; unpackErr != nil && (err == nil || errors.Is(err, io.ErrClosedPipe)) {
		return unpackErr
	}
	return err
}

package npm

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"acq/kits/program"
)

// An Archive is a tarball that has matched its hash. It must be closed.
type Archive struct {
	file    *os.File
	program string
}

// Close releases it.
func (a *Archive) Close() { a.file.Close() }

// weigh refuses a small download that expands past the limit, before a guest has to write it.
func (a *Archive) weigh() error {
	const small = 8 << 20
	if info, err := a.file.Stat(); err != nil || info.Size() > small {
		return err
	}
	return a.Repack(tar.NewWriter(io.Discard), ".")
}

// Repack writes the package's files below dir, with a [program.ProgramLink]. As npm does, it leaves out links and devices.
func (a *Archive) Repack(stream *tar.Writer, dir string) error {
	unzipped, err := gzip.NewReader(bufio.NewReaderSize(io.NewSectionReader(a.file, 0, maxBytes), 1<<20))
	if err != nil {
		return fmt.Errorf("unpacking the agent: %w", err)
	}
	link := tar.Header{Typeflag: tar.TypeSymlink, Name: path.Join(dir, program.ProgramLink), Mode: 0o777, Format: tar.FormatGNU}
	for archive, total, entries := tar.NewReader(unzipped), int64(0), 0; ; entries++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("unpacking the agent: %w", err)
		}
		if total += min(header.Size, maxBytes+1) + int64(len(header.Name)); total > maxBytes || entries == maxEntries {
			return errTooLarge
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		_, name, _ := strings.Cut(strings.TrimPrefix(header.Name, "./"), "/")
		if !fs.ValidPath(name) || name == "." || name == program.ProgramLink {
			return fmt.Errorf("the agent's package holds the path %q, which acq does not unpack", header.Name)
		}
		mode, starts := int64(0o644), path.Base(name) == a.program
		if starts || header.Mode&0o111 != 0 {
			mode = 0o755
		}
		if starts && (link.Linkname == "" || len(name) < len(link.Linkname)) {
			link.Linkname = name
		}
		if err := stream.WriteHeader(&tar.Header{Name: path.Join(dir, name), Mode: mode, Size: header.Size, ModTime: time.Unix(1, 0), Format: tar.FormatGNU}); err != nil {
			return err
		}
		if _, err := io.CopyN(stream, archive, header.Size); err != nil {
			return err
		}
	}
	if link.Linkname == "" {
		return fmt.Errorf("the agent's package has no file named %s; upgrade acq, or lock another version", a.program)
	}
	return stream.WriteHeader(&link)
}

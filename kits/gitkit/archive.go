package gitkit

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"acq/kits/textfile"
)

const maxFolders = 100_000

type blob struct {
	name, id string
	size     int64
	mode     fs.FileMode
}

// archive packs a tree's blobs as git stores them. Nothing is checked out, so no attribute, filter
// or line-end setting changes a byte, and no path or link in the repository reaches the disk.
func (r repository) archive(ctx context.Context, tree string) ([]byte, error) {
	var blobs []blob
	err := r.stream(ctx, nil, func(listing io.Reader) (err error) {
		blobs, err = readListing(listing)
		return err
	}, "ls-tree", "-r", "-t", "-l", "-z", tree)
	if err != nil {
		return nil, err
	}
	var ids, packed bytes.Buffer
	size := 0
	for _, b := range blobs {
		ids.WriteString(b.id + "\n")
		size += int(b.size) + 2*len(b.name) + 128
	}
	packed.Grow(size)
	writer := zip.NewWriter(&packed)
	err = r.stream(ctx, &ids, func(output io.Reader) error { return copyBlobs(writer, bufio.NewReader(output), blobs) }, "cat-file", "--batch")
	if err != nil {
		return nil, err
	}
	err = writer.Close()
	return packed.Bytes(), err
}

// readListing reads the records "MODE TYPE ID SIZE\tNAME\0", and stops at a kit's limits.
func readListing(listing io.Reader) ([]blob, error) {
	var blobs []blob
	var quota textfile.Quota
	seen, folders := map[string]bool{}, 0
	for records := bufio.NewReaderSize(listing, 8<<10); ; {
		record, err := records.ReadSlice(0)
		if errors.Is(err, io.EOF) {
			return blobs, nil
		} else if err != nil {
			return nil, fmt.Errorf("listing the kit's files: %w", err)
		}
		header, name, _ := strings.Cut(string(record[:len(record)-1]), "\t")
		fields := strings.Fields(header)
		if len(fields) == 4 && fields[1] == "tree" {
			// A few trees that list each other can stand for billions of empty folders.
			if folders++; folders > maxFolders {
				return nil, errors.New("a kit is limited to 100,000 folders")
			}
			continue
		}
		if len(fields) != 4 || fields[1] != "blob" {
			return nil, fmt.Errorf("%q is a submodule, which a kit cannot hold", name)
		}
		if !fs.ValidPath(name) || strings.ContainsAny(name, "\\\n") || seen[name] {
			return nil, fmt.Errorf("%q is not a name that a kit's file can have", name)
		}
		b := blob{name: name, id: fields[2], mode: 0o644}
		if fields[0] == "120000" {
			b.mode |= fs.ModeSymlink
		}
		if b.size, err = strconv.ParseInt(fields[3], 10, 62); err != nil || b.size < 0 {
			return nil, fmt.Errorf("the repository lacks the content of %q", name)
		}
		if err := quota.Take(b.size); err != nil {
			return nil, err
		}
		blobs, seen[name] = append(blobs, b), true
	}
}

// copyBlobs reads, for each blob, a header line, the content and a line feed.
func copyBlobs(writer *zip.Writer, output *bufio.Reader, blobs []blob) error {
	for _, b := range blobs {
		header := &zip.FileHeader{Name: b.name, Method: zip.Store}
		header.SetMode(b.mode)
		file, err := writer.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := output.ReadString('\n'); err != nil {
			return err
		}
		if _, err := io.CopyN(file, output, b.size); err != nil {
			return err
		}
		if _, err := output.Discard(1); err != nil {
			return err
		}
	}
	return nil
}

// open returns an archive's files and their "h1:" hash, the one that Go modules and OpenTofu use.
func open(packed []byte) (fs.FS, string, error) {
	files, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return nil, "", err
	}
	names := make([]string, len(files.File))
	for i, file := range files.File {
		names[i] = file.Name
	}
	hash, err := dirhash.Hash1(names, func(name string) (io.ReadCloser, error) { return files.Open(name) })
	return files, hash, err
}
